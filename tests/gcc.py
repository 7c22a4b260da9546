"""Compiling an exported file, with every warning an error."""

import ctypes
import shutil
import subprocess

import pytest


def built(source):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    library, flags = source.with_suffix(".so"), "-std=c99 -pedantic -Wall -Wextra -Werror -O2"
    subprocess.run(
        ["gcc", *flags.split(), "-shared", "-fPIC", source, "-o", library, "-lm"], check=True
    )
    return ctypes.CDLL(library)

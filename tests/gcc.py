"""Compiling an exported file, with every warning an error."""

import ctypes
import shutil
import subprocess

import pytest


def compiled(source, suffix, *flags):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    target, strict = (
        source.with_suffix(suffix).resolve(),
        "-std=c99 -pedantic -Wall -Wextra -Werror",
    )
    subprocess.run(["gcc", *strict.split(), "-O2", *flags, source, "-o", target, "-lm"], check=True)
    return target


def built(source):
    return ctypes.CDLL(compiled(source, ".so", "-shared", "-fPIC"))


def output_of(source):
    return subprocess.check_output([compiled(source, ".exe")], text=True)

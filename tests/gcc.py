"""Compiling an exported file, with every warning an error."""

import ctypes
import shutil
import subprocess

import pytest

STRICT = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wdouble-promotion -Wshadow -Werror"


def compiled(source, suffix, *flags):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    target = source.with_suffix(suffix).resolve()
    subprocess.run(["gcc", *STRICT.split(), "-O2", *flags, source, "-o", target, "-lm"], check=True)
    return target


def built(source, *flags):
    return ctypes.CDLL(compiled(source, ".so", "-shared", "-fPIC", *flags))


def output_of(source, *flags):
    return subprocess.check_output([compiled(source, ".exe", *flags)], text=True)

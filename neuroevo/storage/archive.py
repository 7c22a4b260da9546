"""The container of models, checkpoints and a study's runs: an .npz file with a JSON header."""

from __future__ import annotations

import functools
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroevo.checks import InputError
from neuroevo.storage.atomic import atomic_write

Arrays: TypeAlias = dict[str, NDArray[Any]]

# We store arrays uncompressed. A file packed again by someone else may unpack to this much.
_MAX_UNPACKED = 256_000_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, TokenError, SyntaxError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError),
)


class NewerFormat(InputError):
    """The error for an undamaged file that only a later release of neuroevo can read."""


def write_archive(
    path: str | PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write JSON and arrays as an .npz file, whole or not at all.

    The same content always gives the same bytes.

    Args:
        path: The file to write. Missing folders are made.
        kind: The kind of file, such as "model". The header's "format" is "neuroevo " and this.
        version: The version of that kind's format, from 1.
        header: The other values of the header, which JSON must be able to hold.
        arrays: The arrays by name. They cannot hold Python objects.
    """
    text = json.dumps({"format": f"neuroevo {kind}", "version": version, **header})
    members = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


@contextmanager
def read_archive(
    path: str | PathLike[str], kind: str, version: int
) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Open a file that `write_archive` wrote, in a `with` statement.

    Interpret the content inside the `with` block: a missing key or a wrong value there is reported
    as damage to the file. No array is larger than the bytes that back it.

    Args:
        path: The file to read.
        kind: The kind of file to expect, such as "model".
        version: The latest version of the format that the caller can read.

    Yields:
        The header and the arrays, as two dicts.

    Raises:
        NewerFormat: If the file has a later version.
        InputError: If the file is damaged, or of another kind.
    """
    with Path(path).open("rb") as file:
        try:
            arrays = _arrays(file)
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] == f"neuroevo {kind}" and 1 <= header["version"] <= version:
                yield header, arrays
                return
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a neuroevo {kind} ({error}).") from None
    if header["format"] != f"neuroevo {kind}":
        raise InputError(f"{path} holds a {header['format']}, not a neuroevo {kind}.")
    if header["version"] < 1:
        raise InputError(f"{path} is damaged: its format version is {header['version']}.")
    raise NewerFormat(
        f"{path} has format version {header['version']}, from a newer neuroevo; this one reads up "
        f"to version {version}. Upgrade neuroevo."
    )


def _arrays(file: io.BufferedReader) -> Arrays:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(_MAX_UNPACKED, file.seek(0, io.SEEK_END)):
            raise ValueError(f"it claims to unpack to {unpacked:,} bytes")
        return {
            member.filename.removesuffix(".npy"): _array(
                archive.open(member).read(member.file_size)
            )
            for member in archive.infolist()
        }


def _array(data: bytes) -> NDArray[Any]:
    # numpy.load would allocate whatever shape the file claims.
    start = 10 + int.from_bytes(data[8:10], "little")
    shape, fortran, dtype = _layout(data[:start])
    if not dtype.itemsize:
        raise ValueError("an array has items of no size")
    flat = np.frombuffer(data, dtype, math.prod(shape), start)
    return flat.copy().reshape(shape, order="F" if fortran else "C")


@functools.lru_cache(maxsize=1024)
def _layout(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Parse an array's header. This is cached, as it is slow and a study's runs share headers."""
    stream = io.BytesIO(head)
    np.lib.format.read_magic(stream)
    return np.lib.format.read_array_header_1_0(stream)

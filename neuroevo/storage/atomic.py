"""Writing a file whole or not at all."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, in a `with` statement.

    Args:
        path: The file to write. Missing folders are made. An error of the system, such as a full
            disk, names this path.

    Yields:
        An open binary file, which replaces `path` only once it is complete and on the disk.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{_mark_of(target)}{secrets.token_hex(8)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(target: Path) -> None:
    """Delete what killed writers of this file have left. The caller must be its only writer."""
    for partial in target.parent.glob(f"{_mark_of(target)}*.partial"):
        partial.unlink(missing_ok=True)


def _mark_of(target: Path) -> str:
    """Return the prefix of a target's partial files: a short digest, which has no wildcards."""
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}"


def _replace(source: Path, target: Path) -> None:
    """Rename with retries, since Windows refuses while a virus scanner has the target open."""
    for pause in (0.01, 0.05, 0.2, 0.5, 1.0):
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)

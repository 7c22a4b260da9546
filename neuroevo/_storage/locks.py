"""Keeping two writers from one file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neuroevo.checks import InputError


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold a lock beside the file, against threads too. The system frees it after a kill."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    beside = path.with_name(f".{path.name}.lock")
    lock = filelock.FileLock(beside, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        # While it is held: filelock takes no lock on a file that is gone. Windows removes it later.
        with suppress(OSError):
            beside.unlink()
        lock.release()

"""Keeping two writers from one file or folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neuroevo.checks import InputError


@contextmanager
def locked(lock_file: Path, refusal: str) -> Iterator[None]:
    """Hold a lock against other processes and threads, in a `with` statement.

    The system frees the lock if its holder is killed. Where the file system has no such locks, the
    file itself is the lock, so the error says which file to delete.

    Args:
        lock_file: The file that stands for the lock. It is made, and deleted afterwards.
        refusal: The error's first sentences, if someone else holds the lock.

    Raises:
        InputError: If the lock is taken, or if the file cannot be locked. The call never waits.
    """
    import filelock

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{refusal} If nothing is running, delete {lock_file}.") from None
    except OSError as error:
        raise InputError(
            f"The lock file {lock_file} cannot be locked ({error.strerror}). It keeps two runs "
            "from overwriting each other. Use a folder that you can write to, on a file system "
            "that has locks, such as a local disk."
        ) from None
    try:
        yield
    finally:
        # The file is deleted while the lock is held, since filelock takes no lock on a file that is
        # gone. Windows removes it later.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()

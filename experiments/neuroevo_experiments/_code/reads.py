"""Noticing the files that a user's code reads: its data, and code that it finds as it runs."""

import functools
import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from neuroevo_experiments._code.origins import folder_of, is_users_file, is_users_namespace

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", sys.prefix)
_watching = threading.local()


class Read(NamedTuple):
    """`reader` is the outermost of the user's modules at work, or "" for a relative path."""

    file: Path
    reader: str
    folder: Path


@dataclass
class Reads:
    """They add up over runs, since a module may read a file once and keep what it holds."""

    _by_module: dict[str, set[Read]] = field(default_factory=dict)
    _written: set[Path] = field(default_factory=set)

    def watched(self) -> AbstractContextManager[None]:
        """Within it, this thread's reads are noted."""
        _add_hook()
        reads, outermost = getattr(_watching, "now", None) or (None, None)
        return _noting(self, outermost if reads is self else sys._getframe(1))

    def of(self, modules: set[str]) -> set[Read]:
        """Without the files that were also written, such as logs."""
        found = (read for name in modules for read in self._by_module.get(name, ()))
        return {x for x in found if x.file not in self._written and x.file.is_file()}

    def _note(self, given: str, writes: bool, outermost: FrameType) -> None:
        file = Path(given).resolve()
        if writes:
            self._written.add(file)
            return
        if file.suffix == ".pyc" or not is_users_file(file):
            return
        if not (readers := list(_users_namespaces(outermost))):
            return
        name, folder = str(readers[-1].get("__name__")), folder_of(readers[-1])
        is_hidden = any(part.startswith(".") for part in file.parts)
        if (is_hidden or str(file).startswith(_SYSTEM)) and not file.is_relative_to(folder):
            return
        read = Read(file, name, folder) if Path(given).is_absolute() else Read(file, "", Path.cwd())
        for namespace in readers:
            self._by_module.setdefault(str(namespace.get("__name__")), set()).add(read)


def _users_namespaces(outermost: FrameType) -> Iterator[dict[str, Any]]:
    frame: FrameType | None = sys._getframe()
    while frame and frame is not outermost:
        if is_users_namespace(frame.f_globals):
            yield frame.f_globals
        frame = frame.f_back


def content_digest(file: Path) -> str:
    """Empty if there is no such file."""
    try:
        status = file.stat()
        with unwatched():
            return _digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return ""


@functools.lru_cache(maxsize=4096)
def _digest(file: Path, *status: int) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


def unwatched() -> AbstractContextManager[None]:
    return _noting(None, None)


@contextmanager
def _noting(reads: Reads | None, outermost: FrameType | None) -> Iterator[None]:
    before = getattr(_watching, "now", None)
    _watching.now = (reads, outermost) if reads else None
    try:
        yield
    finally:
        _watching.now = before


def note_read(file: str, writes: bool = False) -> None:
    if now := getattr(_watching, "now", None):
        with unwatched():
            now[0]._note(file, writes, now[1])


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "ctypes.dlopen") and isinstance(arguments[0], str | bytes | os.PathLike):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        note_read(os.fsdecode(arguments[0]), bool(writes))

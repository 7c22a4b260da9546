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
from neuroevo_experiments._code.syntax import digest_of

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", sys.prefix)
_EVENTS = {"open", "ctypes.dlopen", "os.listdir", "os.scandir"}
_watching = threading.local()
# For the threads that a run starts.
_everywhere: list[tuple["Reads", FrameType | None]] = []


class Read(NamedTuple):
    """`reader` is the outermost of the user's modules at work, or "" for a relative path."""

    file: Path
    reader: str
    folder: Path


@dataclass(eq=False)
class Reads:
    """They add up over runs, since a module may read a file once and keep what it holds.

    For the same reason, `digests` has each file as it was when it was last read.
    """

    digests: dict[Path, str] = field(default_factory=dict)
    _by_module: dict[str, set[Read]] = field(default_factory=dict)
    _written: set[Path] = field(default_factory=set)
    _written_in: set[Path] = field(default_factory=set)

    def watched(self) -> AbstractContextManager[None]:
        """Within it, this thread's reads are noted."""
        _add_hook()
        reads, outermost = getattr(_watching, "now", None) or (None, None)
        return _noting(self, outermost if reads is self else sys._getframe(1))

    def of(self, modules: set[str]) -> set[Read]:
        """Without the files that were also written, such as logs."""
        found = (read for name in modules for read in self._by_module.get(name, ()))
        return {x for x in found if not self.was_written(x.file)}

    def was_written(self, file: Path) -> bool:
        return file in self._written or file in self._written_in

    def _note(self, given: str, writes: bool, outermost: FrameType | None) -> None:
        file = Path(os.path.abspath(given))  # noqa: PTH100  A link counts by where it leads now.
        if writes:
            self._written.add(file)
            self._written_in.add(file.parent)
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
        if file.suffix != ".py":
            self.digests[file] = content_digest(file)
        for namespace in readers:
            self._by_module.setdefault(str(namespace.get("__name__")), set()).add(read)


def _users_namespaces(outermost: FrameType | None) -> Iterator[dict[str, Any]]:
    frame: FrameType | None = sys._getframe()
    while frame and frame is not outermost:
        if is_users_namespace(frame.f_globals):
            yield frame.f_globals
        frame = frame.f_back


def content_digest(file: Path) -> str:
    """Of a folder, the names of its files. Empty if there is no such file."""
    try:
        status = file.stat()
        with unwatched():
            if file.is_dir():
                names = sorted(x.name for x in file.iterdir() if x.is_file())
                return digest_of(names)
            if not file.is_file():
                return ""
            return _digest(file, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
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
    _watching.now = (reads, outermost) if reads else ()
    if reads:
        _everywhere.append((reads, None))
    try:
        yield
    finally:
        _watching.now = before
        if reads:
            _everywhere.remove((reads, None))


def note_read(file: str, writes: bool = False) -> None:
    now = getattr(_watching, "now", None)
    if now is None and _everywhere and threading.current_thread() is not threading.main_thread():
        now = _everywhere[-1]
    if now:
        with unwatched():
            now[0]._note(file, writes, now[1])


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    is_import = event == "os.listdir" and "importlib" in sys._getframe(1).f_code.co_filename
    if not is_import:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        note_read(os.fsdecode(arguments[0]), bool(writes))

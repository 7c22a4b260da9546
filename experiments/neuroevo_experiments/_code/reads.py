"""Noticing the files that a user's code reads: its data, and code that it finds as it runs."""

import functools
import hashlib
import inspect
import os
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from neuroevo_experiments._code.origins import folder_of, is_users_file, is_users_namespace
from neuroevo_experiments._code.syntax import digest_of

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", sys.prefix)
_EVENTS = {"open", "ctypes.dlopen", "os.listdir", "os.scandir"}
# Whoever is watching, with the frames that were under way when the watch began.
_watching: list[tuple["Reads", set[FrameType]]] = []
_is_unwatched = ContextVar("is_unwatched", default=False)


class Read(NamedTuple):
    """A file that was read.

    Attributes:
        reader: The outermost of the user's modules that was at work, or "" for a relative path.
        folder: That module's folder, or the working one. A run keeps the file's path from there.
    """

    file: Path
    reader: str
    folder: Path


class Reads:
    """The reads of each module. They add up over runs, since a module may keep what it has read.

    Attributes:
        digests: Each data file's digest at the time when it was last read.
        written: The files that were opened for writing, such as logs, and their folders.
    """

    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}
        self.written: set[Path] = set()
        self._by_module: dict[str, set[Read]] = defaultdict(set)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Note what the user's code reads within this block, in any thread."""
        _add_hook()
        _watching.append(watch := (self, set(_stack())))
        try:
            yield
        finally:
            _watching.remove(watch)

    def of(self, modules: Iterable[str]) -> set[Read]:
        """What these modules have read, less the files that were also written."""
        return {x for name in modules for x in self._by_module[name] if x.file not in self.written}

    def note(self, given: Path, readers: list[dict[str, Any]]) -> None:
        """Note a read. `readers` are the user's modules at work, the outermost last."""
        file = Path(os.path.abspath(given))  # noqa: PTH100  A link counts by where it leads now.
        if not readers or file.suffix == ".pyc" or not is_users_file(file):
            return
        name, folder = str(readers[-1].get("__name__")), folder_of(readers[-1])
        is_hidden = any(part.startswith(".") for part in file.parts)
        if (is_hidden or str(file).startswith(_SYSTEM)) and not file.is_relative_to(folder):
            return
        read = Read(file, name, folder) if given.is_absolute() else Read(file, "", Path.cwd())
        if file.suffix != ".py":
            self.digests[file] = content_digest(file)
        for namespace in readers:
            self._by_module[str(namespace.get("__name__"))].add(read)


def note_read(file: str) -> None:
    """Tell whoever is watching that this file is being read."""
    stack, is_main = _stack(), threading.current_thread() is threading.main_thread()
    with unwatched():
        for reads, earlier in _watching.copy():
            if not is_main or stack[-1] in earlier:  # No run has started the main thread.
                at_work = (frame.f_globals for frame in stack if frame not in earlier)
                reads.note(Path(file), list(filter(is_users_namespace, at_work)))


@contextmanager
def unwatched() -> Iterator[None]:
    """Leave out the study's own reading within this block."""
    token = _is_unwatched.set(True)
    try:
        yield
    finally:
        _is_unwatched.reset(token)


def _stack() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _watching or _is_unwatched.get():
        return
    if isinstance(arguments[0], str | bytes | os.PathLike):
        file = Path(os.path.abspath(given := os.fsdecode(arguments[0])))  # noqa: PTH100
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            for reads, _ in _watching.copy():
                reads.written |= {file, file.parent}
        elif event != "os.listdir" or "importlib" not in _stack()[2].f_code.co_filename:
            note_read(given)


def content_digest(file: Path) -> str:
    """A digest of a file's bytes, or of the names of a folder's files; "" if there is neither."""
    try:
        status = file.stat()
        if file.is_dir():
            return digest_of(sorted(x.name for x in file.iterdir() if x.is_file()))
        changed = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        return _digest(file, changed) if file.is_file() else ""
    except OSError:
        return ""


@functools.lru_cache(maxsize=4096)
def _digest(file: Path, changed: tuple[int, ...]) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]

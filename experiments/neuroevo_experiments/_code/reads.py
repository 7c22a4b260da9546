"""Noticing the files that a user's code reads: its data, and code that it finds as it runs."""

import functools
import hashlib
import inspect
import itertools
import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from neuroevo_experiments._code.origins import is_users_file, is_users_namespace, place_of
from neuroevo_experiments._code.syntax import digest_of

T = TypeVar("T")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", sys.prefix)
_EVENTS = {"open", "ctypes.dlopen", "os.listdir", "os.scandir"}
_watching: list["Reads"] = []


class Reads:
    """The reads of each module. They add up over runs, since a module may keep what it has read.

    Attributes:
        written: The files that were opened for writing, such as logs, and their folders.
    """

    def __init__(self) -> None:
        self.written: set[Path] = set()
        self._by_module: dict[str, dict[Path, str]] = defaultdict(dict)

    def watch(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function, and note what the user's code reads meanwhile, in any thread."""
        _add_hook()
        _watching.append(self)
        try:
            return function(*arguments)
        finally:
            _watching.remove(self)

    def of(self, modules: Iterable[str]) -> dict[Path, str]:
        """Return the files that these modules have only read, each with its digest at that time."""
        found = (x for name in modules for x in self._by_module[name].items())
        return {file: digest for file, digest in found if file not in self.written}

    def note(self, file: Path, reader: dict[str, Any]) -> None:
        """Note that a file is being read while the module with these variables is at work."""
        is_foreign = any(x.startswith(".") for x in file.parts) or str(file).startswith(_SYSTEM)
        if is_users_file(file) and (not is_foreign or file.is_relative_to(place_of(reader).parent)):
            self._by_module[str(reader.get("__name__"))][file] = content_digest(file)


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not (_watching and event in _EVENTS and isinstance(arguments[0], str | bytes | os.PathLike)):
        return
    file, reads = Path(os.path.abspath(os.fsdecode(arguments[0]))), _watching[-1]  # noqa: PTH100
    _, *stack = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    if any(frame.f_code is _on_event.__code__ for frame in stack):  # This hook reads files too.
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        reads.written |= {file, file.parent}
    elif event != "os.listdir" or (stack and "importlib" not in stack[0].f_code.co_filename):
        for frame in itertools.takewhile(lambda x: x.f_code is not Reads.watch.__code__, stack):
            if is_users_namespace(frame.f_globals) and file.suffix != ".pyc":
                reads.note(file, frame.f_globals)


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

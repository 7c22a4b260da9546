"""A small process that kills the workers and removes their files once their parent has ended.

A parent that is killed cannot do that, and neither can a worker that is stuck in compiled code.
The guard runs this file as a script, so the file imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

_guards: WeakValueDictionary[int, "Guard"] = WeakValueDictionary()


def start_apart(*arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Start Python in a process group of its own, which a terminal's Ctrl-C does not reach."""
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # For Windows.
        **options,
    )


def kill(pid: int) -> None:
    """Kill a worker and, except on Windows, the processes that it has started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


class Guard:
    """The parent's handle on its guard process, which lives as long as this object does.

    Attributes:
        folder: A temporary folder. Each worker has a folder `PID.worker` in it.
        pipe: The guard acts once this is written to, or closed.
    """

    _parent: int | None = None

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="neuroevo-"))
        self._process = start_apart("-I", "-S", __file__, str(self.folder))
        self._parent = os.getpid()
        self.pipe: Any = self._process.stdin

    def __del__(self) -> None:
        if self._parent == os.getpid():  # A forked copy must leave the parent's workers alone.
            self._process.communicate(b".")


def current_guard() -> Guard:
    """Return this process's guard, and start one if none is in use."""
    return _guards.get(os.getpid()) or _guards.setdefault(os.getpid(), Guard())


def _let_go_in_a_fork() -> None:
    """Close a forked copy's ends of the guards' pipes, which would hide its parent's death."""
    for guard in list(_guards.values()):
        with suppress(OSError, ValueError), Path(os.devnull).open("wb") as nothing:
            os.dup2(nothing.fileno(), guard.pipe.fileno())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go_in_a_fork)

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A batch system sends it to all processes.
    sys.stdin.read(1)  # This also returns when the parent dies.
    for worker in Path(sys.argv[1]).glob("*.worker"):
        kill(int(worker.stem))
    shutil.rmtree(sys.argv[1], ignore_errors=True)

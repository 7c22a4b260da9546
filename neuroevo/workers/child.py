"""The program of a worker process. `worker.py` is the parent's end of its pipes."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from neuroevo.base.timer import timed
from neuroevo.checks import InputError

GREETING = b"neuroevo worker\n"

_folder: Path | None = None


def worker_folder() -> Path:
    """Return a temporary folder that is removed when this worker ends.

    Call this function within a task of a `Pool`. Anywhere else it raises an `InputError`.
    """
    if _folder is None:
        raise InputError("This is no worker process. Submit the function to a Pool.")
    return _folder


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Return a context manager that ends the worker if the block takes too long.

    Use it within a task of a `Pool`, to give that task its own limit or to leave its preparation
    out of the limit. A task that passes the limit fails with a `WorkerTimeoutError`.

    Args:
        seconds: The limit, which replaces the pool's `timeout` within the block. None changes
            nothing.
    """
    if seconds is None:
        yield
        return
    with (worker_folder() / "trace").open("a") as trace, timed((seconds, trace)):
        yield


def main(output: int = 2) -> None:
    """Do the tasks that come on standard input, and reply on what was standard output.

    Args:
        output: The file descriptor to which the tasks print.
    """
    global _folder
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if sys.platform != "win32":  # A forked copy that kept the pipe would hide this process's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    with suppress(OSError):  # When memory runs out, Linux should kill a worker and not its parent.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, BrokenPipeError), requests, replies:
        _folder, sys.argv = pickle.load(requests)
        faulthandler.enable(os.open(worker_folder() / "trace", os.O_WRONLY), all_threads=False)
        replies.write(b"\n" + GREETING)
        arguments: dict[int, Any] = {}
        while True:
            for stream in (sys.stdout, replies):
                stream.flush()
            pickle.dump(_reply(pickle.load(requests), arguments), replies)


def _reply(request: bytes, arguments: dict[int, Any]) -> tuple[bytes, str]:
    """Do a task, and return its packed outcome.

    Args:
        arguments: The arguments of earlier tasks by position. A request holds only what changes.
    """

    def task() -> Any:
        function, count, changes, timeout = pickle.loads(request)
        arguments.update(changes)
        with time_limit(timeout):
            return function(*map(arguments.get, range(count)))

    return packed_outcome(task)


def packed_outcome(call: Callable[[], Any]) -> tuple[bytes, str]:
    """Return the call's pickled result, or its pickled error and that error's traceback."""
    try:
        return cloudpickle.dumps(call()), ""
    except BaseException as error:
        try:
            pickle.loads(content := cloudpickle.dumps(error))
        except Exception:
            content = pickle.dumps(RuntimeError(repr(error)))
        return content, "".join(traceback.format_exception(error))

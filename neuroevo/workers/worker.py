"""One worker process as its parent sees it. `child.py` is the program that it runs."""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle

from neuroevo.checks import InputError
from neuroevo.workers.child import GREETING
from neuroevo.workers.guard import Guard, current_guard, kill, start_apart

_THREADS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_IN_WORKER = "\nIn the worker process:\n"
_PROGRAM = "import sys; sys.path[:] = {!a}; from neuroevo.workers.child import main; main(*{})"


class WorkerError(RuntimeError):
    """Raised for a task whose worker died, as by a segmentation fault or for lack of memory.

    Attributes:
        trace: The task's traceback at that moment, or "" if Python could not write it down.
    """

    trace = ""


class WorkerTimeoutError(WorkerError, TimeoutError):
    """Raised for a task that passed its time limit, and whose worker was therefore ended."""


class Setup(NamedTuple):
    """How a worker starts. Two workers with equal setups can take each other's place.

    Attributes:
        code: What decides the code that a worker imports: `sys.path`, the inode of the current
            folder, and how often the parent had reloaded a module.
    """

    code: tuple[list[str], int, int]
    one_thread: bool
    group: Hashable


class Worker:
    """Does one task at a time, so that a crash or a timeout concerns that task alone.

    The process starts with the first task, and again after each death.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup, self._is_stopped = setup, False
        self._process: Any = None
        self._guard: Guard | None = None
        self._known: dict[int, bytes] = {}  # The process holds these arguments, by position.

    def call(self, function: Callable[..., Any], arguments: Any, timeout: float | None) -> Any:
        """Return `function(*arguments)` from the worker, or raise the error that it met there."""
        if self._process is None or self._process.poll() is not None:
            self._start()
        known, self._known = self._known, {}
        blobs = {i: x for i, x in enumerate(arguments) if type(x) is bytes}
        changes = {i: x for i, x in enumerate(arguments) if i not in blobs or known.get(i) != x}
        # Both messages are pickled twice, so one that fails to load leaves the pipe in order.
        request = cloudpickle.dumps((function, len(arguments), changes, timeout))
        try:
            self._send(request)
            content, traceback = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._death() from None
        result = unpacked_outcome(content, traceback)
        self._known = blobs
        return result

    def _start(self) -> None:
        self.close()
        self._guard, self._known = current_guard(), {}
        output = [] if sys.platform == "win32" else [os.dup(1)]  # Windows cannot pass it on.
        program = _PROGRAM.format(self.setup.code[0], output)
        options = {"env": _environment(self.setup.one_thread), "pass_fds": output}
        try:
            self._process = start_apart("-c", program, stdout=subprocess.PIPE, **options)
        finally:
            for descriptor in output:
                os.close(descriptor)
        self._folder = self._guard.folder / f"{self._process.pid}.worker"
        try:
            self._folder.mkdir()
            (self._folder / "trace").touch()
            self._send((self._folder, sys.argv))
            # A library may print as it is imported, so the replies begin after the greeting.
            if self._is_stopped or GREETING not in iter(self._process.stdout.readline, b""):
                raise self._death()
        except (OSError, WorkerError) as error:
            self.close()
            raise InputError(f"A worker process could not start ({error}).") from None

    def _send(self, message: object) -> None:
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def _death(self) -> WorkerError:
        """Clear up after the process, and return an error that says how it ended."""
        trace = (self._folder / "trace").read_text("utf-8", "replace")
        status = self.close()
        error = WorkerError(f"the process exited with status {status}")
        if limit := re.match(r"Timeout \((\d+):(\d+):([\d.]+)\)", trace):
            hours, minutes, seconds = map(float, limit.groups())
            error = WorkerTimeoutError(f"stopped after {3600 * hours + 60 * minutes + seconds:g} s")
        elif status < 0:
            name = next((x.name for x in signal.Signals if x == -status), f"signal {-status}")
            cause = "as when memory runs out" if name == "SIGKILL" else signal.strsignal(-status)
            error = WorkerError(f"the process died of {name} ({cause})")
        error.trace = trace
        return error

    def stop(self) -> None:
        """Kill the process, and let no other one start. Any thread may call this."""
        self._is_stopped = True
        if process := self._process:
            kill(process.pid)

    def close(self) -> int:
        """End the process, and return its exit status.

        The process first gets a moment to exit by itself, which flushes the files it has open.
        """
        process, self._process = self._process, None
        if process is None:
            return 0
        with suppress(OSError):
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(0 if self._is_stopped else 2)
        kill(process.pid)
        process.stdout.close()
        status: int = process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._guard = None
        return status


def unpacked_outcome(content: bytes, traceback: str) -> Any:
    """Return the result that `packed_outcome` packed, or raise its error with the traceback."""
    result = pickle.loads(content)
    if not traceback:
        return result
    # An error that a worker only passes on has the traceback that matters already.
    if not any(note.startswith(_IN_WORKER) for note in getattr(result, "__notes__", ())):
        result.add_note(f"{_IN_WORKER}{traceback}")
    raise result


def _environment(one_thread: bool) -> dict[str, str]:
    limits = {f"{name}_NUM_THREADS": "1" for name in _THREADS if one_thread}
    # A run holds BLAS to one thread, but on a Mac only this variable can do that.
    variables = {**os.environ, **limits, "VECLIB_MAXIMUM_THREADS": "1"}
    # Dask's nanny sets this. glibc would then give each generation's arrays back to the system.
    variables.pop("MALLOC_TRIM_THRESHOLD_", None)
    return variables

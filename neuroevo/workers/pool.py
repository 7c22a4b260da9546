"""The process pool, and the idle workers that one pool leaves for the next."""

import atexit
import functools
import os
import queue
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from neuroevo import checks
from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.workers.worker import Setup, Worker

_Result = TypeVar("_Result")

# Each idle worker has a timer that retires it. Whichever thread pops a worker owns it.
_idle: dict[Worker, threading.Timer] = {}
_specs: dict[str, object] = {}
_reloads = 0


class Pool(Executor):
    """A `concurrent.futures` executor whose processes can crash or time out one at a time.

    A task whose worker dies fails with a `WorkerError`, and a new worker goes on with the other
    tasks. Tasks travel by cloudpickle, so they may be lambdas or come from a notebook, and a script
    needs no main guard. A `bytes` argument that equals that of the worker's last task is not sent
    again. Leaving the pool's `with` block by an error, such as Ctrl-C, kills the workers.

    Args:
        n_jobs: The number of workers, or -1 for one on each core. Each starts when first needed.
        timeout: The seconds that each task may take, not counting its wait and its imports. A task
            that takes longer fails with a `WorkerTimeoutError`. None sets no limit.
        one_thread: Whether BLAS, OpenMP and Numba get only one thread in each worker.
        keep_seconds: How long the workers stay alive after this pool has shut down, so that a later
            pool can take them over. They are not used again if a module has been reloaded since.
        group: Any hashable label. Only a pool with the same label takes over the kept workers.

    >>> with Pool(2, timeout=60) as pool:
    ...     list(pool.map(lambda x: x * x, [1, 2, 3]))
    [1, 4, 9]
    """

    def __init__(
        self,
        n_jobs: int,
        *,
        timeout: float | None = None,
        one_thread: bool = True,
        keep_seconds: float = 0,
        group: Hashable = None,
    ) -> None:
        self.n_jobs = checks.jobs("n_jobs", n_jobs)
        self._timeout = None if timeout is None else checks.number("timeout", timeout, above=0)
        self._keep_seconds = checks.number("keep_seconds", keep_seconds, at_least=0)
        code = list(map(str, sys.path)), Path().stat().st_ino, _count_reloads()
        setup = Setup(code, checks.flag("one_thread", one_thread), group)
        self._workers = [_kept_worker(setup) or Worker(setup) for _ in range(self.n_jobs)]
        self._threads = ThreadPoolExecutor(self.n_jobs)  # A thread waits on each busy worker.
        self._free: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._free.put(worker)

    def submit(self, fn: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        """Have a worker call `fn(*args, **kwargs)`, and return the future of its result.

        Args:
            fn: The function to call, which may be anything that cloudpickle can send.
            args, kwargs: The function's arguments, which are sent in the same way.
        """
        return self._threads.submit(self._call, functools.partial(fn, **kwargs), args)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._free.get()
        try:
            return worker.call(function, arguments, self._timeout)
        finally:
            self._free.put(worker)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more tasks, and release the workers once they have finished theirs.

        Args:
            wait: Whether to return only when the tasks have finished.
            cancel_futures: Whether to cancel the tasks that have not started yet.
        """
        self._threads.shutdown(wait, cancel_futures=cancel_futures)
        if not wait:
            threading.Thread(target=self.shutdown).start()
        while wait and self._workers:
            worker = self._workers.pop(0)
            if self._keep_seconds:
                _idle[worker] = timer = threading.Timer(self._keep_seconds, _retire, [worker])
                timer.daemon = True
                timer.start()
            else:
                worker.close()

    def kill(self) -> None:
        """End the workers at once. Running tasks fail, and waiting tasks are cancelled."""
        with interrupt_put_off():
            self._keep_seconds = 0
            self._threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.stop()
            self.shutdown()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self.shutdown()
        finally:
            self.kill()


def _kept_worker(setup: Setup) -> Worker | None:
    """Take an idle worker that fits, and retire any on the way whose code is out of date."""
    for worker in list(_idle):
        if worker.setup.code != setup.code:
            _retire(worker)
        elif worker.setup == setup and (timer := _idle.pop(worker, None)):
            timer.cancel()
            return worker
    return None


def _retire(worker: Worker) -> None:
    """End an idle worker, unless another thread has just taken it."""
    if timer := _idle.pop(worker, None):
        timer.cancel()
        worker.close()


def _count_reloads() -> int:
    """Count the modules that were imported again. A running worker would have their old code."""
    global _reloads
    for name, module in sys.modules.copy().items():
        if type(module) is ModuleType:  # A lazy module would load if it were looked at.
            spec = vars(module).get("__spec__")
            _reloads += _specs.get(name, spec) is not spec
            _specs[name] = spec
    return _reloads


@atexit.register
def _retire_all() -> None:
    for worker in list(_idle):
        _retire(worker)


if sys.platform != "win32":  # A forked copy must not use its parent's workers.
    os.register_at_fork(after_in_child=_idle.clear)

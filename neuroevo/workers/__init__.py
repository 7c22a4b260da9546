"""Worker processes that leave Ctrl-C to the process that started them."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from itertools import chain
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any, TypeVar
from weakref import WeakSet

from joblib import Parallel, delayed
from joblib.parallel import LokyBackend

from neuroevo.base.interrupts import interrupt_put_off

__all__ = ["in_processes"]

_FEEDER = "QueueFeederThread"  # loky's name for the thread that sends tasks.

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@contextmanager
def in_processes(
    work: Callable[[_Item], _Result], items: Iterable[_Item], n_jobs: int, *, ordered: bool = True
) -> Iterator[Iterator[_Result]]:
    """Gives an iterator over `work(item)`, done by joblib in processes of one thread each.

    Results come in the order of `items`, or as they end if `ordered` is false. A worker's error
    is raised by the iterator. Leaving the `with` block early, by Ctrl-C too, ends the workers.
    """
    return_as = "generator" if ordered else "generator_unordered"
    # Large arrays reach the workers as mapped files, which they may write to as their own copies.
    parallel = Parallel(n_jobs, backend=_Backend(), return_as=return_as, mmap_mode="c")
    results = None
    try:
        # Any other thread can take the masked signal, and so cut a worker's start short.
        with interrupt_put_off(), _interrupt_masked():
            results = parallel(map(delayed(work), items))
        yield chain(results)  # It has no close(), so `yield from` leaves that to this block.
    finally:
        if results is not None and results.gi_frame is not None:  # Some work is left.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning)
                results.close()


class _Reloads:
    """Notices modules that were imported again, which a running worker would have as they were."""

    def __init__(self) -> None:
        self._specs: dict[str, object] = {}
        self._count = 0

    def count(self) -> int:
        for name, module in sys.modules.copy().items():
            if type(module) is ModuleType:  # A lazy one would load at a look.
                spec = vars(module).get("__spec__")
                self._count += self._specs.get(name, spec) is not spec
                self._specs[name] = spec
        return self._count


_reloads = _Reloads()


def _begin(*code: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class _Backend(LokyBackend):  # type: ignore[misc]
    """joblib's processes, ended only once every task that was sent has been taken up.

    Otherwise the thread that manages them can fail with a KeyError, and print a traceback.
    """

    def __init__(self) -> None:
        # joblib keeps its workers between calls only while these arguments stay the same.
        code = _reloads.count(), tuple(sys.path)
        super().__init__(inner_max_num_threads=1, initializer=_begin, initargs=code)
        self._sent: WeakSet[Future[Any]] = WeakSet()
        self._sending = threading.RLock()
        self._ending = False

    def _prepare_worker_env(self, n_jobs: int) -> dict[str, str]:
        variables: dict[str, str] = super()._prepare_worker_env(n_jobs)
        # Dask's nanny sets this, and glibc then gives every large array back to the system. loky
        # cannot unset a variable, so workers get the largest values that glibc itself would choose.
        if "MALLOC_TRIM_THRESHOLD_" in os.environ:
            variables.update(MALLOC_TRIM_THRESHOLD_=str(2**26), MALLOC_MMAP_THRESHOLD_=str(2**25))
        return variables

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        with self._sending:
            future: Future[Any] = Future() if self._ending else super().submit(func, callback)
            self._sent.add(future)
            return future

    def abort_everything(self, ensure_ready: bool = True) -> None:
        try:
            with self._sending:
                self._ending, sent = True, list(self._sent)
            deadline = time.monotonic() + 2
            while time.monotonic() < deadline and not all(x.running() or x.done() for x in sent):
                time.sleep(0.001)
        finally:
            super().abort_everything(ensure_ready)
        # This thread frees a semaphore as it ends. An exit before that is reported as a leak.
        for thread in threading.enumerate():
            if thread.name == _FEEDER:
                thread.join(0.5)


@contextmanager
def _interrupt_masked() -> Iterator[None]:
    """Processes that start within the block never get Ctrl-C, which a terminal sends to all.

    A worker would die of it with a traceback while it imports, before it can ignore the signal.
    """
    with ExitStack() as undo:
        if os.name == "posix":
            resource_tracker.ensure_running()  # Now, because its start clears the mask.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield

"""Holding BLAS to one thread, since how it splits a product can change the last bits."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_runs = 0
_shared_limit: Any = None


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Some libraries have a limit for each thread, and some one for the whole process.

    A run sets and restores its own thread's. The process's lasts until the last run has ended.
    """
    global _runs, _shared_limit
    with _lock:
        if not _runs:
            _shared_limit = _for_the_process(lambda: _blas().limit(limits=1))
        _runs += 1
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                _for_the_process(_shared_limit.restore_original_limits)


def _for_the_process(change: Callable[[], Any]) -> Any:
    """Make a change from a thread that then ends, so that only process-wide limits keep it."""
    # threadpoolctl ignores all threads but the first one that changed OpenBLAS's limit.
    OpenBLASController.clear_controlling_thread(force=True)
    results = []
    passing = threading.Thread(target=lambda: results.append(change()))
    passing.start()
    passing.join()
    return results[0]

"""Holding BLAS to one thread, since how it splits a product can change the last bits."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_runs = 0
_shared_limit: Any = None


@functools.lru_cache(1)
def _libraries(modules: int) -> tuple[Any, Any]:
    """Return the BLAS libraries with a limit for each thread, and those with one for all.

    Finding them is slow, so that is repeated only when the count of imported modules has changed.
    """
    blas = ThreadpoolController().select(user_api="blas")
    own, shared = list[str](), list[str]()
    for library in blas.lib_controllers:
        is_openmp = isinstance(library, OpenBLASController) and library.threading_layer == "openmp"
        by_thread = library.internal_api == "mkl" or (is_openmp and os.name == "posix")
        (own if by_thread else shared).append(library.filepath)
    return blas.select(filepath=own), blas.select(filepath=shared)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Where several runs share a limit, the last to end lifts it."""
    global _runs, _shared_limit
    own, shared = _libraries(len(sys.modules))
    with _lock:
        if not _runs:
            with _from_any_thread():
                _shared_limit = shared.limit(limits=1)
        _runs += 1
    try:
        with own.limit(limits=1):
            yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                with _from_any_thread():
                    _shared_limit.restore_original_limits()


@contextmanager
def _from_any_thread() -> Iterator[None]:
    """threadpoolctl ignores all threads but the first one that changed OpenBLAS's limit."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()

"""Sharing a range of candidates or episodes between threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_threads(work: Callable[[slice], T], count: int, size: int, threads: int) -> list[T]:
    """`work` on slices of that size, which the threads take as they come. Results have no order."""
    starts = iter(range(0, count, size))

    def take() -> list[T]:
        return [work(slice(start, min(start + size, count))) for start in starts]

    helpers = min(threads, -(-count // size)) - 1
    others = [_pool(threads - 1, os.getpid()).submit(take) for _ in range(helpers)]
    return take() + [result for other in others for result in other.result()]


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by the process too, as a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(threads)

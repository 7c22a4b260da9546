"""Sharing a range of candidates or episodes between threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_threads(work: Callable[[slice], T], count: int, size: int, threads: int) -> list[T]:
    """`work` on slices of that size, which the threads take as they come. Results have no order."""
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    return _shared_out(work, parts, threads)


def in_dwindling_parts(work: Callable[[slice], T], count: int, least: int, threads: int) -> list[T]:
    """The same for work of uneven length. Ever smaller slices let the threads end together."""
    parts, start = [], 0
    while start < count:
        stop = start + max(1, least, (count - start) // (2 * threads))
        parts.append(slice(start, min(stop, count)))
        start = stop
    return _shared_out(work, parts, threads)


def _shared_out(work: Callable[[slice], T], parts: list[slice], threads: int) -> list[T]:
    left = iter(parts)

    def take() -> list[T]:
        return [work(part) for part in left]

    helpers = min(threads, len(parts)) - 1
    others = [_pool(threads - 1, os.getpid()).submit(take) for _ in range(helpers)]
    return take() + [result for other in others for result in other.result()]


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by the process too, as a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(threads)

"""Sharing a range of candidates or episodes between threads."""

import functools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from neuroevo.base.scope import held

T = TypeVar("T")


def in_threads(work: Callable[[slice], T], count: int, size: int, threads: int) -> list[T]:
    """Call `work` on slices of `range(count)` of that size. The results come in no fixed order."""
    if 0 < count <= size:
        return [work(slice(0, count))]
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    left = iter(parts)
    return _on_each(lambda _: [work(part) for part in left], min(threads, len(parts)), threads)


def in_own_ranges(work: Callable[[slice], T], count: int, least: int, threads: int) -> list[T]:
    """Call `work` on slices of `least` or more of a population that is worked on repeatedly.

    Each thread begins with a range of its own, which its cache may still hold, and then helps the
    others. Ever smaller slices let all end together.
    """
    used = max(1, min(threads, count))
    ranges = [_halved(count * k // used, count * (k + 1) // used, least) for k in range(used)]

    def take(thread: int) -> list[T]:
        results = []
        for pop in (ranges[thread].popleft, *(other.pop for other in ranges)):
            while part := _next_part(pop):
                results.append(work(part))
        return results

    return _on_each(take, used, threads)


def _halved(start: int, stop: int, least: int) -> deque[slice]:
    parts = deque[slice]()
    while start < stop:
        half = (stop - start) // 2
        end = start + half if half >= max(1, least) else stop
        parts.append(slice(start, end))
        start = end
    return parts


def _next_part(pop: Callable[[], slice]) -> slice | None:
    try:
        return pop()
    except IndexError:
        return None


def _on_each(take: Callable[[int], list[T]], used: int, threads: int) -> list[T]:
    if used < 2:
        return take(0)
    key = threads - 1, os.getpid()
    pool = held(key, lambda: ThreadPoolExecutor(threads - 1)) or _pool(*key)
    others = [pool.submit(take, k) for k in range(1, used)]
    return take(0) + [result for other in others for result in other.result()]


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return the pool for work outside a run. A forked child cannot use its parent's."""
    return ThreadPoolExecutor(threads)

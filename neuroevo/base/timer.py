"""The timer that ends a worker process whose task takes too long."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_YEAR = 365 * 86_400  # A much longer time overflows the timer.

_limits: list[tuple[float, IO[str]] | None] = [None]


@contextmanager
def timed(limit: tuple[float, IO[str]] | None) -> Iterator[None]:
    """End the process if the block outlasts the seconds, and write to the file where it was.

    An outer limit starts anew after the block.
    """
    _limits.append(limit)
    try:
        _arm()
        yield
    finally:
        _limits.pop()
        _arm()


@contextmanager
def untimed() -> Iterator[None]:
    """Keep a block, such as the compiling of a kernel, from using up a task's time limit."""
    if _limits[-1] is None:  # This leaves alone any such timer of the user's.
        yield
        return
    with timed(None):
        yield


def _arm() -> None:
    faulthandler.cancel_dump_traceback_later()
    if limit := _limits[-1]:  # This timer needs no GIL, so it also ends compiled code.
        faulthandler.dump_traceback_later(min(limit[0], _YEAR), file=limit[1], exit=True)

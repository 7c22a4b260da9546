"""The global generators of `random` and `numpy.random`, which other people's code draws from."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_lock, _depth = threading.RLock(), 0


@contextmanager
def borrowed_globals() -> Iterator[None]:
    """Let the block seed the global generators, and restore their states afterwards.

    Other threads wait meanwhile.

    Saving their states takes longer than a short episode, so only the outermost block does it.
    """
    global _depth
    with _lock:
        saved = None if _depth else (random.getstate(), np.random.get_state())
        _depth += 1
        try:
            yield
        finally:
            _depth -= 1
            if saved:
                random.setstate(saved[0])
                np.random.set_state(saved[1])


def seed_globals(seed: int) -> None:
    """Seed `random` and `numpy.random`. Call it within `borrowed_globals`, which restores them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)

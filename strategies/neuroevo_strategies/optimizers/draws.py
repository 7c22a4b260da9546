"""Random numbers for whole populations, of 16 bits each and several times as fast as NumPy's."""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuroevo import Floats, compiled

__all__ = ["LEVELS", "levels", "normal", "uniform"]

LEVELS = 2**16


def levels(rng: Generator, shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Whole numbers below `LEVELS`, four from each of the generator's words."""
    size, bits = math.prod(shape), rng.bit_generator
    if isinstance(bits, np.random.MT19937):  # Its words have only 32 bits.
        return rng.integers(LEVELS, size=shape, dtype=np.uint16)
    return bits.random_raw(-(-size // 4)).view(np.uint16)[:size].reshape(shape)


def uniform(rng: Generator, shape: tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Floats:
    """Uniform float32 numbers."""
    step = (high - low) / LEVELS
    values = levels(rng, shape).astype(np.float32)
    values *= step
    values += low + step / 2
    return values


def normal(rng: Generator, shape: tuple[int, ...]) -> Floats:
    """Standard normal float32 numbers, which end at 4.3 deviations."""
    return _look_up(_quantiles(), levels(rng, shape).reshape(-1)).reshape(shape)


@functools.cache
def _quantiles() -> Floats:
    middles = (np.arange(LEVELS) + 0.5) / LEVELS
    return np.array(list(map(NormalDist().inv_cdf, middles.tolist())), dtype=np.float32)


@compiled
def _look_up(table: Floats, places: NDArray[np.uint16]) -> Floats:
    values = np.empty(len(places), dtype=np.float32)
    for k in range(len(places)):
        values[k] = table[places[k]]
    return values

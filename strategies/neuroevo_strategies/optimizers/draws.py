"""Random numbers for whole populations, of 16 bits each and several times as fast as NumPy's."""

from __future__ import annotations

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuroevo import Floats, compiled

__all__ = ["normal", "uniform"]

LEVELS = 2**16


def levels(rng: Generator, shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Draw whole numbers below `LEVELS`. One word from the generator seeds them all."""
    words = np.empty((math.prod(shape) + 3) // 4, dtype=np.uint64)
    fill_levels(seed_of_levels(rng), 0, words)
    return np.ndarray(shape, np.uint16, words)


def seed_of_levels(rng: Generator) -> int:
    """Draw the seed from which `fill_levels` makes a whole array of random numbers."""
    return rng.bit_generator.random_raw() >> 1


@compiled
def fill_levels(seed: int, first: int, words: NDArray[np.uint64]) -> None:
    """Fill `words` with a seed's `levels`, four to a word, from the word with number `first` on.

    This is SplitMix64 (Steele, Lea and Flood). No word depends on the last, so the loop vectorises,
    and a thread can begin anywhere.
    """
    step = np.uint64(0x9E3779B97F4A7C15)
    state = np.uint64(seed) + np.uint64(first // 4) * step
    for k in range(len(words)):
        state += step
        z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[k] = z ^ (z >> np.uint64(31))


def uniform(rng: Generator, shape: tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Floats:
    """Draw an array of uniform float32 numbers, which have 65,536 levels.

    Args:
        rng: The generator, from which one word seeds the whole array.
        shape: The shape of the array.
        low, high: The ends of the range.
    """
    step = (high - low) / LEVELS
    values = levels(rng, shape).astype(np.float32)
    values *= step
    values += low + step / 2
    return values


def normal(rng: Generator, shape: tuple[int, ...]) -> Floats:
    """Draw an array of standard normal float32 numbers. None lies beyond 4.3 standard deviations.

    Args:
        rng: The generator, from which one word seeds the whole array.
        shape: The shape of the array.
    """
    values = np.empty(shape, np.float32)
    fill_normal(rng, values)
    return values


def fill_normal(rng: Generator, values: Floats) -> None:
    """Fill a contiguous array with the numbers that `normal` would draw."""
    _look_up(_quantiles(), levels(rng, (values.size,)), values.reshape(-1))


@functools.cache
def _quantiles() -> Floats:
    middles = (np.arange(LEVELS) + 0.5) / LEVELS
    return np.array(list(map(NormalDist().inv_cdf, middles.tolist())), dtype=np.float32)


@compiled
def _look_up(table: Floats, places: NDArray[np.uint16], values: Floats) -> None:
    for k in range(len(places)):
        values[k] = table[places[k]]

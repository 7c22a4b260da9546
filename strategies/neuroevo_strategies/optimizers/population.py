"""Starting a population, and carrying one over to a function that has changed."""

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, InputError

__all__ = ["uniform_population"]

_MAX_VALUES = 250_000_000


def uniform_population(x0: Floats, size: int, *, rng: Generator, spread: float) -> Floats:
    """`x0` itself, then vectors within `spread` of it in every gene; (size, genes)."""
    if size * len(x0) > _MAX_VALUES:
        raise InputError(
            f"A population of {size:,} with {len(x0):,} genes holds {size * len(x0):,} values; "
            f"the limit is {_MAX_VALUES:,}. Use a smaller population, or Layered."
        )
    offsets = spread * (2 * rng.random((size, len(x0)), dtype=x0.dtype) - 1)
    offsets[0] = 0
    return np.asarray(x0 + offsets)


def carried_over(fresh: Floats, old: Floats, losses: Floats, keep: float) -> Floats:
    """A fresh population in which a share `keep` of the places go to the best of the old one.

    The first fresh member, the vector now in use, always stays.
    """
    best = losses.argsort(kind="stable")[: min(int(keep * len(old)), len(old) - 1)]
    return np.concatenate([fresh[: len(fresh) - len(best)], old[best]])

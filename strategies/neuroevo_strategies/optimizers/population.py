"""Starting a population, and carrying one over to a function that has changed."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, InputError, Optimizer, checks
from neuroevo_strategies.optimizers.draws import uniform

__all__ = ["uniform_population"]

_MAX_VALUES = 250_000_000


def uniform_population(x0: Floats, size: int, *, rng: Generator, spread: float) -> Floats:
    """`x0` itself, then vectors within `spread` of it in every gene; (size, genes)."""
    check_size(size, len(x0))
    offsets = uniform(rng, (size, len(x0)), -spread, spread)
    offsets[0] = 0
    return np.asarray(x0 + offsets)


def check_size(size: int, genes: int) -> None:
    if size * genes > _MAX_VALUES:
        raise InputError(
            f"A population of {size:,} with {genes:,} genes holds {size * genes:,} values; "
            f"the limit is {_MAX_VALUES:,}. Use a smaller population, or Layered."
        )


def even_population(population: int) -> int:
    size = checks.integer("population", population, at_least=2)
    if size % 2:
        raise InputError(f"population must be even, for mirrored samples, not {population}.")
    return size


def widened(factor: float, losses: Floats) -> float:
    """A factor for the noise, which grows while all losses are equal, and else falls back to 1.

    Equal losses point nowhere, as when every sample of a policy takes the same actions.
    """
    return min(1.5 * factor, 20.0) if losses.min() == losses.max() else max(factor / 1.5, 1.0)


def carried_over(fresh: Floats, old: Floats, losses: Floats, keep: float) -> Floats:
    """A fresh population in which a share `keep` of the places go to the best of the old one.

    The first fresh member, the vector now in use, always stays.
    """
    best = losses.argsort(kind="stable")[: min(int(keep * len(old)), len(old) - 1)]
    return np.concatenate([fresh[: len(fresh) - len(best)], old[best]])


class Breeder(Optimizer):
    """An optimizer that keeps `members`, which its `populate` slot founds, and their `losses`."""

    population: int
    # The state of a running copy.
    members: Floats
    losses: Floats
    _scored: bool

    def setup(self, x0: Floats) -> None:
        self._found(self.populate(x0, self.population, rng=self.rng))

    def resume(self, x0: Floats, keep: float) -> None:
        """Carry members over, to be scored again."""
        fresh = self.populate(x0, self.population, rng=self.rng)
        self._found(carried_over(fresh, self.members, self.losses, keep))

    def _found(self, members: Floats) -> None:
        self.members = members
        self.losses = np.full(len(members), np.inf)
        self._scored = False


class Sampler(Optimizer):
    """An optimizer that samples around its `mean`, (genes,), and remembers no loss."""

    mean: Floats

    def recommend(self) -> Floats:
        return self.mean

    def remembered(self) -> Floats:
        return np.empty((0, len(self.mean)), self.mean.dtype)

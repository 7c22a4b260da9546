"""The two families of optimizers: those that keep a population, and those that sample one."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, InputError, checks, compiled
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounded
from neuroevo_strategies.optimizers.draws import uniform

__all__ = ["uniform_population"]


@stored("Swarm")
@dataclass
class Swarm:
    """The particles of a running PSO.

    Attributes:
        positions: Where each particle is now, (particles, genes).
        velocities: Each particle's last move, (particles, genes).
        personal_bests: The best position that each particle has visited, (particles, genes).
        personal_losses: The losses of those positions, (particles,). They are infinite at first.
    """

    positions: Floats
    velocities: Floats
    personal_bests: Floats
    personal_losses: Floats


def uniform_population(x0: Floats, size: int, *, rng: Generator, spread: float) -> Floats:
    """Draw a first population around a start vector, and return it as (size, genes).

    Args:
        x0: The start vector, (genes,), which becomes the first member.
        size: The number of members.
        rng: The generator that supplies the random numbers.
        spread: The greatest distance, in each gene, between a member and `x0`.
    """
    check_size(size, len(x0))
    offsets = uniform(rng, (size, len(x0)), -spread, spread)
    offsets[0] = 0
    return np.asarray(x0 + offsets)


def check_size(size: int, genes: int) -> None:
    """Refuse a population that would not fit in memory."""
    if size * genes > (limit := checks.MAX_POPULATION_VALUES):
        raise InputError(
            f"A population of {size:,} with {genes:,} genes holds {size * genes:,} values; "
            f"the limit is {limit:,}. Use a smaller population, Layered or 'low-rank-es'."
        )


def even_population(population: int) -> int:
    """Check the size of a population that consists of mirrored pairs."""
    size = checks.integer("population", population, at_least=2)
    if size % 2:
        raise InputError(f"population must be even, for mirrored samples, not {population}.")
    return size


def widened(factor: float, losses: Floats) -> float:
    """Return the next factor on the noise, which grows while all losses are equal.

    Otherwise the factor returns to 1. Equal losses give no direction. They occur when every sample
    of a policy takes the same actions.
    """
    return min(1.5 * factor, 20.0) if losses.min() == losses.max() else max(factor / 1.5, 1.0)


def keep_better(kept: Floats, lowest: Floats, genes: Floats, losses: Floats, ties: bool) -> None:
    """Replace, in place, each row of `kept` and its loss in `lowest` where a candidate is better.

    `kept` and `genes` are (population, genes). With `ties`, an equal loss also replaces the row.
    """
    if not _keep_better(kept, lowest, genes, np.asarray(losses), ties):
        raise InputError(f"tell() needs all {len(kept)} candidates, and a loss for each.")


@compiled
def _keep_better(kept: Floats, lowest: Floats, genes: Floats, losses: Floats, ties: bool) -> bool:
    """Do the work of `keep_better` if the shapes agree, and say whether they did."""
    if genes.ndim != 2 or losses.ndim != 1:  # Numba compiles nothing further for such arrays.
        return False
    if genes.shape != kept.shape or losses.shape != lowest.shape:
        return False
    for i in range(len(kept)):
        if losses[i] < lowest[i] or (ties and losses[i] == lowest[i]):
            lowest[i] = losses[i]
            for j in range(kept.shape[1]):
                kept[i, j] = genes[i, j]
    return True


class Breeder(Bounded):
    """An optimizer that keeps a population, which its `populate` slot draws at the start.

    Attributes:
        members: In a running copy, the population, (population, genes).
        losses: The members' losses, (population,). They are infinite until the first `tell`.
    """

    population: int
    members: Floats
    losses: Floats
    _scored = False

    def setup(self, x0: Floats) -> None:
        self._begin_with(self._drawn_around(x0, self.population))

    def adopt(self, genes: Floats) -> None:
        """Put earlier solutions in the first places of the population, each of them once."""
        members, _ = self._members_and_losses()
        # Copies of one vector would leave a swarm, or DE, without a direction to move in.
        distinct = {row.tobytes(): row for row in self.within_bounds(np.asarray(genes))}
        adopted = np.array(list(distinct.values())[: len(members)], members.dtype)
        self._begin_with(np.concatenate([adopted, members[len(adopted) :]]))

    def resume(self, x0: Floats, keep: float) -> None:
        """Draw a new population around `x0`, and give a share `keep` of it to the best old members.

        The first new member, which is `x0`, always stays. All members are scored again.
        """
        old, losses = self._members_and_losses()
        fresh = self._drawn_around(x0, self._size())
        best = losses.argsort(kind="stable")[: min(int(keep * len(old)), len(old) - 1)]
        self._begin_with(np.concatenate([fresh[: len(fresh) - len(best)], old[best]]))

    def immigrate(self, genes: Floats, losses: Floats) -> bool:
        """Put migrants in place of the worst members, in up to half of the places."""
        if not self._scored:
            return False
        members, own = self._members_and_losses()
        is_comparable = not (self.on_samples or callable(vars(self).get("ranking")))
        for row, loss in zip(genes.astype(members.dtype)[: len(own) // 2], losses, strict=False):
            members, own = self._members_and_losses()
            # Copies of one vector would leave a swarm, or DE, without a direction to move in.
            is_new = not (members == row).all(axis=1).any() and not (is_comparable and loss in own)
            if is_new and (loss < own.max() or not is_comparable):
                # If its loss cannot be compared, it ties with the best until it is scored here.
                self._replace(int(own.argmax()), row, loss if is_comparable else own.min())
        return True

    def _replace(self, member: int, genes: Floats, loss: float) -> None:
        # A run may still show the old arrays as its last generation.
        self.members, self.losses = self.members.copy(), self.losses.copy()
        self.members[member], self.losses[member] = genes, loss

    def _size(self) -> int:
        return self.population

    def _drawn_around(self, x0: Floats, size: int) -> Floats:
        return self._reflected(self.populate(self.within_bounds(x0), size, rng=self.rng))

    def _reflected(self, genes: Floats) -> Floats:
        """Mirror genes back within the bounds. Clipping would pile the members up on the walls."""
        return genes if self._box is None else self._box.reflect(genes)

    def _members_and_losses(self) -> tuple[Floats, Floats]:
        return self.members, self.losses

    def _begin_with(self, members: Floats) -> None:
        self.members, self.losses, self._scored = members, np.full(len(members), np.inf), False


class Challenged(Breeder):
    """A population in which each candidate challenges one member, whose loss must be up to date."""

    def remembered(self) -> Floats:
        return self.members[: self._size() * self._scored]

    def rescored(self, losses: Floats) -> None:
        self.losses = losses.copy()


class Sampler(Bounded):
    """An optimizer that draws each generation around its mean, and remembers no loss.

    With bounds, it clips its samples, learns from the clipped ones, and clips its next mean. That
    is a projected gradient descent.

    Attributes:
        mean: In a running copy, the centre of the samples, (genes,).
    """

    population: int
    mean: Floats

    def setup(self, x0: Floats) -> None:
        check_size(self.population, len(x0))
        self.mean = self.within_bounds(x0)

    def ask(self) -> Floats:
        self.check_started()
        draws = self.sample(self.population, len(self.mean), rng=self.rng)
        return self.within_bounds(self.mean + self._deviation() * draws)

    @abstractmethod
    def _deviation(self) -> Floats | float:
        """Return the samples' present standard deviation: one number, or one for each gene."""

    def recommend(self) -> Floats:
        return self.mean

    def remembered(self) -> Floats:
        return np.empty((0, len(self.mean)), self.mean.dtype)

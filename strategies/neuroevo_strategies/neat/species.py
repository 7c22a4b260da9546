"""Species (section 3.3): who belongs to which, who is fit within one, and which are stagnant."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Mask
from neuroevo.storage import stored
from neuroevo_strategies.neat.genomes import Genomes

__all__ = ["first_compatible", "from_the_best", "linear_fitness", "ranked_fitness"]

# Genomes are measured against so many representatives at a time, which bounds the memory.
_AT_ONCE = 32
# On a noisy problem, a record is the median of so many generations' best.
_SMOOTHED = 5


def first_compatible(
    genomes: Genomes,
    representatives: Genomes,
    threshold: float,
    distance: Callable[[Genomes, Genomes], Floats],
) -> Indices:
    """Each genome's species: the first whose representative is nearer than the threshold.

    Failing that, it founds one, which takes the next number after the representatives'.
    """
    species, left, count = np.empty(len(genomes), np.intp), np.arange(len(genomes)), 0
    while len(left):
        waiting = genomes if len(left) == len(genomes) else genomes[left]
        if count < len(representatives):
            against = representatives[np.arange(count, len(representatives))[:_AT_ONCE]]
            is_near = distance(waiting, against) < threshold
        else:
            is_near = _founded(
                distance(waiting, waiting[np.arange(len(left))[:_AT_ONCE]]) < threshold
            )
        has_joined = is_near.any(axis=1)
        species[left[has_joined]] = count + is_near[has_joined].argmax(axis=1)
        left, count = left[~has_joined], count + is_near.shape[1]
    return species


def _founded(is_near: Mask) -> Mask:
    """Its columns are the first genomes. Those that no earlier founder is near are kept."""
    founders: list[int] = []
    for k, row in enumerate(is_near[: is_near.shape[1]].tolist()):
        if not any(row[founder] for founder in founders):
            founders.append(k)
            is_near[k, k] = True
    return is_near[:, founders]


def linear_fitness(losses: Floats) -> Floats:
    """How far each loss lies below the highest finite one, as a share of the farthest."""
    finite = losses[np.isfinite(losses)] / 2  # Halved, so that no difference overflows.
    highest, lowest = finite.max(initial=-math.inf), finite.min(initial=math.inf)
    if not highest > lowest:
        return np.asarray(losses < math.inf, dtype=float)
    return np.asarray((highest - np.clip(losses / 2, lowest, highest)) / (highest - lowest))


def ranked_fitness(losses: Floats, *, exponent: float) -> Floats:
    """The share of the population that does no better, to a power. Only the order counts."""
    no_better = len(losses) - np.sort(losses).searchsorted(losses)
    return np.asarray((no_better / len(losses)) ** exponent * (losses < math.inf))


def from_the_best(losses: Floats, k: int, *, rng: Generator, share: float) -> Indices:
    """k rows, drawn evenly from that share of the best, and from at least one."""
    best = losses.argsort(kind="stable")[: int(share * len(losses)) + 1]
    return np.asarray(best[(rng.random(k) * len(best)).astype(np.intp)])


@stored("NEAT.species")
@dataclass
class Species:
    """One species' past.

    Attributes:
        number: Its name in the census.
        record, idle: Its lowest loss, and the generations since that fell.
        recent: Its last generations' lowest losses.
    """

    number: int
    record: float = math.inf
    idle: int = 0
    recent: tuple[float, ...] = ()

    def note(self, lowest: float, noisy: bool) -> None:
        """Under noise, one lucky loss would be a record that no real gain could beat."""
        if noisy:
            self.recent = (*self.recent, lowest)[-_SMOOTHED:]
            if len(self.recent) < _SMOOTHED:
                return
            lowest = sorted(self.recent)[_SMOOTHED // 2]
        self.idle = 0 if lowest < self.record else self.idle + 1
        self.record = min(self.record, lowest)

"""NEAT's species (section 3.3 of its paper): their members, fitness sharing and stagnation."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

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
    """Put each genome in the first species whose representative is nearer than the threshold.

    A genome that fits no species founds a new one.

    Args:
        genomes: The population.
        representatives: One genome of each existing species.
        threshold: The distance below which a genome belongs to a species.
        distance: A function of two `Genomes` that returns the distance of each pair.

    Returns:
        The index of each genome's species, (genomes,). New species are numbered after the
        representatives.
    """
    species, left, count = np.empty(len(genomes), np.intp), np.arange(len(genomes)), 0
    while len(left):
        waiting = genomes if len(left) == len(genomes) else genomes[left]
        if count < len(representatives):
            is_near = distance(waiting, _some(representatives, count)) < threshold
        else:
            is_near = _founded(distance(waiting, _some(waiting, 0)) < threshold)
        species[left] = count + is_near.argmax(axis=1)
        left, count = left[~is_near.any(axis=1)], count + is_near.shape[1]
    return species


def _some(genomes: Genomes, first: int) -> Genomes:
    """Return as many genomes from the `first` on as are measured against at a time."""
    return genomes if len(genomes) <= _AT_ONCE else genomes[first : first + _AT_ONCE]


def _founded(is_near: Mask) -> Mask:
    """Keep the columns of the genomes that found a species, as no earlier founder is near them.

    The columns of `is_near` stand for the same genomes as its first rows.
    """
    founders: list[int] = []
    for k, row in enumerate(is_near[: is_near.shape[1]].tolist()):
        if not any(row[founder] for founder in founders):
            founders.append(k)
            is_near[k, k] = True
    return is_near[:, founders]


def linear_fitness(losses: Floats) -> Floats:
    """Return how far each loss lies below the highest finite one, scaled to run from 0 to 1.

    Args:
        losses: The losses of the whole population, (genomes,). An infinite loss gets a fitness of
            0.
    """
    # The losses are halved, so that no difference overflows.
    finite = losses[np.isfinite(losses)] / 2
    highest, lowest = finite.max(initial=-math.inf), finite.min(initial=math.inf)
    if not highest > lowest:
        return np.asarray(losses < math.inf, dtype=float)
    return np.asarray((highest - (losses / 2).clip(lowest, highest)) / (highest - lowest))


def ranked_fitness(losses: Floats, *, exponent: float) -> Floats:
    """Return a fitness from 0 to 1 that depends only on the order of the losses.

    A genome's fitness is the share of the population that does no better, raised to a power.

    Args:
        losses: The losses of the whole population, (genomes,). An infinite loss gets a fitness of
            0.
        exponent: The power. A higher one favours the best genomes more.
    """
    no_better = len(losses) - np.sort(losses).searchsorted(losses)
    return np.asarray((no_better / len(losses)) ** exponent * (losses < math.inf))


def from_the_best(losses: Floats, k: int, *, rng: Generator, share: float) -> Indices:
    """Draw parents uniformly from the best genomes of a species, and return their indices, (k,).

    Args:
        losses: The losses of the species' genomes, (genomes,).
        k: The number of parents to draw. A genome may be drawn several times.
        rng: The run's random generator.
        share: The share of the species that may be drawn. The best genome always may.
    """
    best = losses.argsort(kind="stable")[: int(share * len(losses)) + 1]
    return np.asarray(best[(rng.random(k) * len(best)).astype(np.intp)])


class Membership(NamedTuple):
    """The genomes that belong to each living species.

    Attributes:
        rows: The genomes' indices, one species after another, and each species' best first.
        firsts, sizes: Where each species begins in `rows`, and its number of members, (species,).
    """

    rows: Indices
    firsts: Indices
    sizes: Indices

    @property
    def leaders(self) -> Indices:
        """The index of each species' best genome."""
        return self.rows[self.firsts]


@stored("NEAT.species")
@dataclass
class Species:
    """The record of one species, from which its stagnation is judged.

    Attributes:
        number: The species' number in the census.
        record: Its lowest cost so far, which is a loss plus the price of the links.
        idle: The generations since it last made progress.
        recent: Its lowest cost in each of the last few generations, on a noisy problem.
    """

    number: int
    record: float = math.inf
    idle: int = 0
    recent: tuple[float, ...] = ()

    def note(self, lowest: float, noisy: bool) -> None:
        """Update the record with this generation's lowest cost."""
        if noisy:  # One lucky loss would be a record that no real gain could beat.
            self.recent = (*self.recent, lowest)[-_SMOOTHED:]
            if len(self.recent) < _SMOOTHED:
                return
            lowest = sorted(self.recent)[_SMOOTHED // 2]
        self.idle = 0 if lowest < self.record else self.idle + 1
        self.record = min(self.record, lowest)

"""From one generation to the next: how many children each species has, and of which parents."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Mask
from neuroevo_strategies.neat.species import Species

__all__: list[str] = []

# Section 4.1: a species of more than five keeps its champion; the population may stagnate five
# generations longer than a species; and one mating in a thousand is across species.
_LARGE, _GRACE, _ACROSS = 5, 5, 0.001


def fertile(species: list[Species], everyone: Species, lowest: Floats, stagnation: int) -> Mask:
    """Which species may breed, given each one's lowest loss now.

    If none may, or the whole population is stagnant, the best two do, and start afresh.
    """
    breeds = np.array([x.idle < stagnation for x in species])
    if everyone.idle >= stagnation + _GRACE or not breeds.any():
        breeds[:], everyone.idle = False, 0
        for k in lowest.argsort(kind="stable")[:2]:
            breeds[k], species[k].idle = True, 0
    return breeds


def offspring(fitness: Floats, members: list[Indices], breeds: Mask) -> Indices:
    """Each species' places in the next generation, by its mean fitness (equation 2).

    They sum to the population. The best species that breeds gets at least one.
    """
    sizes, ordered = np.array([len(rows) for rows in members]), fitness[np.concatenate(members)]
    firsts = sizes.cumsum() - sizes
    shares = breeds * np.add.reduceat(ordered, firsts) / sizes
    counts = _allotted(shares if shares.any() else 1.0 * breeds, len(fitness) - 1)
    counts[np.where(breeds, ordered[firsts], -1).argmax()] += 1
    return counts


def _allotted(shares: Floats, total: int) -> Indices:
    """Whole numbers in proportion to the shares that sum to the total: the largest remainders."""
    exact = total * shares / shares.sum()
    counts = exact.astype(np.intp)
    counts[(counts - exact).argsort(kind="stable")[: total - counts.sum()]] += 1
    return np.asarray(counts)


def champions_and_parents(
    losses: Floats,
    members: list[Indices],
    counts: Indices,
    select: Callable[[Floats, int, Generator], Indices],
    rng: Generator,
) -> tuple[Indices, Indices]:
    """The rows that go on unchanged, and two parents' rows for each other place, (2, children).

    A species' size is its number of places, as in Stanley's code. The best species keeps its
    champion however small it is, or the best network would be lost.
    """
    living = np.flatnonzero(counts).tolist()
    best = min(living, key=lambda k: float(losses[members[k][0]]))
    champions, parents = [], []
    for k in living:
        rows, children = members[k], int(counts[k])
        if children > _LARGE or k == best:
            champions.append(rows[0])
            children -= 1
        if children:
            parents.append(rows[select(losses[rows], 2 * children, rng)].reshape(2, -1))
    pairs = np.concatenate(parents, axis=1)
    is_across = rng.random(len(pairs[1])) < _ACROSS
    pairs[1, is_across] = rng.integers(len(losses), size=np.count_nonzero(is_across))
    return np.array(champions, dtype=np.intp), pairs

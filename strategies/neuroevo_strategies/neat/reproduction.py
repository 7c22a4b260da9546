"""From one generation to the next: how many children each species has, and of which parents."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Mask, as_selection
from neuroevo_strategies.neat.species import Membership, Species, from_the_best

# Section 4.1: a species of more than five keeps its champion; the population may stagnate five
# generations longer than a species; and one mating in a thousand is across species.
_LARGE, _GRACE, _ACROSS = 5, 5, 0.001


def fertile(species: list[Species], everyone: Species, ranks: Floats, stagnation: int) -> Mask:
    """Mark the species that may breed, given the rank of each one's best genome.

    If all are stagnant, or the population as a whole is, the best two breed and start afresh.
    """
    breeds = np.array([x.idle < stagnation for x in species])
    if everyone.idle >= stagnation + _GRACE or not breeds.any():
        breeds[:], everyone.idle = False, 0
        for k in ranks.argsort(kind="stable")[:2]:
            breeds[k], species[k].idle = True, 0
    return breeds


def offspring(fitness: Floats, members: Membership, breeds: Mask) -> Indices:
    """Give each species places in the next generation by its mean fitness (equation 2).

    The places sum to the population. The best species that breeds gets at least one.
    """
    ordered, firsts, sizes = fitness[members.rows], members.firsts, members.sizes
    shares: Any = breeds * np.add.reduceat(ordered, firsts) / sizes
    shares = shares if shares.any() else 1.0 * breeds
    total = len(fitness) - 1
    exact = total * shares / shares.sum()
    counts: Indices = exact.astype(np.intp)
    # The places that rounding down leaves go to the largest remainders.
    counts[(counts - exact).argsort(kind="stable")[: total - counts.sum()]] += 1
    counts[np.where(breeds, ordered[firsts], -1).argmax()] += 1
    return counts


def champions(leading: Floats, counts: Indices) -> Mask:
    """Mark the species whose best genome goes on unchanged, given its rank and the places.

    A species' size is its number of places, as in Stanley's code. The best species keeps its
    champion however small it is, or the best network would be lost.
    """
    keeps, living = counts > _LARGE, counts.nonzero()[0]
    keeps[living[leading[living].argmin()]] = True
    return keeps


def parents(
    ranks: Floats, members: Membership, children: Indices, select: Any, rng: Generator
) -> Indices:
    """Select two parents' rows for each of each species' children, (2, children)."""
    counts, (rows, firsts, sizes) = 2 * children, members
    if getattr(select, "func", None) is from_the_best and "share" in select.keywords:
        # This draws the same parents as the loop below, for all species at once.
        n_best = np.minimum((select.keywords["share"] * sizes).astype(np.intp) + 1, sizes)
        places = (rng.random(counts.sum()) * n_best.repeat(counts)).astype(np.intp)
        chosen = rows[firsts.repeat(counts) + places]
    else:
        choose, species = as_selection(select), zip(np.split(rows, firsts[1:]), counts, strict=True)
        chosen = np.concatenate([x[choose(ranks[x], int(k), rng)] for x, k in species if k])
    # The first half of what a species selected mates with the second half.
    is_second = (np.arange(2 * len(children)) % 2).repeat(children.repeat(2))
    pairs: Indices = chosen[is_second.argsort(kind="stable")].reshape(2, -1)
    if across := np.count_nonzero(is_across := rng.random(pairs.shape[1]) < _ACROSS):
        pairs[1, is_across] = rng.integers(len(ranks), size=across)
    return pairs

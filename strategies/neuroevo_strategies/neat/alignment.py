"""Crossover and the distance between genomes, which both line genes up by innovation number."""

from __future__ import annotations

import math

import numpy as np

from neuroevo import Floats, Indices, compiled
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes, sort_keys

__all__ = ["aligned_crossover", "compatibility"]


def aligned_crossover(
    fitter: Genomes, other: Genomes, breeding: Breeding, *, averaging: float, stay_disabled: float
) -> Genomes:
    """Return a child of each pair of parents, with the fitter parent's topology.

    This is section 3.2 of the NEAT paper. A gene that both parents have takes its weight from
    either parent at random.

    Args:
        fitter: The fitter parent of each pair.
        other: The other parent of each pair, in the same order.
        breeding: The generation's `Breeding`.
        averaging: The share of the children that take the mean of the parents' weights instead.
        stay_disabled: The probability that a gene stays disabled if either parent has it disabled.
    """
    rng, links, units = breeding.rng, fitter.links, fitter.units
    own, match = _matching(links, other.links)
    is_averaged = breeding.chosen(fitter, averaging)[links.owners[own]]
    from_other = np.where(is_averaged, 0.5, rng.random(len(own)) < 0.5)
    weights, enabled = links.weights.copy(), links.enabled.copy()
    weights[own] = (1 - from_other) * weights[own] + from_other * other.links.weights[match]
    enabled[own] &= other.links.enabled[match]
    enabled |= rng.random(len(enabled)) >= stay_disabled

    if breeding.n_activations > 1:
        own, match = _matching(units, other.units)
        is_swapped, activations = rng.random(len(own)) < 0.5, units.activations.copy()
        activations[own[is_swapped]] = other.units.activations[match[is_swapped]]
        units = units._replace(activations=activations)
    return fitter.with_tables(links._replace(weights=weights, enabled=enabled), units)


def _matching(one: LinkGenes | UnitGenes, other: LinkGenes | UnitGenes) -> tuple[Indices, Indices]:
    """Return the indices of the two tables' entries that agree in owner and innovation number."""
    keys = np.concatenate([sort_keys(one), sort_keys(other)])
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    pairs = (ordered[1:] == ordered[:-1]).nonzero()[0]
    return order[pairs], order[pairs + 1] - len(one.owners)


def compatibility(
    genomes: Genomes,
    others: Genomes,
    *,
    coefficients: tuple[float, float, float],
    normalize_from: int | None,
) -> Floats:
    """Return the compatibility distances between two sets of genomes, (genomes, others).

    The distance is c1 E / N + c2 D / N + c3 W, which is equation 1 of the NEAT paper. E and D count
    the excess and the disjoint genes. W is the mean absolute difference between the weights of the
    matching genes.

    Args:
        genomes, others: The two sets of `Genomes`.
        coefficients: The factors c1, c2 and c3.
        normalize_from: N is the larger genome's number of genes if it has at least this many, and
            otherwise 1. With None, N is always 1.
    """
    one, other = ((x.first_links, x.links.innovations, x.links.weights) for x in (genomes, others))
    smallest = math.inf if normalize_from is None else float(normalize_from)
    return _distances(one, other, tuple(map(float, coefficients)), smallest)


@compiled
def _distances(
    one: tuple[Indices, Indices, Floats],
    other: tuple[Indices, Indices, Floats],
    coefficients: tuple[float, ...],
    normalize_from: float,
) -> Floats:
    """Walk each pair's genes side by side, until one genome has none left. The rest are excess."""
    (firsts, numbers, weights), (other_firsts, other_numbers, other_weights) = one, other
    c1, c2, c3 = coefficients
    distances = np.empty((len(firsts) - 1, len(other_firsts) - 1))
    for a, b in np.ndindex(distances.shape):
        i, j, stop, other_stop = firsts[a], other_firsts[b], firsts[a + 1], other_firsts[b + 1]
        larger, matching, disjoint, difference = max(stop - i, other_stop - j), 0, 0, 0.0
        while i < stop and j < other_stop:
            if numbers[i] == other_numbers[j]:
                difference += abs(float(weights[i] - other_weights[j]))
                i, j, matching = i + 1, j + 1, matching + 1
            elif numbers[i] < other_numbers[j]:
                i, disjoint = i + 1, disjoint + 1
            else:
                j, disjoint = j + 1, disjoint + 1
        structure = c1 * (stop - i + other_stop - j) + c2 * disjoint
        if larger >= normalize_from:
            structure /= larger
        distances[a, b] = structure + c3 * (difference / max(matching, 1))
    return distances

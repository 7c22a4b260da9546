"""What lining genes up by their innovation numbers gives: crossover, and a distance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo import Floats, Indices, compiled
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes

__all__ = ["aligned_crossover", "compatibility"]


def aligned_crossover(
    fitter: Genomes, other: Genomes, breeding: Breeding, *, averaging: float, stay_disabled: float
) -> Genomes:
    """A child of each pair (section 3.2). It has the fitter parent's genes.

    A gene that both have comes from either; or, in the share `averaging` of the children, takes
    their mean weight. One that either has disabled is disabled with the chance `stay_disabled`.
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
    return replace(fitter, links=links._replace(weights=weights, enabled=enabled), units=units)


def _matching(one: LinkGenes | UnitGenes, other: LinkGenes | UnitGenes) -> tuple[Indices, Indices]:
    """The rows of each table that have the same owner and innovation number."""
    span = max(one.innovations.max(initial=0), other.innovations.max(initial=0)) + 1
    keys = np.concatenate([x.owners * span + x.innovations for x in (one, other)])
    order = keys.argsort(kind="stable")
    pairs = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    return order[pairs], order[pairs + 1] - len(one.owners)


def compatibility(
    genomes: Genomes,
    others: Genomes,
    *,
    coefficients: tuple[float, float, float],
    normalize_from: int | None,
) -> Floats:
    """Equation 1, from each genome to each of the others: c1 E / N + c2 D / N + c3 W.

    E and D count the excess and the disjoint genes, and W is the mean difference of the matching
    ones' weights. N is the larger genome's size if that is `normalize_from` or more, and else 1.
    """
    excess, disjoint, difference = counts = np.zeros((3, len(genomes), len(others)))
    one, other = ((x.first_links, x.links.innovations, x.links.weights) for x in (genomes, others))
    _line_up(one, other, counts)
    structure = coefficients[0] * excess + coefficients[1] * disjoint
    if normalize_from is not None:
        larger = np.maximum(genomes.n_links[:, None], others.n_links)
        structure /= np.where(larger < normalize_from, 1, larger)
    return np.asarray(structure + coefficients[2] * difference)


@compiled
def _line_up(
    one: tuple[Indices, Indices, Floats], other: tuple[Indices, Indices, Floats], counts: Floats
) -> None:
    """Walk each pair's genes side by side, until one genome has none left. The rest are excess."""
    (firsts, numbers, weights), (other_firsts, other_numbers, other_weights) = one, other
    for a in range(len(firsts) - 1):
        for b in range(len(other_firsts) - 1):
            i, j, matching, disjoint, difference = firsts[a], other_firsts[b], 0, 0, 0.0
            while i < firsts[a + 1] and j < other_firsts[b + 1]:
                if numbers[i] == other_numbers[j]:
                    difference += abs(weights[i] - other_weights[j])
                    i, j, matching = i + 1, j + 1, matching + 1
                elif numbers[i] < other_numbers[j]:
                    i, disjoint = i + 1, disjoint + 1
                else:
                    j, disjoint = j + 1, disjoint + 1
            counts[0, a, b] = firsts[a + 1] - i + other_firsts[b + 1] - j
            counts[1, a, b], counts[2, a, b] = disjoint, difference / max(matching, 1)

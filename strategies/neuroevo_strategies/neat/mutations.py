"""NEAT's mutations, from section 3.1 of its paper. Each returns as many genomes as it gets."""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo import Indices, Mask, compiled
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes, stacked, taken

__all__ = [
    "add_link",
    "add_unit",
    "delete_link",
    "delete_unit",
    "mutate_activation",
    "mutate_weights",
    "toggle_link",
]

# As in Stanley's code: the tries at a new link, and the share of delayed ones that are loops.
_TRIES, _LOOPS = 20, 0.5


def mutate_weights(
    genomes: Genomes,
    breeding: Breeding,
    *,
    rate: float,
    step: float,
    finest: float,
    redraw: float,
    limit: float,
) -> Genomes:
    """Return the genomes with their weights moved by uniform steps, or drawn anew.

    Each genome draws a scale between `finest` and 1, log-uniformly. The scale multiplies both its
    moves and its probability of redrawing a weight.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome is mutated.
        step: The largest move of a weight. A redrawn weight lies between minus and plus this value.
        finest: The smallest scale, above 0 and at most 1.
        redraw: The probability that a weight is drawn anew, at a scale of 1.
        limit: The largest absolute weight. A weight that is already larger cannot grow. A weight
            into an identity or softmax output has no limit.
    """
    rng, owners, weights = breeding.rng, genomes.links.owners, genomes.links.weights
    scales = (finest ** rng.random(len(genomes)) * breeding.chosen(genomes, rate))[owners]
    draws, is_new = rng.uniform(-step, step, len(owners)), rng.random(len(owners)) < redraw * scales
    moved = np.where(is_new, draws, weights + scales * draws)
    bounds = np.maximum(np.abs(weights), limit)
    if breeding.free_outputs:
        bounds[genomes.into_outputs] = np.inf
    return genomes.with_links(weights=np.minimum(np.maximum(moved, -bounds), bounds))


def add_unit(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Return the genomes, some of which have a link disabled and a new unit in its place.

    The link into the new unit has the weight 1, and the link out of it has the old weight. If the
    old link was delayed, the link into the new unit is delayed.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome gains a unit.
    """
    links, rng = genomes.links, breeding.rng
    can_split = links.enabled & (links.sources >= 0)
    rows = breeding.one_each(links.owners, can_split & breeding.chosen(genomes, rate)[links.owners])
    if not len(rows):
        return genomes
    old, inputs = taken(links, rows), genomes.n_inputs
    numbers = breeding.innovations((("split", x) for x in old.innovations.tolist()), count=3)
    # The new unit goes anywhere between the link's ends, and the units from there on move up.
    earliest = np.where(old.delayed, inputs, np.maximum(old.sources + 1, inputs))
    latest = np.minimum(old.targets, inputs + genomes.n_hidden[old.owners])
    new = rng.integers(earliest, latest + 1)
    places = np.full(len(genomes), inputs + len(genomes.units.owners) + genomes.n_outputs)
    places[old.owners] = new
    enabled, moving = links.enabled.copy(), places[links.owners]
    enabled[rows] = False
    sources, targets = (ends + (ends >= moving) for ends in (links.sources, links.targets))
    moved = LinkGenes(*links[:2], sources, targets, links.delayed, enabled, links.weights)

    born = old.owners, numbers, rng.integers(breeding.n_activations, size=len(rows))
    at = genomes.first_units[old.owners] + new - (inputs + 0.5)
    order = np.concatenate([np.arange(len(genomes.units.owners)), at]).argsort(kind="stable")
    units = taken(UnitGenes(*stacked([genomes.units, born])), order)
    on = old.enabled
    into = LinkGenes(old.owners, numbers + 1, sources[rows], new, old.delayed, on, 1.0 * on)
    out = LinkGenes(old.owners, numbers + 2, new, targets[rows], ~on, on, old.weights)
    return genomes.with_tables(moved, units).with_new_links(into, out)


def add_link(
    genomes: Genomes, breeding: Breeding, *, rate: float, delayed: float, spread: float
) -> Genomes:
    """Return the genomes, some of which have a new link between two units that no gene joined.

    A genome stays as it is if 20 random tries find no such pair.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome gains a link.
        delayed: The probability that the link is delayed, if the run is recurrent. Half of the
            tries at a delayed link lead from a unit to itself.
        spread: The new weight is uniform between minus and plus this value.
    """
    rng, inputs = breeding.rng, genomes.n_inputs
    owners = breeding.chosen(genomes, rate).nonzero()[0][:, None]
    is_late = rng.random(owners.shape) < delayed * breeding.recurrent
    first_output, tries = inputs + genomes.n_hidden[owners], (len(owners), _TRIES)
    units = first_output + genomes.n_outputs
    targets = rng.integers(inputs, units, tries)
    lowest = np.where(is_late | (not breeding.biases), 0, -1)
    sources = rng.integers(lowest, np.where(is_late, units, first_output), tries)
    sources = np.where(is_late & (rng.random(tries) < _LOOPS), targets, sources)
    names = genomes.first_units, genomes.units.innovations, inputs
    tried = owners.ravel(), sources, targets, is_late.ravel()
    found = _first_new(tried, genomes.links, genomes.first_links, names)
    owners, sources, targets, late = found.T[:4]
    numbers = breeding.innovations(map(tuple, found[:, 3:].tolist()))
    weights, enabled = rng.uniform(-spread, spread, len(found)), np.ones(len(found), dtype=bool)
    new = LinkGenes(owners, numbers, sources, targets, late > 0, enabled, weights)
    return genomes.with_new_links(new)


@compiled
def _first_new(tried: Any, links: LinkGenes, first_links: Indices, names: Any) -> Indices:
    """Find each owner's first try at a link that makes no cycle, and that the genome lacks.

    `tried` holds the owners, their tries' sources and targets, (owners, tries), and whether each
    owner's link is delayed. A row of the result has the owner, the source, the target, the delay,
    and the identities of its two ends.
    """
    owners, sources, targets, is_late = tried
    found, count = np.empty((len(owners), 6), np.intp), 0
    for k, genome in enumerate(owners):
        for source, target in zip(sources[k], targets[k]):  # noqa: B905 (Numba lacks strict)
            fits = is_late[k] or source < target
            for row in range(first_links[genome], first_links[genome + 1]):
                old = links.sources[row], links.targets[row], links.delayed[row]
                fits = fits and old != (source, target, is_late[k])
            if fits:
                ends = _identity(genome, source, names), _identity(genome, target, names)
                # Numba takes seconds to compile the assignment of a whole row.
                for column, value in enumerate((genome, source, target, int(is_late[k]), *ends)):
                    found[count, column] = value
                count += 1
                break
    return found[:count]


@compiled
def _identity(genome: int, unit: int, names: tuple[Indices, Indices, int]) -> int:
    """Return a number for one of a genome's units that means the same unit in every genome."""
    first_units, innovations, n_inputs = names
    first, hidden = first_units[genome], first_units[genome + 1] - first_units[genome]
    if 0 <= unit - n_inputs < hidden:
        return int(innovations[first + unit - n_inputs])
    return int(-2 - (unit if unit < n_inputs else unit - hidden))


def toggle_link(genomes: Genomes, breeding: Breeding, *, rate: float, enabling: float) -> Genomes:
    """Return the genomes, some of which have a link switched on or off.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that one link of a genome is switched to its other state.
        enabling: The probability that one disabled link of a genome is then switched on.
    """
    if not (rate or enabling):
        return genomes
    owners, enabled = genomes.links.owners, genomes.links.enabled.copy()
    enabled[breeding.one_each(owners, breeding.chosen(genomes, rate)[owners])] ^= True
    enabled[breeding.one_each(owners, breeding.chosen(genomes, enabling)[owners] & ~enabled)] = True
    return genomes.with_links(enabled=enabled)


def mutate_activation(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Return the genomes, in some of which one hidden unit has another of the run's activations.

    The paper has no such step.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome is mutated.
    """
    units, count = genomes.units, breeding.n_activations
    if count < 2:
        return genomes
    rows = breeding.one_each(units.owners, breeding.chosen(genomes, rate)[units.owners])
    activations = units.activations.copy()
    activations[rows] = (activations[rows] + breeding.rng.integers(1, count, len(rows))) % count
    return genomes.with_tables(genomes.links, units._replace(activations=activations))


def delete_link(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Return the genomes, some of which have lost one link and any units that this cuts off.

    The paper has no such step.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome loses a link.
    """
    if not rate:
        return genomes
    links, chosen = genomes.links, breeding.chosen(genomes, rate)
    gone = np.zeros(len(links.owners), dtype=bool)
    gone[breeding.one_each(links.owners, chosen[links.owners] & (links.sources >= 0))] = True
    return _without_loose_units(genomes, gone, chosen)


def delete_unit(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Return the genomes, some of which have lost one hidden unit and any that this cuts off.

    The paper has no such step.

    Args:
        genomes: The children.
        breeding: The generation's `Breeding`.
        rate: The probability that a genome loses a unit.
    """
    if not rate:
        return genomes
    owners, chosen = genomes.units.owners, breeding.chosen(genomes, rate)
    if not len(rows := breeding.one_each(owners, chosen[owners])):
        return genomes
    gone = np.zeros(len(owners) + 1, dtype=bool)  # The last value is for units that are not hidden.
    gone[rows] = True
    return _without_loose_units(genomes, gone[genomes.hidden_ends[1]], chosen)


def _without_loose_units(genomes: Genomes, gone: Mask, chosen: Mask) -> Genomes:
    """Remove the `gone` links, and from the chosen genomes the units that no path passes."""
    is_passed = genomes.fed_by_inputs(~gone) & genomes.feeding_outputs(~gone)
    return genomes.without(gone, chosen[genomes.units.owners] & ~is_passed)

"""NEAT's mutations (section 3.1 of the paper). `rate` is the chance that a genome gets one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo import Indices, Mask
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
    """Move each weight by up to a step; or, with the chance `redraw`, draw it anew within `step`.

    Each genome draws a scale for the step and that chance, from `finest` to 1, evenly in its
    logarithm. A weight stays within `limit`, or within its own size if that is more; but one
    into an identity or softmax output is free.
    """
    rng, owners, weights = breeding.rng, genomes.links.owners, genomes.links.weights
    scales = (finest ** rng.random(len(genomes)) * breeding.chosen(genomes, rate))[owners]
    draws, is_new = rng.uniform(-step, step, len(owners)), rng.random(len(owners)) < redraw * scales
    moved, bounds = np.where(is_new, draws, weights + scales * draws), np.abs(weights).clip(limit)
    if breeding.free_outputs:
        bounds[genomes.into_outputs] = np.inf
    return genomes.with_links(weights=np.minimum(np.maximum(moved, -bounds), bounds))


def add_unit(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Disable a link, and lead it through a new unit: with weight 1 in, and the old weight out.

    Of a delayed link, the way in is delayed.
    """
    links, rng = genomes.links, breeding.rng
    can_split = links.enabled & (links.sources >= 0)
    rows = breeding.one_each(links.owners, can_split & breeding.chosen(genomes, rate)[links.owners])
    if not len(rows):
        return genomes
    old, inputs = taken(links, rows), genomes.n_inputs
    numbers = breeding.innovations((("split", x) for x in old.innovations.tolist()), count=3)
    # It goes anywhere between the link's ends, and the units from there on move up.
    earliest = np.where(old.delayed, inputs, np.maximum(old.sources + 1, inputs))
    latest = np.minimum(old.targets, inputs + genomes.n_hidden[old.owners])
    new = rng.integers(earliest, latest + 1)
    places = np.full(len(genomes), np.iinfo(np.intp).max)
    places[old.owners] = new
    enabled, moving = links.enabled.copy(), places[links.owners]
    enabled[rows] = False
    sources, targets = (ends + (ends >= moving) for ends in (links.sources, links.targets))

    born = UnitGenes(old.owners, numbers, rng.integers(breeding.n_activations, size=len(rows)))
    at = genomes.first_units[old.owners] + new - inputs
    order = np.concatenate([np.arange(len(genomes.units.owners)), at - 0.5]).argsort(kind="stable")
    grown = replace(genomes, units=taken(stacked([genomes.units, born]), order))
    ones, never = np.ones(len(rows)), np.zeros(len(rows), dtype=bool)
    into = old._replace(innovations=numbers + 1, sources=sources[rows], targets=new, weights=ones)
    out = old._replace(innovations=numbers + 2, sources=new, targets=targets[rows], delayed=never)
    grown = grown.with_links(sources=sources, targets=targets, enabled=enabled)
    return grown.with_new_links(stacked([into, out]))


def add_link(
    genomes: Genomes, breeding: Breeding, *, rate: float, delayed: float, spread: float
) -> Genomes:
    """Join two units that no gene joins, with a weight within `spread`, if 20 tries find any.

    Where the run is recurrent, the link is delayed with the chance `delayed`. Half of
    those lead from a unit to itself.
    """
    rng, inputs = breeding.rng, genomes.n_inputs
    owners = np.flatnonzero(breeding.chosen(genomes, rate))[:, None]
    if not len(owners):
        return genomes
    is_late = rng.random(owners.shape) < delayed * breeding.recurrent
    first_output, tries = inputs + genomes.n_hidden[owners], (len(owners), _TRIES)
    units = first_output + genomes.n_outputs
    targets = rng.integers(inputs, units, tries)
    lowest = np.where(is_late | (not breeding.biases), 0, -1)
    sources = rng.integers(lowest, np.where(is_late, units, first_output), tries)
    sources = np.where(is_late & (rng.random(tries) < _LOOPS), targets, sources)
    fits = (is_late | (sources < targets)) & ~_has(genomes, owners, sources, targets, is_late)

    found = np.flatnonzero(fits.any(axis=1))
    first = found, fits[found].argmax(axis=1)
    owners, is_late = owners[found, 0], is_late[found, 0]
    sources, targets = sources[first], targets[first]
    ends = (_identities(genomes, owners, x) for x in (sources, targets))
    numbers = breeding.innovations(zip(*ends, is_late.tolist(), strict=True))
    weights, enabled = rng.uniform(-spread, spread, len(found)), np.ones(len(found), dtype=bool)
    new = LinkGenes(owners, numbers, sources, targets, is_late, enabled, weights)
    return genomes.with_new_links(new)


def _has(
    genomes: Genomes, owners: Indices, sources: Indices, targets: Indices, delayed: Mask
) -> Mask:
    """Whether those genomes have such links."""
    span, links = 1 + genomes.n_inputs + genomes.n_hidden.max() + genomes.n_outputs, genomes.links

    def keys(owners: Indices, sources: Indices, targets: Indices, delayed: Mask) -> Indices:
        return np.asarray(((owners * span + targets) * span + sources + 1) * 2 + delayed)

    present = np.append(keys(links.owners, links.sources, links.targets, links.delayed), -1)
    present.sort()
    asked = keys(owners, sources, targets, delayed)
    return np.asarray(present[present.searchsorted(asked, side="right") - 1] == asked)


def _identities(genomes: Genomes, owners: Indices, units: Indices) -> list[int]:
    """Numbers for those genomes' units that mean the same unit in every genome."""
    places, hidden = units - genomes.n_inputs, genomes.n_hidden[owners]
    is_hidden = (places >= 0) & (places < hidden)
    identities = -2 - np.where(places < 0, units, units - hidden)
    rows = (genomes.first_units[owners] + places)[is_hidden]
    identities[is_hidden] = genomes.units.innovations[rows]
    return list(identities.tolist())


def toggle_link(genomes: Genomes, breeding: Breeding, *, rate: float, enabling: float) -> Genomes:
    """Switch one link on or off; and, with the chance `enabling`, enable one that is off."""
    if not (rate or enabling):
        return genomes
    owners, enabled = genomes.links.owners, genomes.links.enabled.copy()
    enabled[breeding.one_each(owners, breeding.chosen(genomes, rate)[owners])] ^= True
    enabled[breeding.one_each(owners, breeding.chosen(genomes, enabling)[owners] & ~enabled)] = True
    return genomes.with_links(enabled=enabled)


def mutate_activation(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Give one hidden unit another of the run's activations. It is not in the paper."""
    units, count = genomes.units, breeding.n_activations
    if count < 2:
        return genomes
    rows = breeding.one_each(units.owners, breeding.chosen(genomes, rate)[units.owners])
    activations = units.activations.copy()
    activations[rows] = (activations[rows] + breeding.rng.integers(1, count, len(rows))) % count
    return replace(genomes, units=units._replace(activations=activations))


def delete_link(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Remove one link's gene, and the units that this cuts off. It is not in the paper."""
    if not rate:
        return genomes
    links, chosen = genomes.links, breeding.chosen(genomes, rate)
    gone = np.zeros(len(links.owners), dtype=bool)
    gone[breeding.one_each(links.owners, chosen[links.owners] & (links.sources >= 0))] = True
    return _without_loose_units(genomes, gone, chosen)


def delete_unit(genomes: Genomes, breeding: Breeding, *, rate: float) -> Genomes:
    """Remove one hidden unit, and the units that this cuts off. It is not in the paper."""
    if not rate:
        return genomes
    owners, chosen = genomes.units.owners, breeding.chosen(genomes, rate)
    if not chosen[owners].any():
        return genomes
    gone = np.zeros(len(owners), dtype=bool)
    gone[breeding.one_each(owners, chosen[owners])] = True
    left = genomes.without(np.zeros(len(genomes.links.owners), dtype=bool), gone)
    return _without_loose_units(left, np.zeros(len(left.links.owners), dtype=bool), chosen)


def _without_loose_units(genomes: Genomes, gone: Mask, chosen: Mask) -> Genomes:
    """Without those links; and, in the chosen genomes, without the units that no path passes."""
    is_passed = genomes.fed_by_inputs(~gone) & genomes.feeding_outputs(~gone)
    return genomes.without(gone, chosen[genomes.units.owners] & ~is_passed)

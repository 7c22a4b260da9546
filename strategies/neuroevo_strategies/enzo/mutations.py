"""ENZO's variation operators. Each takes a network and the `Search`, and returns a network."""

import numpy as np
from numpy.random import Generator

from neuroevo import Indices, Network
from neuroevo_strategies.topology.search import Search
from neuroevo_strategies.topology.surgery import (
    absent_links,
    genes_of,
    hidden_units,
    with_links,
    with_unit,
)

__all__ = ["implant", "mutate_inputs", "mutate_links", "mutate_units", "scale_weights"]

_NEW_WEIGHT = 0.5


def ranked(count: int, rng: Generator, exponent: float) -> int:
    """Draw a rank below `count`. The higher the exponent, the likelier the first ranks are."""
    return int(count * rng.random() ** exponent)


def mutate_links(
    network: Network, search: Search, *, delete: float, add: float, sigma: float | None
) -> Network:
    """Return a child that has lost some weak links, and gained some random ones.

    Args:
        network: The child.
        search: The search's context, whose `reference` says which links may be added.
        delete: A link of weight w is deleted with this probability times exp(-w^2 / sigma^2).
        add: The probability that each absent link between live units is added.
        sigma: The width in the formula of `delete`. None takes the median absolute weight.
    """
    rng, links = search.rng, network.links
    sizes = np.abs(network.weights[links])
    width = sigma or (np.median(sizes) if len(links) else 0) or 1.0
    lost = links[rng.random(len(links)) < delete * np.exp(-((sizes / width) ** 2))]
    absent = np.flatnonzero(absent_links(network, search.reference, network.live_units))
    gained = absent[rng.random(len(absent)) < add]
    weights = rng.uniform(-_NEW_WEIGHT, _NEW_WEIGHT, len(gained))
    return with_links(network, gained, weights).without(lost)


def mutate_units(network: Network, search: Search, *, rate: float, delete: float) -> Network:
    """Return a child that may have lost or gained one hidden unit.

    Units with few links are the likeliest to be deleted. A bypass then links the lost unit's
    sources to its readers, with random weights, where the reference network allows it.

    Args:
        network: The child.
        search: The search's context, whose `reference` says which links may be added.
        rate: The probability that the child is changed.
        delete: The share of the changes that are deletions. The others bring a dead unit back.
    """
    rng, hidden = search.rng, hidden_units(network)
    if rng.random() >= rate:
        return network
    live = network.live_units[hidden]
    if rng.random() >= delete:
        return _revive_one(network, search, hidden[~live])
    if not live.any():
        return network
    sources, targets = network.sources[network.links], network.targets[network.links]
    degree = np.bincount(np.r_[sources, targets])[hidden[live]]
    unit = hidden[live][degree.argsort(kind="stable")[ranked(len(degree), rng, 3)]]
    around = np.isin(network.sources, sources[targets == unit])
    around &= np.isin(network.targets, targets[sources == unit])
    bypass = np.flatnonzero(around & search.reference.mask & ~network.mask)
    network = with_links(network, bypass, rng.uniform(-_NEW_WEIGHT, _NEW_WEIGHT, len(bypass)))
    return network.without(np.flatnonzero(genes_of(network, unit)))


def mutate_inputs(network: Network, search: Search, *, rate: float, delete: float) -> Network:
    """Return a child that may have lost or gained one input. The last input is never lost.

    Args:
        network: The child.
        search: The search's context, whose `reference` says which links may be added.
        rate: The probability that the child is changed.
        delete: The share of the changes that cut an input off. The others connect an unused input.
    """
    rng, live = search.rng, network.live_units[: network.sizes[0]]
    if rng.random() >= rate:
        return network
    if rng.random() >= delete:
        return _revive_one(network, search, np.flatnonzero(~live))
    if live.sum() < 2:
        return network
    return network.without(np.flatnonzero(network.sources == rng.choice(np.flatnonzero(live))))


def _revive_one(network: Network, search: Search, dead: Indices) -> Network:
    if not len(dead):
        return network
    return with_unit(network, search.rng.choice(dead), search.reference, search.rng, _NEW_WEIGHT)


def scale_weights(network: Network, search: Search, *, factor: float) -> Network:
    """Return a child whose inherited weights are scaled, so that saturated units can learn again.

    Args:
        network: The child.
        search: The search's context, which this operator does not use.
        factor: The factor on all weights and biases, usually below 1.
    """
    return network.replace(weights=factor * network.weights)


def implant(network: Network, donor: Network, search: Search) -> Network:
    """Return a child with one more unit in its first hidden layer, copied from a donor.

    The unit keeps the donor's incoming weights, and gets random outgoing ones. If the donor has no
    such unit that the child lacks, the child stays as it is.

    Args:
        network: The child.
        donor: The other parent, which has the same layers.
        search: The search's context, whose `reference` says which links may be added.
    """
    if len(network.layers) < 2:
        return network
    units = np.r_[network.layers[0].units]
    lacking = units[donor.live_units[units] & ~network.live_units[units]]
    if not len(lacking):
        return network
    unit = search.rng.choice(lacking)
    incoming = network.targets == unit
    network = with_unit(network, unit, search.reference, search.rng, _NEW_WEIGHT)
    copied = np.flatnonzero(incoming & donor.mask)
    return with_links(network.without(np.flatnonzero(incoming)), copied, donor.weights[copied])

"""Editing a network's links and units. Units are numbered through the network, inputs first."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import Indices, Mask, Network

__all__ = ["cleaned", "with_links", "with_unit"]


def hidden_units(network: Network) -> Indices:
    """Return the numbers of all hidden units, live or not."""
    return np.arange(network.sizes[0], network.layers[-1].units.start)


def genes_of(network: Network, unit: int) -> Mask:
    """Mark the genes of a unit's bias and of its links in and out, live or not."""
    touching: Mask = (network.sources == unit) | (network.targets == unit)
    return touching


def with_links(network: Network, genes: Indices, weights: ArrayLike) -> Network:
    """Return a copy of a network in which some genes are live and have new weights.

    Args:
        network: The network to copy.
        genes: The indices of the links' or biases' genes.
        weights: A weight for each of those genes, or one weight for all of them.
    """
    mask, values = network.mask.copy(), network.weights.copy()
    mask[genes], values[genes] = True, weights
    return network.replace(mask=mask, weights=values)


def absent_links(network: Network, reference: Network, live: Mask) -> Mask:
    """Mark the genes that the reference has and the network lacks, among the `live` units."""
    between = live[network.targets] & ((network.sources < 0) | live[network.sources])
    absent: Mask = between & reference.mask & ~network.mask
    return absent


def with_unit(
    network: Network, unit: int, reference: Network, rng: Generator, spread: float
) -> Network:
    """Return a copy of a network in which a dead input or hidden unit is live again.

    The unit gets back its bias and its links to and from live units, as far as `reference` has
    them.

    Args:
        network: The network to copy.
        unit: The unit's number. Units are numbered through the network, inputs first.
        reference: The network whose mask says which links are allowed, such as `search.reference`.
        rng: The random generator for the new weights.
        spread: The new weights are uniform between minus and plus this value.
    """
    live = network.live_units
    live[unit] = True
    genes = np.flatnonzero(absent_links(network, reference, live) & genes_of(network, unit))
    return with_links(network, genes, rng.uniform(-spread, spread, len(genes)))


def cleaned(network: Network) -> Network:
    """Return a network that computes the same outputs, without the dead hidden units.

    A unit that no other unit reads is removed, with its incoming links. A unit that reads nothing
    is a constant, which is added to its readers' biases, unless those are masked. In a network with
    `bits` a constant unit stays, since its readers would round their other weights differently
    without it.

    Args:
        network: The network to clean. Its sizes stay the same, and the removed links are masked.

    >>> dead_end = Network([1, 1, 1], shortcuts=True, weights=[1, 1, 2, 0, 3], mask=[1, 1, 1, 0, 1])
    >>> cleaned(dead_end).mask.astype(int)
    array([0, 0, 1, 0, 1])
    """
    sources, targets = network.sources, network.targets
    bias_of = np.zeros(sum(network.sizes), dtype=np.intp)
    bias_of[targets[sources < 0]] = np.flatnonzero(sources < 0)
    while True:
        unread = np.flatnonzero(network.mask & ~network.live_units[targets])
        links = network.links
        fed = np.arange(len(bias_of)) < network.sizes[0]
        fed[targets[links]] = True
        constant = links[~fed[sources[links]] & network.mask[bias_of[targets[links]]]]
        if len(unread):
            network = network.without(unread)
        elif len(constant) and not network.bits:
            values = network.unit_values(np.zeros((1, network.sizes[0])))[0]
            weights = network.weights.copy()
            shifts = weights[constant] * values[sources[constant]]
            np.add.at(weights, bias_of[targets[constant]], shifts)
            network = network.replace(weights=weights).without(constant)
        else:
            return network


def with_new_unit(network: Network, layer: int, *, own_layer: bool) -> tuple[Network, int]:
    """Return a shortcut network with one more unit and the same outputs, and that unit's number.

    The unit joins `network.sizes[layer]`, or forms a layer of its own before that one. All its
    links are live, with weight 0.
    """
    sizes = list(network.sizes)
    unit = sum(sizes[:layer])
    sizes[layer : layer + 1] = [1, sizes[layer]] if own_layer else [sizes[layer] + 1]
    larger = network.replace(sizes=sizes, shortcuts=True, weights=None, mask=None)
    old = ~genes_of(larger, unit)
    weights, mask = np.zeros(larger.n_genes), ~old
    weights[old], mask[old] = network.weights, network.mask
    return larger.replace(weights=weights, mask=mask), unit

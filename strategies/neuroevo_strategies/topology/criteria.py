"""Pruning criteria. Each ranks the deletions that a trained network allows, cheapest first.

In the formulas, w is the vector of weights, and H is the curvature matrix of the training error.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from neuroevo import Floats, Indices, Network
from neuroevo_strategies.topology.search import Search

__all__ = ["Criterion", "Deletion", "magnitude", "obd", "obs", "unit_obs"]


@dataclass(frozen=True)
class Deletion:
    """Links that a criterion proposes to delete together.

    Attributes:
        links: The indices of the links' genes.
        saliency: The expected rise of the training objective. For `magnitude`, it is the weight's
            absolute value.
        apply: A function without arguments that returns the network without those links.
    """

    links: Indices
    saliency: float
    apply: Callable[[], Network]


#: A function `criterion(network, search)` that lists the deletions to try, the cheapest first.
Criterion: TypeAlias = Callable[[Network, Search], Sequence[Deletion]]


def magnitude(network: Network, search: Search) -> list[Deletion]:
    """Return a `Deletion` for each link, from the smallest absolute weight to the largest.

    Args:
        network: The trained network.
        search: The search's context, which this criterion does not use.
    """
    return _plain_deletions(network, np.abs(network.weights))


def obd(network: Network, search: Search) -> list[Deletion]:
    """Return a `Deletion` for each link, cheapest first, by Optimal Brain Damage.

    The method is by Le Cun, Denker and Solla. The saliency of link q is H_qq w_q^2 / 2, so only the
    diagonal of H is needed.

    Args:
        network: The trained network.
        search: The search's context, which gives the curvature and the weight decay.
    """
    curvature = np.zeros(network.n_genes)
    derivatives = search.run.derivatives(network)
    _, diagonal = derivatives.curvature(network.weights[network.mask], diagonal=True)
    curvature[network.mask] = diagonal + search.decay
    return _plain_deletions(network, curvature * network.weights**2 / 2)


def obs(network: Network, search: Search) -> list[Deletion]:
    """Return a `Deletion` for each link, cheapest first, by Optimal Brain Surgeon (OBS).

    The method is by Hassibi and Stork. The saliency of link q is w_q^2 / (2 C_qq), where C is the
    inverse of H. A deletion also moves the other weights and the biases to make up for the link.

    Args:
        network: The trained network.
        search: The search's context, which gives the curvature and the weight decay.
    """
    inverse, links = _inverse_curvature(network, search), network.links
    places = np.searchsorted(np.flatnonzero(network.mask), links)
    saliencies = network.weights[links] ** 2 / (2 * inverse.diagonal()[places])
    return _ranked(links[:, None], saliencies, functools.partial(_surgery, network, inverse))


def unit_obs(network: Network, search: Search) -> list[Deletion]:
    """Return a `Deletion` for each input and hidden unit, cheapest first, by unit-OBS.

    The method, by Stahlberger and Riedmiller, applies OBS to all the links Q that leave one unit.
    The saliency is w_Q' (C_QQ)^-1 w_Q / 2, where C is the inverse of H.

    Args:
        network: The trained network.
        search: The search's context, which gives the curvature and the weight decay.
    """
    inverse, links = _inverse_curvature(network, search), network.links
    sources = network.sources[links]
    groups = [links[sources == unit] for unit in np.unique(sources)]
    saliencies = [network.weights[q] @ _multipliers(network, inverse, q)[1] / 2 for q in groups]
    return _ranked(groups, np.array(saliencies), functools.partial(_surgery, network, inverse))


def _inverse_curvature(network: Network, search: Search) -> Floats:
    """Return the inverse curvature C of the live genes. Biases are included, to compensate."""
    _, matrix = search.run.derivatives(network).curvature(network.weights[network.mask])
    # The slight excess keeps the matrix regular in spite of float32 rounding, and without decay.
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-7) + max(search.decay, 1e-8))
    return np.asarray(np.linalg.inv(matrix))


def _multipliers(network: Network, inverse: Floats, links: Indices) -> tuple[Indices, Floats]:
    """Return the links' places among the live genes, and (C_QQ)^-1 w_Q."""
    places = np.searchsorted(np.flatnonzero(network.mask), links)
    return places, np.linalg.solve(inverse[places[:, None], places], network.weights[links])


def _surgery(network: Network, inverse: Floats, links: Indices) -> Network:
    """Delete the links, and move the other live genes to make up for them."""
    places, multipliers = _multipliers(network, inverse, links)
    block = np.flatnonzero(network.mask)
    moved = network.weights[block] - inverse[:, places] @ multipliers
    return network.with_genes(block, moved).without(links)


def _plain_deletions(network: Network, saliencies: Floats) -> list[Deletion]:
    return _ranked(network.links[:, None], saliencies[network.links], network.without)


def _ranked(
    groups: Sequence[Indices] | Indices, saliencies: Floats, delete: Callable[[Indices], Network]
) -> list[Deletion]:
    return [
        Deletion(groups[k], float(saliencies[k]), functools.partial(delete, groups[k]))
        for k in saliencies.argsort(kind="stable")
    ]

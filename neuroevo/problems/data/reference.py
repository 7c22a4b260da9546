"""A population's losses in plain float64 NumPy.

Every reported loss comes from here, and the kernels are tested against it. It also serves a
user's own activations and losses, and any candidate that the kernels cannot score.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.network import Network, propagate
from neuroevo.problems.data.table import ScoringTable
from neuroevo.problems.scores import LossFunction


def plain_scorer(
    table: ScoringTable, network: Any, block: Indices, sums_of: Callable[[Any], Floats]
) -> LossFunction:
    """Score candidates one by one. `sums_of` gives the sums of a candidate's output units."""

    def score(genes: Floats) -> Floats:
        losses = np.full(len(genes), np.inf)
        with np.errstate(all="ignore"):
            for index in np.flatnonzero(np.isfinite(genes).all(axis=1)):
                sums = sums_of(network.with_genes(block, genes[index]))
                if np.isfinite(sums).all():
                    losses[index] = table.loss_of(sums)
        return losses

    return score


def plain_layered_scorer(table: ScoringTable, network: Network, block: Indices) -> LossFunction:
    """Score candidates one by one, and compute the layers before the block only once."""
    first = network.first_layer_of(block)
    values = np.empty((len(table.inputs), sum(network.sizes[:-1])))
    values[:, : network.sizes[0]] = table.inputs
    if first:
        with np.errstate(all="ignore"):
            propagate(network, values)
    if not np.isfinite(np.delete(network.weights, block)).all():
        return lambda genes: np.full(len(genes), np.inf)
    return plain_scorer(table, network, block, lambda other: propagate(other, values, first))

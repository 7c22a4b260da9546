"""Losses, gradients and curvature in plain float64 NumPy.

Every reported loss comes from here, and the kernels are tested against it. It also serves a
user's own activations and losses, and any candidate that the kernels cannot score.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.differentiator import DIAGONAL, GRADIENT, blank
from neuroevo.networks.activations import ACTIVATIONS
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


def plain_derivatives(
    table: ScoringTable, network: Network, genes: Floats, order: int
) -> tuple[float, Floats, Floats]:
    """Do the work of a `Differentiator`. Where the loss is infinite, the derivatives are zero."""
    block = np.flatnonzero(network.mask)
    loss = float(plain_layered_scorer(table, network, block)(genes[None])[0])
    gradient, curvature = blank(len(genes), order)
    if loss == np.inf or order < GRADIENT:
        return loss, gradient, curvature
    network = network.with_genes(block, genes)
    values = network.unit_values(table.inputs)
    outputs = values[:, network.layers[-1].units]
    width, squared = outputs.shape[1], table.loss == "mse"
    factor = table.shares[:, None] * (2 / width if squared else 1)
    pull = factor * (outputs - table.targets)
    by_sums = _through(network.output, outputs, pull) if squared else pull
    gradient = _by_gene(network, block, values, by_sums).sum(axis=0)
    if not squared:
        spread = outputs if network.output == "softmax" else outputs * (1 - outputs)
        factor = factor / np.maximum(spread, 1e-300)
    for one_output in np.eye(width) if order >= DIAGONAL else ():
        by_sums = _through(network.output, outputs, np.sqrt(factor) * one_output)
        jacobian = _by_gene(network, block, values, by_sums)
        curvature += (jacobian**2).sum(axis=0) if order == DIAGONAL else jacobian.T @ jacobian
    return loss, gradient, curvature


def _by_gene(network: Network, block: Indices, values: Floats, by_sums: Floats) -> Floats:
    """Backpropagate derivatives by the outputs' sums to the genes of `block`, (rows, block)."""
    deltas = np.zeros_like(values)
    deltas[:, network.layers[-1].units] = by_sums
    for layer, matrix in zip(network.layers[::-1], network.matrices()[::-1], strict=True):
        units = layer.units
        if layer is not network.layers[-1]:
            deltas[:, units] = _through(network.activation, values[:, units], deltas[:, units])
        deltas[:, layer.sources] += deltas[:, units] @ matrix[:, :-1]
    read = np.column_stack([values, np.ones(len(values))])[:, network.sources[block]]
    return np.asarray(deltas[:, network.targets[block]] * read)


def _through(activation: object, values: Floats, by_values: Floats) -> Floats:
    """Turn derivatives by some units' values into derivatives by their sums."""
    if activation == "softmax":
        return np.asarray(values * (by_values - (by_values * values).sum(axis=1, keepdims=True)))
    slope = ACTIVATIONS[str(activation)].slope
    assert slope
    return np.asarray(by_values * slope(values))

"""Gradients and curvature in plain float64 NumPy. The kernels are tested against this."""

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.kernels.differentiator import DIAGONAL, GRADIENT, blank
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.networks.network import Network
from neuroevo.problems.data.reference import plain_layered_scorer
from neuroevo.problems.data.table import ScoringTable


class ReferenceDifferentiator:
    """A `Differentiator`. Where the loss is infinite, the derivatives are zero."""

    def __init__(self, table: ScoringTable, network: Network) -> None:
        self._table, self._network, self._block = table, network, np.flatnonzero(network.mask)
        self._score = plain_layered_scorer(table, network, self._block)

    def __call__(self, genes: Floats, order: int) -> tuple[float, Floats, Floats]:
        loss = float(self._score(genes[None])[0])
        gradient, curvature = blank(len(genes), order)
        if loss == np.inf or order < GRADIENT:
            return loss, gradient, curvature
        network = self._network.with_genes(self._block, genes)
        values = network.unit_values(self._table.inputs)
        outputs = values[:, network.layers[-1].units]
        width, squared = outputs.shape[1], self._table.loss == "mse"
        factor = self._table.shares[:, None] * (2 / width if squared else 1)
        pull = factor * (outputs - self._table.targets)
        by_sums = _through(network.output, outputs, pull) if squared else pull
        gradient = self._by_gene(network, values, by_sums).sum(axis=0)
        if not squared:
            spread = outputs if network.output == "softmax" else outputs * (1 - outputs)
            factor = factor / np.maximum(spread, 1e-300)
        for one_output in np.eye(width) if order >= DIAGONAL else ():
            by_sums = _through(network.output, outputs, np.sqrt(factor) * one_output)
            jacobian = self._by_gene(network, values, by_sums)
            curvature += (jacobian**2).sum(axis=0) if order == DIAGONAL else jacobian.T @ jacobian
        return loss, gradient, curvature

    def _by_gene(self, network: Network, values: Floats, by_sums: Floats) -> Floats:
        """Backpropagate derivatives by the outputs' sums to the genes, (rows, live genes)."""
        deltas = np.zeros_like(values)
        deltas[:, network.layers[-1].units] = by_sums
        for layer, matrix in zip(network.layers[::-1], network.matrices()[::-1], strict=True):
            units = layer.units
            if layer is not network.layers[-1]:
                deltas[:, units] = _through(network.activation, values[:, units], deltas[:, units])
            deltas[:, layer.sources] += deltas[:, units] @ matrix[:, :-1]
        read = np.column_stack([values, np.ones(len(values))])[:, network.sources[self._block]]
        by_gene: Floats = deltas[:, network.targets[self._block]] * read
        return by_gene


def _through(activation: object, values: Floats, by_values: Floats) -> Floats:
    """Turn derivatives by some units' values into derivatives by their sums."""
    if activation == "softmax":
        return np.asarray(values * (by_values - (by_values * values).sum(axis=1, keepdims=True)))
    slope = ACTIVATIONS[str(activation)].slope
    assert slope
    return np.asarray(by_values * slope(values))

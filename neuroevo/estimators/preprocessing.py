"""Preparing an estimator's rows, and undoing their scaling in the trained network."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

from neuroevo.base.types import Floats
from neuroevo.networks.fixed_point import on_binary_grid
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network


class Scales(NamedTuple):
    """Each column's mean and scale. A standardised column is (raw - mean) / scale."""

    mean: Floats
    scale: Floats

    @property
    def inverse(self) -> "Scales":
        return Scales(-self.mean / self.scale, 1 / self.scale)


def standardized(
    table: Floats, weights: Floats, are_inputs: bool, is_whole: bool = False
) -> tuple[Floats, Scales]:
    """Return the standardised (rows, columns) and their scales. Each row counts by its weight."""
    with np.errstate(invalid="ignore"):
        scaler = StandardScaler().fit(table, sample_weight=weights)
    # A constant input is measured by its own size. With a scale of 1, its product with a weight
    # would swamp the unit's bias in the network for raw values.
    constant = are_inputs & (np.ptp(table, axis=0) == 0)
    mean = np.where(constant, table[0], scaler.mean_)
    scale = np.where(constant, np.maximum(np.abs(mean), 1), scaler.scale_)
    if is_whole:
        mean, scale = on_binary_grid(mean, scale)
    return (table - mean) / scale, Scales(mean, scale)


def merged(X: Floats, y: NDArray[Any], weights: Floats) -> tuple[Floats, NDArray[Any], Floats]:
    """Sort the rows and merge equal ones, so that a weight of 2 is exactly a repeated row."""
    table = np.column_stack([y, X])[weights > 0] + 0.0
    rows, places = np.unique(table, axis=0, return_inverse=True)
    targets = rows[:, : -X.shape[1]].reshape(-1, *y.shape[1:]).astype(y.dtype)
    summed = np.bincount(places.ravel(), weights[weights > 0]).astype(float)
    return rows[:, -X.shape[1] :], targets, summed


def unscaled(network: Network | Graph, inputs: Scales, outputs: Scales | None) -> Network | Graph:
    """Fold the scales of a network's two ends into its weights, so that it works on raw values.

    A unit gains a bias if it needs one. A network trained on a table has no delayed links.
    """
    sources, targets, weights = network.sources, network.targets, network.weights.copy()
    biases, is_bias = np.zeros(len(network.live_units)), sources < 0
    biases[targets[is_bias]] = weights[is_bias]
    reading = ~is_bias & (sources < network.n_inputs)
    weights[reading] /= inputs.scale[sources[reading]]
    np.subtract.at(biases, targets[reading], weights[reading] * inputs.mean[sources[reading]])
    if outputs is not None:
        first_output = len(biases) - network.n_outputs
        last = targets >= first_output
        weights[last] *= outputs.scale[targets[last] - first_output]
        biases[first_output:] = biases[first_output:] * outputs.scale + outputs.mean
    if isinstance(network, Network):
        weights[is_bias] = biases[targets[is_bias]]
        return network.replace(weights=weights, mask=network.mask | (weights != 0))
    biased = np.flatnonzero(biases)
    return network.replace(
        sources=np.append(sources[~is_bias], np.full(len(biased), -1)),
        targets=np.append(targets[~is_bias], biased),
        weights=np.append(weights[~is_bias], biases[biased]),
        delayed=None,
    )

"""Preparing an estimator's rows, and undoing their scaling in the trained network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo._network.network import Network
from neuroevo._types import Floats


def merged(X: Floats, y: NDArray[Any], weights: Floats) -> tuple[Floats, NDArray[Any], Floats]:
    """Distinct rows, sorted, with summed weights. So a weight of 2 is exactly a repeated row."""
    table = np.column_stack([y, X])[weights > 0] + 0.0
    rows, places = np.unique(table, axis=0, return_inverse=True)
    targets = rows[:, : -X.shape[1]].reshape(-1, *y.shape[1:]).astype(y.dtype)
    summed = np.bincount(places.ravel(), weights[weights > 0]).astype(float)
    return rows[:, -X.shape[1] :], targets, summed


def unscaled(network: Network, inputs: Any, outputs: Any | None) -> Network:
    """The same function on raw values, given the fitted StandardScalers of its two ends."""
    weights, sources = network.weights.copy(), network.sources
    biases = np.flatnonzero(sources < 0)
    reading = np.flatnonzero((sources >= 0) & (sources < network.sizes[0]))
    weights[reading] /= inputs.scale_[sources[reading]]
    shifts = weights[reading] * inputs.mean_[sources[reading]]
    np.subtract.at(weights, biases[network.targets[reading] - network.sizes[0]], shifts)
    if outputs is not None:
        last = weights[network.layers[-1].genes].reshape(network.sizes[-1], -1)
        last *= outputs.scale_[:, None]
        last[:, -1] += outputs.mean_
    return network.replace(weights=weights, mask=network.mask | (weights != 0))

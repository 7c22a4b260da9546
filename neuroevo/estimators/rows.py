"""Preparing an estimator's rows, and undoing their scaling in the trained network."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

from neuroevo.base.types import Floats
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network


class Scales(NamedTuple):
    """A standardised column is (raw - mean) / scale."""

    mean: Floats
    scale: Floats

    @property
    def inverse(self) -> "Scales":
        return Scales(-self.mean / self.scale, 1 / self.scale)


def standardized(values: Floats, weights: Floats, are_inputs: bool) -> tuple[Floats, Scales]:
    table = values.reshape(len(values), -1)
    with np.errstate(invalid="ignore"):
        scaler = StandardScaler().fit(table, sample_weight=weights)
    # A constant input is measured by its own size. With a scale of 1, its product with a weight
    # would swamp the unit's bias in the network for raw values.
    constant = are_inputs & (np.ptp(table, axis=0) == 0)
    mean = np.where(constant, table[0], scaler.mean_)
    scale = np.where(constant, np.maximum(np.abs(mean), 1), scaler.scale_)
    return ((table - mean) / scale).reshape(values.shape), Scales(mean, scale)


def merged(X: Floats, y: NDArray[Any], weights: Floats) -> tuple[Floats, NDArray[Any], Floats]:
    """Distinct rows, sorted, with summed weights. So a weight of 2 is exactly a repeated row."""
    table = np.column_stack([y, X])[weights > 0] + 0.0
    rows, places = np.unique(table, axis=0, return_inverse=True)
    targets = rows[:, : -X.shape[1]].reshape(-1, *y.shape[1:]).astype(y.dtype)
    summed = np.bincount(places.ravel(), weights[weights > 0]).astype(float)
    return rows[:, -X.shape[1] :], targets, summed


def unscaled(network: Network | Graph, inputs: Scales, outputs: Scales | None) -> Network | Graph:
    """The same function on raw values, given the scales of its two ends."""
    if isinstance(network, Graph):
        return _unscaled_graph(network, inputs, outputs)
    weights, sources = network.weights.copy(), network.sources
    biases = np.flatnonzero(sources < 0)
    reading = np.flatnonzero((sources >= 0) & (sources < network.sizes[0]))
    weights[reading] /= inputs.scale[sources[reading]]
    shifts = weights[reading] * inputs.mean[sources[reading]]
    np.subtract.at(weights, biases[network.targets[reading] - network.sizes[0]], shifts)
    if outputs is not None:
        last = weights[network.layers[-1].genes].reshape(network.sizes[-1], -1)
        last *= outputs.scale[:, None]
        last[:, -1] += outputs.mean
    return network.replace(weights=weights, mask=network.mask | (weights != 0))


def _unscaled_graph(graph: Graph, inputs: Scales, outputs: Scales | None) -> Graph:
    """A table leaves it no delayed link. A unit gains a bias if it needs one."""
    sources, targets, weights = graph.sources, graph.targets, graph.weights.copy()
    first_output = graph.n_inputs + len(graph.hidden)
    biases = np.zeros(first_output + graph.n_outputs)
    biases[targets[sources < 0]] = weights[sources < 0]
    reading = (sources >= 0) & (sources < graph.n_inputs)
    weights[reading] /= inputs.scale[sources[reading]]
    np.subtract.at(biases, targets[reading], weights[reading] * inputs.mean[sources[reading]])
    if outputs is not None:
        last = targets >= first_output
        weights[last] *= outputs.scale[targets[last] - first_output]
        biases[first_output:] = biases[first_output:] * outputs.scale + outputs.mean
    links, biased = graph.links, np.flatnonzero(biases)
    return graph.replace(
        sources=np.append(sources[links], np.full(len(biased), -1)),
        targets=np.append(targets[links], biased),
        weights=np.append(weights[links], biases[biased]),
        delayed=None,
    )

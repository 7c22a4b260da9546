"""Removes the units and links that make no difference to a graph's outputs."""

from __future__ import annotations

import functools

import numpy as np

from neuroevo import Floats, Graph, Mask


def cleaned(graph: Graph) -> Graph:
    """Remove the units that reach no output, and turn the constant units into biases."""
    weights, kept = _folded(graph)
    units = np.arange(graph.n_inputs + len(graph.hidden) + graph.n_outputs)
    is_used = units >= graph.n_inputs + len(graph.hidden)
    is_link = kept & (graph.sources >= 0)
    while not is_used[read := graph.sources[is_link & is_used[graph.targets]]].all():
        is_used[read] = True
    is_used[: graph.n_inputs] = True
    kept &= is_used[graph.targets]
    numbers = np.append(is_used.cumsum() - 1, -1)  # The last is for the biases' source, -1.
    return graph.replace(
        sources=numbers[graph.sources[kept]],
        targets=numbers[graph.targets[kept]],
        delayed=graph.delayed[kept],
        hidden=[name for k, name in enumerate(graph.hidden, graph.n_inputs) if is_used[k]],
        weights=weights[kept],
    )


def _folded(graph: Graph) -> tuple[Floats, Mask]:
    """Add constant units to the biases, and return the weights and the genes still needed.

    A constant unit stays if a delayed link reads it, since that link gives 0 at first. It also
    stays if a unit without a bias reads it.
    """
    weights, kept = graph.weights.copy(), np.ones(graph.n_genes, dtype=bool)
    is_link = graph.sources >= 0
    bias_of = dict(zip(graph.targets[~is_link].tolist(), np.flatnonzero(~is_link), strict=True))
    for unit, name in enumerate(graph.hidden, graph.n_inputs):
        if (kept & is_link & (graph.targets == unit)).any():
            continue
        value = _unit(name)([[weights[bias_of[unit]] if unit in bias_of else 0.0]]).item()
        for link in np.flatnonzero(graph.sources == unit):
            if value == 0:
                kept[link] = False
            elif not graph.delayed[link] and graph.targets[link] in bias_of:
                weights[bias_of[graph.targets[link]]] += value * weights[link]
                kept[link] = False
    return weights, kept


@functools.cache
def _unit(activation: str) -> Graph:
    return Graph(1, 1, [0], [1], output=activation, weights=[1.0])

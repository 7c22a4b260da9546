"""Elman's recurrent network, as a graph."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.networks.graph import Graph
from neuroevo.networks.parts import checked_sizes
from neuroevo.networks.wiring import check_link_count


def Recurrent(
    sizes: Sequence[int],
    activation: str = "tanh",
    output: str | None = None,
    *,
    bias: bool = True,
    weights: ArrayLike | None = None,
    init: str = "glorot",
    init_scale: float = 1.0,
) -> Graph:
    """Build a layered `Graph` in which each hidden layer also reads its own last values.

    This is the network of Elman (1990), doi:10.1207/s15516709cog1402_1.

    Args:
        sizes: The number of units in each layer, from the inputs to the outputs. The memory is in
            the hidden layers, so there must be at least one.
        activation: The hidden units' function, by one of the names that `Network` takes.
        output: The outputs' activation, which may also be "softmax". None lets the problem choose.
        bias: Whether the units have biases.
        weights: The genome, (genes,). Unit by unit, it holds the weights from the layer before,
            then the delayed weights, then the bias. None lets the run's seed draw them.
        init, init_scale: These say how weights are drawn, as for `Network`.

    >>> Recurrent([3, 3, 1], bias=False)
    <Graph 3-3-1 recurrent, 21 links, output=None>
    """
    sizes, biases = checked_sizes(sizes), [-1] if checks.flag("bias", bias) else []
    if len(sizes) < 3:
        raise InputError(
            f"Memory is in the hidden layers, and {list(sizes)} has none. "
            f"Give one, as in [{sizes[0]}, 8, {sizes[-1]}]."
        )
    forward = sum(width * (fan_in + len(biases)) for fan_in, width in itertools.pairwise(sizes))
    check_link_count(forward + sum(width**2 for width in sizes[1:-1]))
    layers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    sources, targets = [], []
    for before, layer in itertools.pairwise(layers):
        read = np.array([*before, *(() if layer is layers[-1] else layer), *biases])
        sources.append(np.tile(read, len(layer)))
        targets.append(np.repeat(layer, len(read)))
    delayed = [read >= fed[0] for read, fed in zip(sources, targets, strict=True)]
    return Graph(
        sizes[0],
        sizes[-1],
        np.concatenate(sources),
        np.concatenate(targets),
        delayed=np.concatenate(delayed),
        hidden=[activation] * sum(sizes[1:-1]),
        output=output,
        weights=weights,
        init=init,
        init_scale=init_scale,
    )

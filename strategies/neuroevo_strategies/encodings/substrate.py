"""`Substrate`: where a network's units lie, and how a CPPN gives the weights between them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from neuroevo import Floats, InputError, Network, checks
from neuroevo.storage import stored

# A CPPN is asked for about so many weights at a time. The questions of a small network are kept.
_CHUNK, _MOST_KEPT = 2**15, 2**18


@stored("Substrate", options="all")
class Substrate:
    """The places of a network's units, from which a CPPN computes the network's weights.

    A substrate is the `decode` function of HyperNEAT, so `Encoded` takes one too.

    A CPPN (compositional pattern-producing network) reads the coordinates of a link's source and of
    its target, their differences, and the link's length. So it has 3 * dimensions + 1 inputs. It
    has an output for each pair of linked layers. It also has an output for the biases of each
    layer, which are read for a source at the origin.

    Args:
        layers: The places of the units in each layer, from the inputs to the outputs. A layer is
            the shape of a grid, such as (11, 11), or an array of coordinates, (units, dimensions).
            A grid is read line by line, and fills the range from -1 to 1. None puts the units of
            each layer on a line.
        weight_threshold: A weight is 0 where the absolute value of the CPPN's output is below this.
        weight_range: The largest absolute weight. Outputs between the threshold and 1 are stretched
            to run from 0 to this value.

    >>> cppn = Network([4, 1], weights=[1, 0, 0, 0, 0])  # It gives the source's coordinate.
    >>> Substrate()(cppn, Network([5, 1], bias=False)).weights
    array([-2.25, -0.75,  0.  ,  0.75,  2.25,  0.  ])
    """

    def __init__(
        self,
        layers: Sequence[Any] | None = None,
        weight_threshold: float = 0.2,
        weight_range: float = 3.0,
    ) -> None:
        if layers is not None and not (isinstance(layers, list | tuple) and len(layers) > 1):
            raise InputError(f"layers must list a grid or coordinates for each layer: {layers!r}.")
        self.layers = layers and tuple(map(_checked_layer, layers))
        self.weight_threshold = checks.number(
            "weight_threshold", weight_threshold, at_least=0, at_most=0.99
        )
        self.weight_range = checks.number("weight_range", weight_range, above=0, at_most=1e6)

    def cppn(self, network: Network) -> Network:
        """Return the smallest CPPN for a network. It has no hidden units and no weights yet.

        Args:
            network: The `Network` whose weights the CPPN is to give.
        """
        return Network(self._plan(network).ends, output="tanh")

    def __call__(self, cppn: Any, network: Network) -> Network:
        """Return a copy of a network with the weights that a CPPN gives it.

        Args:
            cppn: A `Network` or a `Graph` with weights, and with as many inputs and outputs as the
                method `cppn` gives.
            network: The `Network` to fill. Its weights are not used, and its masked links stay
                absent.
        """
        plan, weights = self._plan(network), np.zeros(network.n_genes)
        if (ends := (getattr(cppn, "n_inputs", 0), getattr(cppn, "n_outputs", 0))) != plan.ends:
            raise InputError(
                f"The CPPN has {ends[0]} inputs and {ends[1]} outputs, but this substrate needs "
                f"{plan.ends[0]} and {plan.ends[1]}. Keep the dimensions, the number of layers, "
                "the shortcuts and the biases with which the CPPN was evolved."
            )
        for genes, output, questions in plan.kept or plan.questions():
            weights[genes] = cppn(questions)[:, output]
        excess = np.clip(np.abs(weights), self.weight_threshold, 1) - self.weight_threshold
        weights = np.sign(weights) * excess * (self.weight_range / (1 - self.weight_threshold))
        every: Any = slice(None)
        shaped = network if network.has_weights else network.replace(weights=np.zeros(len(weights)))
        return shaped.with_genes(every, weights + 0.0)  # Adding 0 turns -0 into 0.

    def _plan(self, network: Network) -> _Plan:
        if not isinstance(network, Network):
            raise InputError(f"A substrate is for a Network, not a {type(network).__name__}.")
        layers = self.layers or tuple((size,) for size in network.sizes)
        return _plan(layers, network.sizes, network.shortcuts, network.bias)


def _checked_layer(layer: Any) -> tuple[Any, ...]:
    """Return a grid's shape as a tuple of whole numbers, and coordinates as a tuple of tuples."""
    try:
        given = np.atleast_1d(layer)
    except ValueError:  # The rows differ in length.
        given = np.empty(0)
    if given.size and given.ndim == 1 and given.dtype.kind in "iu" and given.min() > 0:
        return tuple(given.tolist())
    if given.size and given.ndim == 2 and given.dtype.kind in "iuf" and np.isfinite(given).all():
        return tuple(map(tuple, given.tolist()))
    raise InputError(
        f"A layer must be a grid's shape, such as (11, 11), or a row of coordinates for each "
        f"unit, such as [[-1.0], [0.5]]; not {layer!r}."
    )


def _places(layer: tuple[Any, ...]) -> Floats:
    """Return the coordinates of a layer's units. Those of a grid are the centres of its cells."""
    if isinstance(layer[0], tuple):
        return np.array(layer, float)
    return np.asarray((2 * np.indices(layer).reshape(len(layer), -1).T + 1) / layer - 1)


class _Plan:
    """The inputs on which a CPPN is called, which are the same for all networks of one shape."""

    def __init__(self, layers: Any, sizes: tuple[int, ...], shortcuts: bool, bias: bool) -> None:
        counts = [len(x) if isinstance(x[0], tuple) else math.prod(x) for x in layers]
        if counts != list(sizes):
            raise InputError(
                f"layers has places for {counts} units, but the network's sizes are {list(sizes)}. "
                "Give a grid or coordinates for each layer, the inputs and outputs too."
            )
        places = list(map(_places, layers))
        dimensions = max(x.shape[1] for x in places)
        self._places = [np.pad(x, ((0, 0), (0, dimensions - x.shape[1]))) for x in places]
        self._layers, self._origin = (
            Network(sizes, shortcuts=shortcuts).layers,
            np.zeros(dimensions),
        )
        # Each output of the CPPN serves a layer that reads, and one that is read or else None.
        self._pairs = [
            (target, source)
            for target in range(1, len(sizes))
            for source in (*range(0 if shortcuts else target - 1, target), *[None] * bias)
        ]
        self.ends = 3 * dimensions + 1, len(self._pairs)
        self.kept = list(self.questions()) if self._layers[-1].genes.stop <= _MOST_KEPT else None

    def questions(self) -> Iterator[tuple[Any, int, Floats]]:
        """Yield some genes, the output that gives their weights, and the CPPN's inputs for each."""
        column = 0
        for output, (target, source) in enumerate(self._pairs):
            layer, targets = self._layers[target - 1], self._places[target]
            sources = self._origin[None] if source is None else self._places[source]
            column *= self._pairs[output - 1][0] == target and output > 0
            firsts = layer.genes.start + column + (layer.fan_in + 1) * np.arange(layer.width)
            step, column = max(1, _CHUNK // len(sources)), column + len(sources)
            for rows in (slice(k, k + step) for k in range(0, layer.width, step)):
                a, b = np.broadcast_arrays(sources, targets[rows, None])
                inputs = np.dstack([a, b, a - b, np.linalg.norm(a - b, axis=2)])
                genes = firsts[rows, None] + np.arange(len(sources))
                yield genes.ravel(), output, inputs.reshape(genes.size, -1)


_plan = functools.lru_cache(maxsize=4)(_Plan)

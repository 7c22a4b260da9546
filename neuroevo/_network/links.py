"""A network as one list of links, which is all that the sparse kernels and the exports read."""

from typing import NamedTuple

import numpy as np

from neuroevo._network.activations import CODES, IDENTITY, SOFTMAX
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices


class Links(NamedTuple):
    """The live genes, in the genome's order, which is an order to compute them in.

    The inputs are the first units and the outputs the last. A bias reads one more unit after
    those, which is always 1.

    Attributes:
        sources: The unit that each link reads, (links,).
        weights: Their weights, (links,); none if the network has none yet.
        starts: Where each unit's incoming links begin, (units + 1,).
        activations: Each unit's, as its code, (units,).
        softmax: Whether the outputs, which are then linear, go through a softmax.
    """

    n_inputs: int
    n_outputs: int
    sources: Indices
    weights: Floats
    starts: Indices
    activations: Indices
    softmax: bool

    @property
    def n_units(self) -> int:
        return len(self.activations)


def links_of(network: Network) -> Links:
    """For a network with built-in activations."""
    units, output = sum(network.sizes), CODES[str(network.output or "identity")]
    activations = np.full(units, CODES[str(network.activation)], dtype=np.intp)
    activations[: network.sizes[0]] = IDENTITY
    activations[-network.sizes[-1] :] = IDENTITY if output == SOFTMAX else output
    return Links(
        network.sizes[0],
        network.sizes[-1],
        sources=network.sources[network.mask] % (units + 1),
        weights=network.weights[network.mask] if network.has_weights else np.empty(0),
        starts=np.searchsorted(network.targets[network.mask], np.arange(units + 1)),
        activations=activations,
        softmax=output == SOFTMAX,
    )

"""A network as one list of links, which is all that the sparse kernels and the exports read."""

from typing import NamedTuple

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.activations import CODES, IDENTITY, SOFTMAX
from neuroevo.networks.calling import ends_of
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network


class Links(NamedTuple):
    """The live genes, in an order to compute them in.

    The inputs are the first units and the outputs the last. A bias reads one more unit after
    those, which is always 1. After that comes the memory, which the delayed links read.

    Attributes:
        genes: Each link's place in the genome, (links,).
        sources: The unit that each link reads, (links,).
        weights: Their weights, (links,); none if the network has none yet.
        starts: Where each unit's incoming links begin, (units + 1,).
        activations: Each unit's, as its code, (units,).
        remembered: The units whose values are copied into the memory after each step.
        softmax: Whether the outputs, which are then linear, go through a softmax.
    """

    n_inputs: int
    n_outputs: int
    genes: Indices
    sources: Indices
    weights: Floats
    starts: Indices
    activations: Indices
    remembered: Indices
    softmax: bool

    @property
    def n_units(self) -> int:
        return len(self.activations)

    @property
    def n_values(self) -> int:
        """The units, the bias and the memory."""
        return self.n_units + 1 + len(self.remembered)

    def places(self, block: Indices) -> Indices:
        """The link of each of these live genes."""
        by_gene = np.argsort(self.genes, kind="stable")
        return np.asarray(by_gene[np.searchsorted(self.genes, block, sorter=by_gene)])


def has_links(network: object) -> bool:
    """Whether `links_of` can list it."""
    if isinstance(network, Network):
        return not (callable(network.activation) or callable(network.output))
    return isinstance(network, Graph)


def as_graph(network: Network | Graph) -> Graph:
    """The same function as a `Graph`, whose genes are the network's live ones, in their order.

    >>> as_graph(Network([2, 3, 1], bias=False))
    <Graph 2-3-1, 9 links, output=None>
    """
    if isinstance(network, Graph):
        return network
    if not has_links(network):
        raise InputError(
            "Only a Network with built-in activations, by name, can become a Graph. Use those."
        )
    live = network.mask
    return Graph(
        *ends_of(network),
        network.sources[live],
        network.targets[live],
        hidden=[str(network.activation)] * sum(network.sizes[1:-1]),
        output=None if network.output is None else str(network.output),
        weights=network.weights[live] if network.has_weights else None,
        init=network.init,
        init_scale=network.init_scale,
        scaling=network.scaling,
    )


def links_of(network: Network | Graph) -> Links:
    """For a network with built-in activations."""
    if isinstance(network, Graph):
        wiring = network._layout
        genes, sources, starts = wiring.order, wiring.reads, wiring.starts
        hidden, remembered = [CODES[name] for name in network.hidden], wiring.remembered.copy()
    else:
        genes, units = np.flatnonzero(network.mask), sum(network.sizes)
        sources = network.sources[genes] % (units + 1)
        starts = np.searchsorted(network.targets[genes], np.arange(units + 1))
        hidden = [CODES[str(network.activation)]] * sum(network.sizes[1:-1])
        remembered = np.empty(0, dtype=np.intp)
    (inputs, outputs), output = ends_of(network), CODES[str(network.output or "identity")]
    last = IDENTITY if output == SOFTMAX else output
    return Links(
        inputs,
        outputs,
        genes=genes,
        sources=sources,
        weights=network.weights[genes] if network.has_weights else np.empty(0),
        starts=starts,
        activations=np.array([IDENTITY] * inputs + hidden + [last] * outputs, dtype=np.intp),
        remembered=remembered,
        softmax=output == SOFTMAX,
    )

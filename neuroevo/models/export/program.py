"""The live part of a network as a list of sums, from which every export is written."""

import json
import re
from typing import NamedTuple

from neuroevo.networks.activations import CODES
from neuroevo.networks.links import Linked


class Sum(NamedTuple):
    """One unit's computation. Its `terms` are the weight and the source unit of each link."""

    unit: int
    activation: str
    bias: float
    terms: list[tuple[float, int]]


class Program(NamedTuple):
    """The units that affect the answer or the memory, in the order to compute them.

    Attributes:
        memory: For each of its places, the unit as which it is read, and the unit that it keeps.
        read: The units that some sum or the memory reads.
    """

    hidden: list[Sum]
    outputs: list[Sum]
    softmax: bool
    memory: list[tuple[int, int]]
    read: set[int]

    @property
    def sums(self) -> list[Sum]:
        return self.hidden + self.outputs


def live_program(network: Linked) -> Program:
    """List the units that affect the network's outputs or its memory."""
    links, names = network.link_list(), list(CODES)
    memory = list(enumerate(links.remembered.tolist(), links.n_units + 1))
    read, sums = {kept for _, kept in memory}, []
    for unit in reversed(range(links.n_inputs, links.n_units)):
        if unit in read or unit >= links.n_units - links.n_outputs:
            own = slice(links.starts[unit], links.starts[unit + 1])
            pairs = list(zip(links.weights[own].tolist(), links.sources[own].tolist(), strict=True))
            terms = [(weight, source) for weight, source in pairs if source != links.n_units]
            bias = sum((weight for weight, source in pairs if source == links.n_units), 0.0)
            sums.append(Sum(unit, names[links.activations[unit]], bias, terms))
            read.update(source for _, source in terms)
    sums.reverse()
    return Program(sums[: -links.n_outputs], sums[-links.n_outputs :], links.softmax, memory, read)


def quoted(value: object) -> str:
    """Quote text as JSON in ASCII, with nothing that could end a comment or form a trigraph."""
    return re.sub(r"[*/?]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value))

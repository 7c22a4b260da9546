"""A network's sums along sequences in plain NumPy. The kernel is tested against this."""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.calling import sums_of
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graph import Graph, stepper
from neuroevo.networks.tensors import TensorNetwork


def sums_along(steps: Floats, lengths: Indices, answered: Indices, network: Evolvable) -> Floats:
    """The outputs' sums at the answered steps. `steps` holds the sequences end to end."""
    if isinstance(network, TensorNetwork) and network.recurrent:
        return _stepped_together(steps, lengths, network)[answered]
    if not isinstance(network, Graph):
        return sums_of(steps[answered], network)
    order = np.argsort(-lengths, kind="stable")
    firsts, sums = (lengths.cumsum() - lengths)[order], np.empty((len(steps), network.n_outputs))
    memory: Floats = np.zeros((len(lengths), len(network.remembered)))
    advance = stepper(network)
    for step in range(lengths.max()):
        rows = firsts[: np.count_nonzero(lengths > step)] + step
        sums[rows], memory = advance(steps[rows], memory[: len(rows)])
    return sums[answered]


def _stepped_together(steps: Floats, lengths: Indices, network: TensorNetwork) -> Floats:
    """Its memory cannot be cut by rows, so a sequence that has ended repeats its last step."""
    firsts, sums = lengths.cumsum() - lengths, np.empty((len(steps), network.n_outputs))
    memory = None
    for step in range(lengths.max()):
        rows, going = firsts + np.minimum(step, lengths - 1), lengths > step
        outputs, memory = network._step(steps[rows], memory)
        sums[rows[going]] = outputs[going]
    return sums

"""Using a network of any kind as a function of rows."""

import numpy as np

from neuroevo._network.evolvable import Evolvable
from neuroevo._network.network import Network
from neuroevo._types import Floats
from neuroevo.checks import InputError


def ends_of(network: object) -> tuple[int, int]:
    """Its numbers of inputs and outputs."""
    if isinstance(network, Network):
        return network.sizes[0], network.sizes[-1]
    kind = type(network).__name__
    if not isinstance(network, Evolvable):
        raise InputError(f"Give a Network, such as result.network, not a {kind}.")
    if not (hasattr(network, "n_inputs") and hasattr(network, "n_outputs")):
        raise InputError(f"This problem calls the network. Give {kind} n_inputs and n_outputs.")
    return network.n_inputs, network.n_outputs


def called(network: Evolvable, inputs: Floats) -> Floats:
    """What a network of any kind gives for these rows, checked, (rows, outputs)."""
    outputs = np.array(network(inputs), dtype=float)
    if outputs.shape != (len(inputs), network.n_outputs):
        raise InputError(
            f"{type(network).__name__} must give outputs of shape (rows, outputs), which is "
            f"{(len(inputs), network.n_outputs)} here, not {outputs.shape}."
        )
    return outputs

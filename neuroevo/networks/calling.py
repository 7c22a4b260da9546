"""Using a network of any kind as a function of rows."""

import copy
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.activations import Activation
from neuroevo.networks.evolvable import Evolvable, check_is_wrapped
from neuroevo.networks.graph import Graph, propagate_graph
from neuroevo.networks.network import Network, propagate
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.tensors import TensorNetwork


def ends_of(network: object) -> tuple[int, int]:
    """Its numbers of inputs and outputs."""
    if isinstance(network, Network):
        return network.sizes[0], network.sizes[-1]
    check_is_wrapped(network)
    kind = type(network).__name__
    if not isinstance(network, Evolvable):
        raise InputError(f"Give a Network, such as result.network, not a {kind}.")
    if not (hasattr(network, "n_inputs") and hasattr(network, "n_outputs")):
        raise InputError(f"This problem calls the network. Give {kind} n_inputs and n_outputs.")
    return network.n_inputs, network.n_outputs


def with_output(network: Any, output: str) -> Any:
    """The network with this output function, if it is of a kind that has one and has none yet."""
    if isinstance(network, Network | Graph) and network.output is None:
        return network.replace(output=output)
    return network


def output_of(network: Evolvable, otherwise: str) -> Activation:
    """Its output function, if it has one."""
    own = network.output if isinstance(network, Network | Graph | TensorNetwork) else None
    return own or otherwise


def has_memory(network: Evolvable) -> bool:
    if isinstance(network, TensorNetwork):
        return network.recurrent
    return isinstance(network, Graph) and len(network.remembered) > 0


def may_have_memory(network: Evolvable) -> bool:
    """Also true of an unknown kind, which a problem may decode into a network with memory."""
    return has_memory(network) or not isinstance(network, Network | Graph | TensorNetwork)


def scaling_of(network: Evolvable) -> Scaling | None:
    """The observation statistics that a network of any kind carries, if it has any."""
    if isinstance(network, Network | Graph):
        return network.scaling
    scaling: Scaling | None = vars(network).get("_observed_scaling")
    return scaling


def with_scaling(network: Evolvable, scaling: Scaling | None) -> Evolvable:
    """A copy that carries it. For a user's own kind of network, only control applies it."""
    if scaling == scaling_of(network):
        return network
    if isinstance(network, Network | Graph):
        return network.replace(scaling=scaling)
    labelled = copy.copy(network)
    vars(labelled)["_observed_scaling"] = scaling
    return labelled


def sums_of(inputs: Floats, network: Evolvable) -> Floats:
    """What any network gives before an output function, for the values of its input units."""
    if isinstance(network, Graph):
        memory = np.zeros((len(inputs), len(network.remembered)))
        return propagate_graph(network, inputs, memory)[0]
    if isinstance(network, Network):
        values = np.empty((len(inputs), sum(network.sizes)))
        values[:, : network.sizes[0]] = inputs
        return propagate(network, values)
    if isinstance(network, TensorNetwork):
        return network._step(inputs, None)[0]
    return called(network, inputs)


def called(network: Evolvable, inputs: Floats) -> Floats:
    """What a network of any kind gives for these rows, checked, (rows, outputs)."""
    outputs = np.array(network(inputs), dtype=float)
    if outputs.shape != (len(inputs), network.n_outputs):
        raise InputError(
            f"{type(network).__name__} must give outputs of shape (rows, outputs), which is "
            f"{(len(inputs), network.n_outputs)} here, not {outputs.shape}."
        )
    return outputs

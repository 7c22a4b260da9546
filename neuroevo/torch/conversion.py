"""Converting a `Network` or a `Graph` to a PyTorch module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.graph import Graph, as_graph
from neuroevo.networks.network import Network, bits_of
from neuroevo.networks.scaling import Scaling
from neuroevo.torch.losses import activated
from neuroevo.torch.perceptron import ACTIVATION_CLASSES


def to_torch(network: Network | Graph, *, dtype: torch.dtype = torch.float32) -> nn.Module:
    """Convert a network to a PyTorch module that gives the same outputs.

    The module includes the network's output function and any input scaling. A link or a bias that
    is absent from the network stays absent when you train the module.

    Args:
        network: A `Network`, or a `Graph` without delayed links. It must have weights, use built-in
            activation functions, and not compute in whole numbers.
        dtype: The module's float type. `torch.float64` keeps the network's own precision.

    Returns:
        A `Sequential` in evaluation mode. If the network is a `Network` with all its links and no
        shortcuts, the layers are ordinary `Linear` layers.

    >>> to_torch(Network([2, 1], weights=[1.0, -1.0, 0.5]))(torch.tensor([[3.0, 1.0]])).item()
    2.5
    """
    if not isinstance(network, Network | Graph):
        hint = " Use its method module()." if hasattr(network, "module") else ""
        raise InputError(f"to_torch takes a Network or a Graph, not {network!r}.{hint}")
    if bits_of(network):
        raise InputError(
            "A module cannot compute in whole numbers. For the weights before their rounding, give "
            "to_torch network.replace(bits=None)."
        )
    if not network.has_link_list():
        raise InputError("to_torch cannot convert your own activation function. Use a built-in.")
    if network.carries_memory():
        raise InputError("to_torch takes no Graph with delayed links. Export its model as ONNX.")
    if not (isinstance(dtype, torch.dtype) and dtype.is_floating_point):
        raise InputError(f"dtype must be a float type, such as torch.float64, not {dtype!r}.")
    stages = [] if network.scaling is None else [Standardize(network.scaling, dtype)]
    if isinstance(network, Network) and _is_full(network):
        for matrix in network.matrices():
            stages += [_linear(matrix, network.bias), _activation(str(network.activation))]
        stages.pop()
    else:
        stages.append(Wired(as_graph(network)))
    if network.output not in (None, "identity"):
        stages.append(_activation(str(network.output)))
    return nn.Sequential(*stages).to(dtype).eval()


def _is_full(network: Network) -> bool:
    possible = network.mask if network.bias else network.mask[network.sources >= 0]
    return bool(possible.all()) and not network.shortcuts


def _linear(matrix: Floats, bias: bool) -> nn.Linear:
    """Return a layer with these weights.

    The layer is made on the meta device, so that it draws no random numbers.
    """
    layer = nn.Linear(matrix.shape[1] - 1, len(matrix), bias, device="meta")
    layer.weight = nn.Parameter(torch.tensor(np.array(matrix[:, :-1])))
    if bias:
        layer.bias = nn.Parameter(torch.tensor(np.array(matrix[:, -1])))
    return layer


def _activation(name: str) -> nn.Module:
    if name == "softmax":
        return nn.Softmax(dim=-1)
    return ACTIVATION_CLASSES[name]() if name in ACTIVATION_CLASSES else Activation(name)


class Activation(nn.Module):  # type: ignore[misc]
    """Applies an activation function of `Network`, given by its name."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, sums: Tensor) -> Tensor:
        return activated(self.name, sums)

    def extra_repr(self) -> str:
        return self.name


class Standardize(nn.Module):  # type: ignore[misc]
    """Applies observation statistics. An observation may have any shape, such as an image's."""

    def __init__(self, scaling: Scaling, dtype: torch.dtype) -> None:
        super().__init__()
        # In half precision, a mean could be off by more than its input varies.
        wide = torch.promote_types(dtype, torch.float32)
        self.register_buffer("mean", torch.tensor(scaling.mean, dtype=wide))
        self.register_buffer("gain", torch.tensor(scaling.gain, dtype=wide))

    def forward(self, inputs: Tensor) -> Tensor:
        values = (inputs.reshape(-1, self.mean.shape[0]) - self.mean) * self.gain
        return values.reshape_as(inputs).to(torch.result_type(inputs, 1.0))


class StandardizedSteps(nn.Sequential):  # type: ignore[misc]
    """Runs a `Standardize` and then a recurrent module, which also gets the state."""

    def forward(self, inputs: Tensor, state: Any = None) -> Any:
        standardize, module = self
        return module(standardize(inputs), state)


class Units(nn.Module):  # type: ignore[misc]
    """Units of one depth and activation, as a masked linear layer over the values that they read.

    Args:
        columns: For each unit of the graph, its column among the values so far.
    """

    def __init__(self, graph: Graph, units: Indices, activation: str, columns: Indices) -> None:
        super().__init__()
        genes = np.flatnonzero(np.isin(graph.targets, units))
        sources = graph.sources[genes]
        read = np.unique(sources[sources >= 0])
        places = (
            units.searchsorted(graph.targets[genes]),
            np.where(sources >= 0, read.searchsorted(sources), len(read)),
        )
        matrix, present = np.zeros((2, len(units), len(read) + 1))
        np.add.at(matrix, places, graph.weights[genes])
        present[places] = 1.0
        self.activation = activation
        self.register_buffer("read", torch.tensor(columns[read]))
        for name, part in (("weight", np.s_[:, :-1]), ("bias", np.s_[:, -1])):
            self.register_parameter(name, nn.Parameter(torch.tensor(np.array(matrix[part]))))
            self.register_buffer(f"{name}_mask", torch.tensor(np.array(present[part])))

    def forward(self, values: Tensor) -> Tensor:
        weight, bias = self.weight * self.weight_mask, self.bias * self.bias_mask
        return activated(self.activation, functional.linear(values[..., self.read], weight, bias))

    def extra_repr(self) -> str:
        return f"{len(self.bias)} {self.activation}, {int(self.weight_mask.sum())} links"


class Wired(nn.Module):  # type: ignore[misc]
    """Computes a graph's sums at its outputs, one group of `Units` after another."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.n_inputs, first_output = graph.n_inputs, graph.n_inputs + len(graph.hidden)
        groups: dict[tuple[int, str], list[int]] = {}
        for unit, name in enumerate(graph.hidden, graph.n_inputs):
            groups.setdefault((int(graph.depths[unit]), name), []).append(unit)
        columns, count = np.arange(first_output), graph.n_inputs
        self.hidden = nn.ModuleList()
        for (_, name), units in sorted(groups.items()):
            self.hidden.append(Units(graph, np.array(units), name, columns))
            columns[units] = count + np.arange(len(units))
            count += len(units)
        self.outputs = Units(graph, first_output + np.arange(graph.n_outputs), "identity", columns)

    def forward(self, inputs: Tensor) -> Tensor:
        # Unlike `assert`, this documented function can be traced by `torch.fx`.
        fits = inputs.shape[-1] == self.n_inputs
        torch._assert(fits, f"It takes {self.n_inputs} inputs.")  # noqa: SLF001
        values = inputs
        for units in self.hidden:
            values = torch.cat([values, units(values)], dim=-1)
        return self.outputs(values)

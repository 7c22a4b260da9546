"""A network as the header and the arrays of a model or of a study's run."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from neuroevo.checks import InputError
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.storage.archive import Arrays

_LAYOUT = ("sizes", "activation", "output", "shortcuts")
_GRAPH_LAYOUT = ("n_inputs", "n_outputs", "hidden", "output")
_GRAPH_ARRAYS = ("weights", "sources", "targets", "delayed")


def check_is_data(network: object, done: str) -> None:
    """Refuse a network that takes the user's code to run."""
    if not isinstance(network, Network | Graph):
        kind = type(network).__name__
        is_module = isinstance(network, TensorNetwork)
        hint = " Give its module() to PyTorch's own tools." if is_module else ""
        raise InputError(f"Only a Network or a Graph can be {done}, not a {kind}.{hint}")
    if not network.is_plain_data():
        raise InputError(f"A network with your own activation function cannot be {done}.")


def pack_network(network: Network | Graph) -> tuple[dict[str, Any], Arrays]:
    """Turn a network into plain values and arrays, for `write_archive`.

    Args:
        network: A `Network` or a `Graph` with weights and with built-in activations.

    Returns:
        The layout, as a dict that JSON can hold, and a dict of arrays. The arrays are "weights" and
        either a network's mask or a graph's links.
    """
    check_is_data(network, "stored as data")
    if isinstance(network, Graph):
        layout = {"kind": "graph", **{name: getattr(network, name) for name in _GRAPH_LAYOUT}}
        arrays = {name: getattr(network, name) for name in _GRAPH_ARRAYS}
    else:
        layout = {name: getattr(network, name) for name in _LAYOUT}
        arrays = {"weights": network.weights, "mask": network.mask}
        # It is stored only if False, so that release 0.1 can read all other networks.
        if not network.bias:
            layout["bias"] = False
        if network.bits:
            layout["bits"] = network.bits
    if network.scaling is not None:
        layout["scaling"] = dataclasses.asdict(network.scaling)
    return layout, arrays


def model_version(layout: Mapping[str, Any]) -> int:
    """Return the first version of the model format that can hold a network with this layout."""
    return 3 if "bits" in layout else 1 if layout.keys() == set(_LAYOUT) else 2


def unpack_network(layout: Mapping[str, Any], arrays: Arrays) -> Any:
    """Rebuild a `Network` or a `Graph`.

    Args:
        layout, arrays: The two dicts that `pack_network` returned.
    """
    options = dict(layout)
    if "scaling" in options:
        options["scaling"] = Scaling(**options["scaling"])
    if options.pop("kind", None) == "graph":
        return Graph.unpack({**options, **{name: arrays[name] for name in _GRAPH_ARRAYS}})
    return Network.unpack({**options, "weights": arrays["weights"], "mask": arrays["mask"]})

"""A network as the header and the arrays of a model or of a study's run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from neuroevo._files.archive import Arrays
from neuroevo._network.network import Network
from neuroevo._stored import later_options
from neuroevo.checks import InputError


def pack_network(network: Network) -> tuple[dict[str, Any], Arrays]:
    """A network as plain values, and the arrays "weights" and "mask"."""
    if not isinstance(network, Network):
        raise InputError(f"Only a Network can be stored as data, not a {type(network).__name__}.")
    if callable(network.activation) or callable(network.output):
        raise InputError("A network with your own activation function cannot be stored as data.")
    layout = {
        name: getattr(network, name) for name in ("sizes", "activation", "output", "shortcuts")
    }
    # A later option is written only where it is used, so that earlier releases read the others.
    for name, unused in later_options(Network).items():
        if getattr(network, name) != unused:
            layout[name] = getattr(network, name)
    return layout, {"weights": network.weights, "mask": network.mask}


def unpack_network(layout: Mapping[str, Any], arrays: Arrays) -> Network:
    """The inverse of `pack_network`."""
    return Network.unpack({**layout, "weights": arrays["weights"], "mask": arrays["mask"]})

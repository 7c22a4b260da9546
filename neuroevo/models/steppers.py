"""The ways to step many networks at once, and the choice among them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.networks.activations import activate
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import Evolvable, own_step
from neuroevo.networks.graph import Graph
from neuroevo.networks.graphs import Graphs, together
from neuroevo.networks.links import LinkLists
from neuroevo.networks.network import Network
from neuroevo.networks.scaling import as_table

# Fewer layered networks of one shape than this are stepped faster one by one.
_FEWEST_STACKED = 4


class Stepper(Protocol):
    """Steps some networks, and keeps their memories. Its arguments have been checked."""

    def step(self, members: Indices, inputs: NDArray[Any]) -> Floats:
        """Return the outputs, (members, outputs), of these members for a row of inputs each."""

    def reset(self, members: Indices) -> None:
        """Clear the memory of the members at these indices, as for the start of a new game."""


def stepper_for(networks: Sequence[Any]) -> Stepper:
    """Return the fastest stepper for these networks, without building them if it can."""
    if isinstance(networks, Graphs) and can_compile():
        return _CompiledGraphs(networks.like, networks.link_lists, len(networks))
    if isinstance(networks, GeneRows) and _shape_of(like := networks.like) is not None:
        weights = np.tile(like.weights, (len(networks), 1))
        weights[:, networks.block] = networks.genes
        if isinstance(like, Network):
            weights[:, ~like.mask] = 0.0
            return _StackedLayers(like, weights)
        assert isinstance(like, Graph)
        links = like.link_list()
        lists = links.as_lists()._replace(weights=weights.take(links.genes, axis=1).ravel())
        return _CompiledGraphs(like, lists, len(networks))
    return _stepper_by_shape(list(networks))


def _shape_of(network: Evolvable) -> Hashable:
    """Return what networks must share to be stepped together, or None if this one steps alone."""
    if type(network) is Graph and can_compile():
        return network.output, network.scaling
    if type(network) is Network and network.has_link_list():
        return network.output, network.scaling, network.sizes, network.shortcuts, network.activation
    return None


def _stepper_by_shape(networks: list[Any]) -> Stepper:
    groups: dict[Hashable, list[int]] = {}
    for member, network in enumerate(networks):
        groups.setdefault(_shape_of(network), []).append(member)
    alone, parts = groups.pop(None, []), list[tuple[list[int], Stepper]]()
    for members in groups.values():
        alike = [networks[member] for member in members]
        if graphs := together(alike):
            parts.append((members, stepper_for(graphs)))
        elif len(alike) >= _FEWEST_STACKED:
            parts.append((members, _StackedLayers(alike[0], np.array([x.weights for x in alike]))))
        else:
            alone += members
    if alone:
        alone.sort()
        parts.append((alone, _OneByOne([networks[member] for member in alone])))
    return parts[0][1] if len(parts) == 1 else _Mixed(parts, len(networks))


class _CompiledGraphs:
    """Steps graphs in one call of a kernel."""

    def __init__(self, like: Graph, lists: LinkLists, count: int) -> None:
        self._n_outputs = like.n_outputs
        self._table = as_table(like.scaling, like.n_inputs) if like.scaling else None
        units, slots = (np.diff(x).max() for x in (lists.first_units, lists.first_remembered))
        self._memory = np.zeros((count, slots))
        values = np.empty(units + 1 + slots)
        self._arguments = *lists, like.output == "softmax", values, self._memory

    def step(self, members: Indices, inputs: Floats) -> Floats:
        if self._table is not None:
            inputs = (inputs - self._table[0]) * self._table[1]
        outputs = np.empty((len(members), self._n_outputs))
        _kernel()(*self._arguments, members, inputs, outputs)
        return outputs

    def reset(self, members: Indices) -> None:
        self._memory[members] = 0.0


@functools.cache
def _kernel() -> Callable[..., None]:
    """Import Numba only once a graph is stepped."""
    from neuroevo.kernels.stepping import step_graphs

    return step_graphs


class _StackedLayers:
    """Steps layered networks of one shape, with one product of stacked matrices for each layer."""

    def __init__(self, like: Network, weights: Floats) -> None:
        self._like, self._count = like, len(weights)
        self._table = as_table(like.scaling, like.n_inputs) if like.scaling else None
        stacks = (weights[:, x.genes].reshape(len(weights), x.width, -1) for x in like.layers)
        self._layers = [(stack[..., :-1].copy(), stack[..., -1].copy()) for stack in stacks]

    def step(self, members: Indices, inputs: Floats) -> Floats:
        like, last = self._like, len(self._layers) - 1
        is_all = len(members) == self._count and (members[1:] > members[:-1]).all()
        chosen = slice(None) if is_all else members
        values = inputs if self._table is None else (inputs - self._table[0]) * self._table[1]
        for depth, (matrices, biases) in enumerate(self._layers):
            sums = (matrices[chosen] @ values[..., None])[..., 0] + biases[chosen]
            units = activate(like.output if depth == last else like.activation, sums)
            values = np.hstack((values, units)) if like.shortcuts and depth < last else units
        return values

    def reset(self, members: Indices) -> None:
        """Do nothing, since layered networks keep no memory between steps."""


class _OneByOne:
    """Steps networks of any kind by their own methods."""

    def __init__(self, networks: list[Evolvable]) -> None:
        self._networks = networks
        # As in an episode, a copy plays, since a user's kind may keep a state in its attributes.
        self._playing: dict[int, tuple[Evolvable, Any]] = {}

    def step(self, members: Indices, inputs: NDArray[Any]) -> Floats:
        outputs = []
        for member, row in zip(members.tolist(), inputs, strict=True):
            network = self._networks[member]
            player, memory = self._playing.get(member) or (network.copy_for_episode(), None)
            # The memory may keep the row, which the caller may go on to overwrite.
            given, memory = own_step(player, row[None].copy(), memory)
            self._playing[member] = player, memory
            own = np.array(off_device(given), dtype=float)
            if own.ndim != 2 or own.shape != (1, getattr(network, "n_outputs", own.size)):
                raise InputError(
                    f"{type(network).__name__} must give outputs of shape (rows, outputs), but "
                    f"gave {own.shape} for one row."
                )
            outputs.append(own)
        return _joined(outputs)

    def reset(self, members: Indices) -> None:
        for member in members.tolist():
            self._playing.pop(member, None)


class _Mixed:
    """Shares the members among several steppers. Each part is a list of members and a stepper."""

    def __init__(self, parts: list[tuple[list[int], Stepper]], count: int) -> None:
        self._steppers = [stepper for _, stepper in parts]
        self._parts, self._places = np.empty((2, count), np.intp)
        for part, (members, _) in enumerate(parts):
            self._parts[members], self._places[members] = part, np.arange(len(members))

    def step(self, members: Indices, inputs: NDArray[Any]) -> Floats:
        parts, places, given = self._parts[members], self._places[members], []
        for part, stepper in enumerate(self._steppers):
            if len(rows := np.flatnonzero(parts == part)):
                given.append(stepper.step(places[rows], inputs[rows]))
        joined = _joined(given)
        outputs = np.empty_like(joined)
        outputs[parts.argsort(kind="stable")] = joined
        return outputs

    def reset(self, members: Indices) -> None:
        for part, stepper in enumerate(self._steppers):
            stepper.reset(self._places[members[self._parts[members] == part]])


def _joined(outputs: list[Floats]) -> Floats:
    if len(widths := {x.shape[1] for x in outputs}) > 1:
        raise InputError(
            f"The members give different numbers of outputs: {sorted(widths)}. Put each kind in a "
            "Population of its own."
        )
    return np.concatenate(outputs)

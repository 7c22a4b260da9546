"""Where a module's parameters sit in the flat genome, and which genes belong together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from neuroevo.base.types import Indices, Mask
from neuroevo.networks.wiring import grouped
from neuroevo.torch.parametrized import holds_signs

_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


class Slot(NamedTuple):
    """A parameter that evolves. A shared one belongs to the first submodule that has it."""

    owner: nn.Module
    name: str
    genes: slice

    @property
    def parameter(self) -> Tensor:
        return self.owner.get_parameter(self.name)

    @property
    def indices(self) -> Indices:
        return np.arange(self.genes.start, self.genes.stop)


def slots_of(module: nn.Module) -> list[Slot]:
    """In the order of `module.parameters()`."""
    slots, seen, end = [], set(), 0
    for owner in module.modules():
        for name, parameter in owner.named_parameters(recurse=False):
            if parameter.requires_grad and parameter.numel() and id(parameter) not in seen:
                seen.add(id(parameter))
                slots.append(Slot(owner, name, slice(end, end + parameter.numel())))
                end += parameter.numel()
    return slots


def mask_of(slots: list[Slot]) -> Mask:
    """What gradients leave alone stays: a padding row, and the signs of an orthogonal weight."""
    mask = np.ones(slots[-1].genes.stop, dtype=bool)
    for slot in slots:
        is_table = isinstance(slot.owner, nn.Embedding | nn.EmbeddingBag) and slot.name == "weight"
        own = mask[slot.genes].reshape(slot.parameter.shape)
        if is_table and slot.owner.padding_idx is not None:
            own[slot.owner.padding_idx] = False
        elif holds_signs(slot.owner):
            diagonal = np.arange(min(own.shape[-2:]))
            own[..., diagonal, diagonal] = False
    return mask


def by_layer(slots: list[Slot]) -> list[Indices]:
    return [np.concatenate([slot.indices for slot in own]) for own in _by_owner(slots)]


def by_unit(slots: list[Slot]) -> list[Indices]:
    """Within a layer, parameters with equally many rows share their units."""
    units = []
    for own in _by_owner(slots):
        alike: dict[object, list[tuple[Indices, Indices]]] = defaultdict(list)
        for slot in own:
            rows = _row_of_each_gene(slot)
            alike[_stack_of(slot), rows.max()].append((slot.indices, rows))
        for pairs in alike.values():
            genes, rows = map(np.concatenate, zip(*pairs, strict=True))
            units += [genes[unit] for unit in grouped(rows)]
    return units


def _by_owner(slots: list[Slot]) -> Iterator[list[Slot]]:
    owned = defaultdict(list)
    for slot in slots:
        owned[id(slot.owner)].append(slot)
    return iter(owned.values())


def _row_of_each_gene(slot: Slot) -> Indices:
    shape, places = [*slot.parameter.shape, 1], np.arange(slot.parameter.numel())
    rows: Indices = places // (len(places) // shape[0])
    if isinstance(slot.owner, _TRANSPOSED) and slot.name == "weight":
        # Its axes are the input channel, and the output channel within the group.
        group = rows // (shape[0] // slot.owner.groups)
        rows = group * shape[1] + places // (len(places) // (shape[0] * shape[1])) % shape[1]
    return rows


def _stack_of(slot: Slot) -> str:
    """The layer and direction within a recurrent submodule, as in "_l1_reverse"."""
    found = re.search(r"_l\d+.*", slot.name) if isinstance(slot.owner, nn.RNNBase) else None
    return found[0] if found else ""

"""Where a module's parameters sit in the flat genome, and which genes belong together."""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.base.types import Indices, Mask
from neuroevo.networks.wiring import grouped

_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


class Slot(NamedTuple):
    """A parameter that evolves, and its place in the genome.

    The owner of a shared parameter is the first submodule that has it.
    """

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
    """Return the parameters that require gradients, in the order of `module.parameters()`."""
    slots, seen, end = [], set(), 0
    for owner in module.modules():
        for name, parameter in owner.named_parameters(recurse=False):
            if parameter.requires_grad and parameter.numel() and id(parameter) not in seen:
                seen.add(id(parameter))
                slots.append(Slot(owner, name, slice(end, end + parameter.numel())))
                end += parameter.numel()
    return slots


def mask_of(slots: list[Slot]) -> Mask:
    """Mark the genes that may move, (genes,).

    The values that gradients never move stay fixed here too. They are an embedding's padding row,
    and the signs that `orthogonal` keeps on a weight's diagonal under Householder's map.
    """
    mask = np.ones(slots[-1].genes.stop, dtype=bool)
    for slot in slots:
        is_table = isinstance(slot.owner, nn.Embedding | nn.EmbeddingBag) and slot.name == "weight"
        own = mask[slot.genes].reshape(slot.parameter.shape)
        if is_table and slot.owner.padding_idx is not None:
            own[slot.owner.padding_idx] = False
        elif _is_householder(slot.owner):
            diagonal = np.arange(min(own.shape[-2:]))
            own[..., diagonal, diagonal] = False
    return mask


def _is_householder(owner: nn.Module) -> bool:
    first = owner[0] if isinstance(owner, nn.utils.parametrize.ParametrizationList) else None
    return getattr(getattr(first, "orthogonal_map", None), "name", "") == "householder"


class BlockLayout:
    """Turns candidates' genes for one block into values of the parameters that it touches.

    Args:
        values: A tensor for each slot, which supplies all genes outside the block.

    Attributes:
        slots: The numbers of the slots that the block touches.
    """

    def __init__(self, slots: list[Slot], values: list[Tensor], block: Indices) -> None:
        ends = np.array([slot.genes.stop for slot in slots])
        counts = np.bincount(ends.searchsorted(block, "right"))
        self.slots = np.flatnonzero(counts).tolist() or [0]  # A block may be empty.
        self._values, self._touched = values, [values[k] for k in self.slots]
        genes = np.concatenate([slots[k].indices for k in self.slots])
        self._places = None  # The block's places among those genes, unless it is all of them.
        if not np.array_equal(genes, block):
            self._places = torch.tensor(genes.searchsorted(block), device=values[0].device)

    def parameters(self, chunk: Tensor) -> list[Tensor]:
        """Turn genes, (candidates, block), into each touched slot's (candidates, *shape) values."""
        if self._places is not None:
            held = torch.cat([x.flatten().to(chunk.dtype) for x in self._touched])
            chunk = held.repeat(len(chunk), 1).index_copy_(1, self._places, chunk)
        pairs = zip(chunk.split([x.numel() for x in self._touched], 1), self._touched, strict=True)
        return [genes.to(x.dtype).contiguous().view(-1, *x.shape) for genes, x in pairs]

    def among_all(self, own: list[Tensor]) -> list[Tensor]:
        """Return a tensor for every slot, given a candidate's `own` for the touched slots."""
        changed = dict(zip(self.slots, own, strict=True))
        return [changed.get(k, value) for k, value in enumerate(self._values)]


def by_layer(slots: list[Slot]) -> list[Indices]:
    """Return the genes of each submodule's own parameters."""
    return [np.concatenate([slot.indices for slot in own]) for own in _by_owner(slots)]


def by_unit(slots: list[Slot]) -> list[Indices]:
    """List the genes of each unit. In a layer, parameters with equally many rows share units."""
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


def _by_owner(slots: list[Slot]) -> list[list[Slot]]:
    return [list(own) for _, own in itertools.groupby(slots, lambda slot: id(slot.owner))]


def _row_of_each_gene(slot: Slot) -> Indices:
    shape, places = [*slot.parameter.shape, 1], np.arange(slot.parameter.numel())
    rows: Indices = places // (len(places) // shape[0])
    if isinstance(slot.owner, _TRANSPOSED) and slot.name == "weight":
        # This weight's axes are the input channel, and the output channel within the group.
        group = rows // (shape[0] // slot.owner.groups)
        rows = group * shape[1] + places // (len(places) // (shape[0] * shape[1])) % shape[1]
    return rows


def _stack_of(slot: Slot) -> str:
    """Return the layer and direction within a recurrent submodule, as in "_l1_reverse"."""
    found = re.search(r"_l\d+.*", slot.name) if isinstance(slot.owner, nn.RNNBase) else None
    return found[0] if found else ""

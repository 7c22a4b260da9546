"""Where a module's parameters sit in the flat genome, and which genes belong together."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks.wiring import grouped
from neuroevo.torch.repeats import repeats_in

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


def chosen(module: nn.Module, only: str | Iterable[str] | None) -> list[Tensor]:
    """Return the parameters that require gradients, and that the option `only` names if given."""
    named = module.named_parameters(remove_duplicate=False)
    live = [(name, x) for name, x in named if x.requires_grad and x.numel()]
    patterns = ["*"] if only is None else [*only] if isinstance(only, list | tuple) else [only]
    if not (patterns and all(isinstance(x, str) for x in patterns)):
        raise InputError(f"only must be a name or a list of names, not {only!r}.")
    found: dict[int, Tensor] = {}
    for pattern in patterns:
        own = [x for name, x in live if fnmatchcase(f"{name}.", f"{pattern}.*")]
        own = own or [x for name, x in live if fnmatchcase(f"{name}.", f"*.{pattern}.*")]
        if not own:
            raise InputError(
                f"only={pattern!r} matches no parameter that requires gradients. Those have names "
                f"from {live[0][0]!r} to {live[-1][0]!r}; see module.named_parameters()."
            )
        found |= {id(x): x for x in own}
    return list(found.values())


def shape_of(slot: Slot) -> tuple[int, ...]:
    """Return the shape by which a parameter varies. One with a fixed diagonal counts as flat."""
    return (slot.parameter.numel(),) if _is_householder(slot.owner) else tuple(slot.parameter.shape)


def fixed_genes(slot: Slot) -> Indices:
    """Return the places in a flat parameter of the values that gradients never move.

    They stay fixed here too. They are an embedding's padding row, and the signs that `orthogonal`
    keeps on a weight's diagonal under Householder's map.
    """
    owner, shape = slot.owner, slot.parameter.shape
    is_table = isinstance(owner, nn.Embedding | nn.EmbeddingBag) and slot.name == "weight"
    if is_table and owner.padding_idx is not None:
        return np.arange(int(shape[1])) + int(owner.padding_idx * shape[1])
    if _is_householder(owner):
        return np.flatnonzero(np.broadcast_to(np.eye(shape[-2], shape[-1], dtype=bool), shape))
    return np.empty(0, np.intp)


def _is_householder(owner: nn.Module) -> bool:
    first = owner[0] if isinstance(owner, nn.utils.parametrize.ParametrizationList) else None
    return getattr(getattr(first, "orthogonal_map", None), "name", "") == "householder"


def groups_of(module: nn.Module, slots: list[Slot], joins_repeats: bool) -> list[Indices]:
    """List the numbers of each submodule's own slots, or of all those in each repeated block."""
    blocks = [block for members in repeats_in(module) for block in members if joins_repeats]
    home = {id(part): id(block) for block in blocks for part in block.modules()}
    homes = [home.get(id(slot.owner), id(slot.owner)) for slot in slots]
    return [np.array([*own]) for _, own in itertools.groupby(range(len(slots)), homes.__getitem__)]


def by_unit(module: nn.Module, slots: list[Slot]) -> list[Indices]:
    """List the genes of each unit. In a layer, parameters with equally many rows share units."""
    units = []
    for layer in groups_of(module, slots, joins_repeats=False):
        alike: dict[object, list[tuple[Indices, Indices]]] = defaultdict(list)
        for slot in (slots[k] for k in layer):
            rows = _row_of_each_gene(slot)
            alike[_stack_of(slot), rows.max()].append((slot.indices, rows))
        for pairs in alike.values():
            genes, rows = map(np.concatenate, zip(*pairs, strict=True))
            units += [genes[unit] for unit in grouped(rows)]
    return units


def _row_of_each_gene(slot: Slot) -> Indices:
    shape, places = [*slot.parameter.shape, 1], np.arange(slot.parameter.numel())
    rows: Indices = places // (len(places) // shape[0])
    if type(slot.owner).__name__ == "Conv1D" and hasattr(slot.owner, "nf"):
        # Hugging Face's weight is (inputs, outputs).
        rows = places % slot.parameter.shape[-1]
    elif isinstance(slot.owner, _TRANSPOSED) and slot.name == "weight":
        # This weight's axes are the input channel, and the output channel within the group.
        group = rows // (shape[0] // slot.owner.groups)
        rows = group * shape[1] + places // (len(places) // (shape[0] * shape[1])) % shape[1]
    return rows


def _stack_of(slot: Slot) -> str:
    """Return the layer and direction within a recurrent submodule, as in "_l1_reverse"."""
    found = re.search(r"_l\d+.*", slot.name) if isinstance(slot.owner, nn.RNNBase) else None
    return found[0] if found else ""

"""The copy of a user's module that all networks of a run share, and build their modules from."""

import copy
import functools
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.storage.digests import fingerprint
from neuroevo.torch.copying import copied, copy_on_write
from neuroevo.torch.devices import sent
from neuroevo.torch.digest import description_of
from neuroevo.torch.genes import fixed_genes, shape_of, slots_of
from neuroevo.torch.spectral_norm import has_spectral_norm, renew_spectral_norms
from neuroevo.torch.stages import Reading, Stages, global_hooks

T = TypeVar("T")

_UNPICKLED = ("_idle", "_remembered", "mask")


def check_module(module: object) -> None:
    """Refuse a module whose parameters cannot evolve."""
    if not isinstance(module, nn.Module):
        hint = f" Call it: {module.__name__}(...)." if isinstance(module, type) else ""
        raise InputError(f"module must be a torch.nn.Module, not {module!r}.{hint}")
    for part in module.modules():
        if isinstance(part, torch.jit.ScriptModule | nn.DataParallel) or "_orig_mod" in dir(part):
            raise InputError(
                f"A {type(part).__name__} wraps or compiles a module, whose parameters then "
                "cannot be swapped. Give the plain module."
            )
    for name, parameter in module.named_parameters():
        if nn.parameter.is_lazy(parameter):
            raise InputError(f"The parameter {name} has no shape yet. Call the module once first.")
        if parameter.is_meta:
            raise InputError(f"The parameter {name} has no values. Load or draw them first.")
        if parameter.requires_grad and parameter.is_complex():
            raise InputError(f"The parameter {name} is complex, and genes are real. Freeze it.")
    if not slots_of(module):
        raise InputError(
            "The module has no parameter that requires gradients, and so no genes. Call "
            "requires_grad_(True) on the part that is to evolve, or load a peft adapter with "
            "is_trainable=True."
        )


class Skeleton:
    """All of a module but the values of its genes.

    Attributes:
        module: The one full copy of the user's module. It is never run or changed.
        ending: The output function that the module ends in, which problems then apply for it.
        reading: What wraps the module for a problem that needs more than its outputs, or None.
        chunk_size: The option of `TorchNetwork`.
        slots: The parameters that evolve.
        flags: Whether each parameter requires gradients in the user's module.
        shapes: The shape by which each slot varies.
        fixed: For each slot, the places of the values that never move. See `fixed_genes`.
        first_values: The module's own value for each slot.
        dtype: The float type of the module.
        gene_type: The float type of the genome.
        has_spectral_norm: Whether a weight that evolves is under `spectral_norm`.
    """

    reading: Reading | None
    _hooked_in: int | None = None  # The process that pickled it, if that had a global hook.

    def __init__(
        self,
        module: nn.Module,
        evolving: list[Tensor],
        is_shared: bool,
        device: torch.device,
        recurrent: bool,
        ending: str | None,
        chunk_size: int | None,
    ) -> None:
        self._is_shared, self.reading = is_shared, None
        try:
            self.module = copied(module, lambda x: self._own(x, lambda x: sent(x, device)))
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"The module cannot be copied ({error}). Make copy.deepcopy work on it."
            ) from error
        kept, self.flags = set(map(id, evolving)), [x.requires_grad for x in module.parameters()]
        for original, own in zip(module.parameters(), self.module.parameters(), strict=True):
            if own.requires_grad_(id(original) in kept).requires_grad:
                own.data = own.data.contiguous()  # The genes lie in this order.
        for part in self.module.modules():
            if isinstance(part, nn.TransformerEncoder):
                # Nested tensors make padded steps 0, but only without batching and gradients.
                part.use_nested_tensor = False
        self.device, self.recurrent, self.ending = device, recurrent, ending
        self.chunk_size, self.slots = chunk_size, slots_of(self.module)
        self.first_values = [slot.parameter.detach() for slot in self.slots]
        self.shapes, self.fixed = [*map(shape_of, self.slots)], [*map(fixed_genes, self.slots)]
        self.dtype = next(x.dtype for x in self.module.parameters() if x.is_floating_point())
        # Genes in half precision would lose small steps, so they are at least float32.
        is_double = any(x.dtype == torch.float64 for x in self.first_values)
        self.gene_type = np.float64 if is_double else np.float32
        self.has_spectral_norm = has_spectral_norm(self.module)
        self.__setstate__({})

    def _own(self, tensor: Tensor, copy_of: Callable[[Tensor], Tensor]) -> Tensor:
        """Return a copy of the tensor, unless it is a parameter that the user's module shares."""
        is_shared = self._is_shared and isinstance(tensor, nn.Parameter)
        return tensor.detach() if is_shared else copy_of(tensor)

    def variant(self, ending: str | None, reading: Reading | None) -> "Skeleton":
        """Return the skeleton with this ending and reading, for the present hooks and autocast.

        Global hooks and autocast change a module's outputs from outside it, so each variant makes
        its own trial calls.
        """
        key = ending, reading, self._surroundings()
        if key == (self.ending, self.reading, self._made_in):
            return self
        other = self.remembered(key, lambda: copy.copy(self))
        other.ending, other.reading = ending, reading
        return other

    def _surroundings(self) -> Hashable:
        kind = self.device.type
        is_cast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        return global_hooks(), is_cast

    def remembered(self, key: Hashable, find: Callable[[], T]) -> T:
        """Return the result of `find()`, which is called once for each key. It is not pickled."""
        if key not in self._remembered:
            self._remembered[key] = find()
        found: T = self._remembered[key]
        return found

    def weights_of(self, values: Sequence[Tensor]) -> Floats:
        """Return the genome that has these values in its slots."""
        weights = np.empty(self.slots[-1].genes.stop, self.gene_type)
        for slot, value in zip(self.slots, values, strict=True):
            torch.from_numpy(weights[slot.genes]).copy_(value.detach().flatten().cpu())
        return weights

    def values(self, weights: Floats) -> list[Tensor]:
        """Return the genome as a tensor for each slot, on the device and in the genome's type."""
        pairs = zip(self.slots, self.first_values, strict=True)
        return [self.send(weights[slot.genes].reshape(like.shape)) for slot, like in pairs]

    def send(self, array: Floats | Indices) -> Tensor:
        """Return a copy of the array on the device."""
        return torch.tensor(array, device=self.device)

    @functools.cached_property
    def mask(self) -> Mask:
        """An array, (genes,), that is False for each gene in `fixed` and True for all others."""
        mask = np.ones(self.slots[-1].genes.stop, dtype=bool)
        for slot, fixed in zip(self.slots, self.fixed, strict=True):
            mask[slot.genes][fixed] = False
        mask.flags.writeable = False
        return mask

    def built(self, values: Sequence[Tensor], may_share: bool = True) -> Stages:
        """Return an independent copy with these values in its slots, in evaluation mode.

        With `may_share`, it shares the unchanged parameters that the skeleton shares with the user.
        """
        if self._hooked_in not in (None, os.getpid()) and not global_hooks():
            raise InputError(
                "The module came from a process with a global forward hook, which this process "
                "lacks. Register the hook on the module's own layers, or give n_jobs=1."
            )
        triples = zip(self.slots, values, self.first_values, strict=True)
        own = {id(slot.parameter): copy_on_write(x) for slot, x, old in triples if x is not old}
        other = functools.partial(self._own, copy_of=copy_on_write) if may_share else copy_on_write
        module = copied(self.module, lambda x: own[id(x)] if id(x) in own else other(x))
        module.eval()  # This comes last, since a layer may then fold its parameters together.
        for part in module.modules():
            if isinstance(part, nn.RNNBase):  # cuDNN warns of weights that lie apart, as copies do.
                part.flatten_parameters()
        if self.has_spectral_norm:
            renew_spectral_norms(module)
        return Stages(module, self.device, self.recurrent, self.ending, self.reading)

    @contextmanager
    def borrowed(self) -> Iterator[Stages]:
        """Lend a working copy for `Stages.run`. No other thread has it meanwhile."""
        try:
            stages = self._idle.pop()
        except IndexError:
            stages = self.built(self.first_values)
        yield stages
        self._idle.append(stages)

    @functools.cached_property
    def description(self) -> list[Any]:
        """Return what tells this module from another, apart from its genes."""
        return description_of(self.module)

    @functools.cached_property
    def digest(self) -> str:
        return fingerprint(self.description)

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: x for name, x in vars(self).items() if name not in _UNPICKLED}
        return kept | {"_hooked_in": os.getpid() if global_hooks() else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._idle: list[Stages] = []
        self._remembered: dict[Hashable, Any] = {}
        self._made_in = self._surroundings()

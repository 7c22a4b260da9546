"""All of a module but the values of its genes. Every network of a run shares one."""

import copy
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.storage.fingerprint import fingerprint
from neuroevo.torch.copies import copied, until_written
from neuroevo.torch.description import description_of
from neuroevo.torch.genome import slots_of
from neuroevo.torch.hooks import global_hooks
from neuroevo.torch.machine import fetched
from neuroevo.torch.parametrized import has_spectral_norm, renew_spectral_norms
from neuroevo.torch.stages import Rebuilding, Stages

_SHAKE = 0.03


def check_module(module: object) -> None:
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
            "requires_grad_(True) on the part that is to evolve."
        )


class Skeleton:
    """It holds the one real copy of the user's module, which is never run or changed.

    Attributes:
        ending: The output function that the module ends in, which problems then apply for it.
        has_spectral_norm: Whether a weight that evolves is under one.
        known: What trying the module has shown, by any key. It is not pickled.
    """

    _hooked_in: int | None = None  # The process that pickled it, if that had a global hook.

    def __init__(
        self, module: nn.Module, device: torch.device, recurrent: bool, ending: str | None
    ) -> None:
        try:
            self.module = copied(module, lambda x: _sent(x, device))
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"The module cannot be copied ({error}). Make copy.deepcopy work on it."
            ) from error
        for part in self.module.modules():
            if isinstance(part, nn.TransformerEncoder):
                # With them, padded steps are 0 only if there is no batching and no gradient.
                part.use_nested_tensor = False
        self.device, self.recurrent, self.ending = device, recurrent, ending
        self.slots = slots_of(self.module)
        self.first_values = [slot.parameter.detach() for slot in self.slots]
        self.dtype = next(x.dtype for x in self.module.parameters() if x.is_floating_point())
        # Half precision would lose small steps, so its genes are single too.
        is_double = any(x.dtype == torch.float64 for x in self.first_values)
        self.gene_type = np.float64 if is_double else np.float32
        self.has_spectral_norm = has_spectral_norm(self.module)
        self.__setstate__({})

    def variant(self, ending: str | None) -> "Skeleton":
        """The same module with that ending, which knows only what holds in today's surroundings."""
        key = ending, self._surroundings()
        if key == (self.ending, self._known_in):
            return self
        if key not in self.known:
            other = copy.copy(self)
            other.ending, self.known[key] = ending, other
        found: Skeleton = self.known[key]
        return found

    def _surroundings(self) -> object:
        """What changes a module's outputs from outside it."""
        kind = self.device.type
        return global_hooks(), torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(
            kind
        )

    def weights_of(self, module: nn.Module) -> Floats:
        """The genome of a module that is built like this one."""
        parts = [fetched(x.parameter) for x in slots_of(module)]
        return np.concatenate([part.numpy().ravel() for part in parts], dtype=self.gene_type)

    def values(self, weights: Floats) -> list[Tensor]:
        """A tensor on the device for each slot."""
        flat = torch.tensor(weights, device=self.device)
        pairs = zip(self.slots, self.first_values, strict=True)
        return [flat[slot.genes].view(like.shape).to(like.dtype) for slot, like in pairs]

    def shaken(self) -> list[Tensor]:
        """Values for trials, near the first ones. Zeros would hide what the module does."""
        shifts = np.random.default_rng(0).random(self.slots[-1].genes.stop, dtype=np.float32)
        pairs = zip(self.first_values, self.values(_SHAKE * (2 * shifts - 1)), strict=True)
        return [value + shift for value, shift in pairs]

    def built(self, values: Sequence[Tensor]) -> Stages:
        """An independent copy with these values in its slots, in evaluation mode."""
        if self._hooked_in not in (None, os.getpid()) and not global_hooks():
            raise InputError(
                "The module came from a process with a global forward hook, which this process "
                "lacks. Register the hook on the module's own layers, or give n_jobs=1."
            )
        own = {id(slot.parameter): x.clone() for slot, x in zip(self.slots, values, strict=True)}
        module = copied(self.module, lambda x: own[id(x)] if id(x) in own else until_written(x))
        module.eval()  # Only now, since a layer may then fold its parameters together.
        for part in module.modules():
            if isinstance(part, nn.RNNBase):  # cuDNN warns of weights that lie apart, as copies do.
                part.flatten_parameters()
        if self.has_spectral_norm:
            renew_spectral_norms(module)
        return Stages(module, self.device, self.recurrent, self.ending)

    @contextmanager
    def borrowed(self, rebuilding: bool = False) -> Iterator[Stages]:
        """A working copy, for `Stages.between`."""
        try:
            stages = self._idle.pop()
        except IndexError:
            stages = self.built(self.first_values)
        yield Rebuilding(self.built, stages) if rebuilding else stages
        self._idle.append(stages)

    @functools.cached_property
    def description(self) -> list[Any]:
        return description_of(self.module)

    @functools.cached_property
    def digest(self) -> str:
        return fingerprint(self.description)

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: x for name, x in vars(self).items() if name not in ("_idle", "known")}
        return kept | {"_hooked_in": os.getpid() if global_hooks() else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._idle: list[Stages] = []
        self.known: dict[object, Any] = {}
        self._known_in = self._surroundings()


def _sent(tensor: Tensor, device: torch.device) -> Tensor:
    try:
        return tensor.detach().to(device, copy=True)
    except TypeError as error:
        raise InputError(
            f"The device '{device}' cannot hold the module's {tensor.dtype} values ({error}). "
            "Give module.float(), or device='cpu'."
        ) from error

"""All of a module but the values of its genes. Every network of a run shares one."""

import functools
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo._torch.copies import copied, tensors_in, until_written
from neuroevo._torch.genome import slots_of
from neuroevo._torch.stages import Stages
from neuroevo._types import Floats
from neuroevo.checks import InputError

_HASHED_AT_ONCE = 1_000_000
_OF_EVERY_MODULE = set(vars(nn.Module()))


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
        known: What trying the module has shown, by any key. It is not pickled.
    """

    def __init__(self, module: nn.Module, device: torch.device, recurrent: bool) -> None:
        try:
            self.module = copied(module, lambda x: x.detach().to(device, copy=True)).eval()
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"The module cannot be copied ({error}). Make copy.deepcopy work on it."
            ) from error
        self.device, self.recurrent, self.slots = device, recurrent, slots_of(self.module)
        self.dtype = next(x.dtype for x in self.module.parameters() if x.is_floating_point())
        self.forms = [(slot.parameter.shape, slot.parameter.dtype) for slot in self.slots]
        # Half precision would lose small steps, so its genes are single too.
        is_double = any(dtype == torch.float64 for _, dtype in self.forms)
        self.gene_type = np.float64 if is_double else np.float32
        self.__setstate__({})

    def weights_of(self, module: nn.Module) -> Floats:
        """The genome of a module that is built like this one."""
        parts = [x.parameter.detach().to("cpu", torch.float64, copy=True) for x in slots_of(module)]
        return np.concatenate([part.numpy().ravel() for part in parts], dtype=self.gene_type)

    def values(self, weights: Floats) -> list[Tensor]:
        """A tensor on the device for each slot."""
        flat = torch.tensor(weights, device=self.device)
        pairs = zip(self.slots, self.forms, strict=True)
        return [flat[slot.genes].view(shape).to(dtype) for slot, (shape, dtype) in pairs]

    def built(self, weights: Floats) -> nn.Module:
        """An independent module with these genes."""
        pairs = zip(self.slots, self.values(weights), strict=True)
        own = {id(slot.parameter): value.clone() for slot, value in pairs}
        return copied(self.module, lambda x: own[id(x)] if id(x) in own else until_written(x))

    def new_stages(self) -> Stages:
        return Stages(copied(self.module, until_written), self.recurrent)

    @contextmanager
    def borrowed(self) -> Iterator[Stages]:
        try:
            stages = self._idle.pop()
        except IndexError:
            stages = self.new_stages()
        yield stages
        self._idle.append(stages)

    @functools.cached_property
    def description(self) -> tuple[Any, ...]:
        """Its classes, settings and fixed values. Stored files hold a digest of this."""
        evolving, names = {id(slot.parameter) for slot in self.slots}, dict[int, str]()
        parts = []
        for path, part in self.module.named_modules(remove_duplicate=False):
            tensors = []
            for name, tensor in tensors_in(part):
                first = names.setdefault(id(tensor), f"{path}.{name}")
                values = "genes" if id(tensor) in evolving else _digest(tensor)
                tensors.append((name, first, str(tensor.dtype), tuple(tensor.shape), values))
            parts.append((path, type(part), _options_of(part), tuple(tensors)))
        return tuple(parts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_idle", "known")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._idle: list[Stages] = []
        self.known: dict[object, Any] = {}


def _digest(tensor: Tensor) -> str:
    digest = hashlib.sha256()
    for part in tensor.detach().to_dense().reshape(-1).split(_HASHED_AT_ONCE):
        digest.update(part.to("cpu", copy=True).view(torch.uint8).numpy())
    return digest.hexdigest()


def _options_of(part: nn.Module) -> tuple[tuple[str, object], ...]:
    """Its plain attributes and functions. Of PyTorch's own, those that it declares constant."""
    names = set(vars(part)) - _OF_EVERY_MODULE
    if type(part).__module__.startswith("torch."):
        names &= {*getattr(part, "__constants__", ()), "num_heads", "activation"}
    found = ((name, _plain(vars(part)[name])) for name in sorted(names))
    hooks = (*part._forward_pre_hooks.values(), *part._forward_hooks.values())
    return (*found, ("hooks", _plain(hooks)))


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    is_plain = isinstance(value, int | float | str | None) or hasattr(value, "__qualname__")
    return value if is_plain else type(value)

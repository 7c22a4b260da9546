"""Describing all of a module but its genes, so that a checkpoint of another module is refused.

Stored files hold a digest of this description, so its form must not change.
"""

import enum
import functools
import hashlib
from collections.abc import Mapping
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuroevo.torch.copying import tensors_in
from neuroevo.torch.genes import slots_of
from neuroevo.torch.stages import hooks_of

_HASHED_AT_ONCE = 1_000_000
_OF_EVERY_MODULE = set(vars(nn.Module()))
_DEEPEST = 6


def description_of(module: nn.Module) -> list[Any]:
    """Return each submodule's class, settings and tensors, in a form that `fingerprint` takes."""
    evolving = {id(slot.parameter) for slot in slots_of(module)}
    names = {id(part): path for path, part in module.named_modules()}
    for path, part in module.named_modules():
        for name, tensor in tensors_in(part):
            names.setdefault(id(tensor), f"{path}.{name}")
    parts = []
    for path, part in module.named_modules(remove_duplicate=False):
        tensors = [
            (name, names[id(x)], _form(x), "genes" if id(x) in evolving else _digest(x))
            for name, x in tensors_in(part)
        ]
        settings = _plain([_settings_of(part), hooks_of(part)], names, _DEEPEST)
        parts.append((path, type(part), settings, tensors))
    return parts


def _form(tensor: Tensor) -> tuple[str, tuple[int, ...]]:
    return str(tensor.dtype), tuple(tensor.shape)


def _digest(tensor: Tensor) -> str:
    digest = hashlib.sha256()
    for part in tensor.detach().to_dense().reshape(-1).split(_HASHED_AT_ONCE):
        digest.update(part.to("cpu", copy=True).view(torch.uint8).numpy())
    return digest.hexdigest()


def _settings_of(part: nn.Module) -> dict[str, object]:
    """Return a submodule's attributes.

    For PyTorch's own classes, only the attributes that outlast a release count.
    """
    names = set(vars(part)) - _OF_EVERY_MODULE
    if type(part).__module__.startswith("torch."):
        names &= {*getattr(part, "__constants__", ()), "num_heads", "activation"}
    return {name: vars(part)[name] for name in names}


def _plain(value: Any, names: Mapping[int, str], depth: int, is_within: bool = False) -> object:
    """Return the value as plain data, with each part of the module replaced by its name in `names`.

    An object such as a config counts by its attributes, and an object within it by its class.
    """
    if id(value) in names:
        return names[id(value)]
    if isinstance(value, enum.Enum | torch.dtype):
        return str(value)
    if isinstance(value, int | float | str | None | np.generic | np.ndarray):
        return value
    if isinstance(value, Tensor):
        return _form(value), _digest(value)
    if isinstance(value, MethodType):
        return value.__func__
    if hasattr(value, "__qualname__"):
        return value
    if not depth:
        return type(value)
    inner = functools.partial(_plain, names=names, depth=depth - 1, is_within=is_within)
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    if isinstance(value, Mapping):
        return {str(inner(key)): inner(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(str(inner(item)) for item in value)
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    public = {name: x for name, x in getattr(value, "__dict__", {}).items() if name[0] != "_"}
    return type(value), None if is_within else inner(public, is_within=True)

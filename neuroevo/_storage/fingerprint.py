"""A digest of settings, which tells whether stored work belongs to them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, MethodType, ModuleType
from typing import Any

import numpy as np

from neuroevo._network.network import Network
from neuroevo._options import option_names
from neuroevo._problems.base import Problem
from neuroevo._problems.fitness import Fitness
from neuroevo._storage.own_code import behaviour, bound_constants, is_users

# Caches, and settings that cannot change a result.
_IGNORED = {"n_jobs", "_given", "_takes_rng", "_registered_with", "_layout", "clone", "map"}


def fingerprint(*values: object, code: bool = False) -> str:
    """A SHA-256 digest of strategies, networks, problems, arrays and plain values.

    Functions and classes count by their names, and a function that is not from an installed package
    also by the constants bound into it. With `code`, it counts by what it does, and by every value
    that it refers to.
    """
    return hashlib.sha256(json.dumps(_Describer(code).of(values)).encode()).hexdigest()


class _Describer:
    def __init__(self, code: bool) -> None:
        self._code = code
        self._open: list[int] = []

    def of(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self.of(value.item()) if value.dtype.kind in "biufU" else repr(value)
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, bytes | complex):
            return repr(value)
        if id(value) in self._open:
            return ["again", self._open.index(id(value))]
        self._open.append(id(value))
        described = self._compound(value)
        self._open.pop()
        return described

    def _compound(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OUT":
                return self.of(value.tolist())
            digest = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return [value.dtype.str, value.shape, digest.hexdigest()]
        if isinstance(value, list | tuple):
            return [self.of(item) for item in value]
        if isinstance(value, Mapping | set | frozenset):
            items = value.items() if isinstance(value, Mapping) else value
            return sorted((self.of(item) for item in items), key=json.dumps)
        if isinstance(value, partial):
            return self.of([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self.of([value.__self__, value.__func__])
        if isinstance(value, CodeType):
            return self.of([value.co_code.hex(), value.co_consts, value.co_names])
        if isinstance(value, ModuleType):
            return value.__name__
        if hasattr(value, "__qualname__"):
            parts = behaviour if self._code else bound_constants
            own = is_users(getattr(value, "__module__", "builtins"))
            return [value.__qualname__, self.of(list(parts(value))) if own else None]
        if isinstance(value, np.random.Generator):
            return self.of(value.bit_generator.state)
        if hasattr(value, "to_numpy"):
            return self.of([value.to_numpy(), [x.to_numpy() for x in getattr(value, "axes", ())]])
        slots = any(vars(kind).get("__slots__") for kind in type(value).__mro__)
        if slots or not hasattr(value, "__dict__"):
            return self.of(_contents(value))
        return self.of([type(value), self._settings(value)])

    def _settings(self, value: object) -> dict[str, Any]:
        settings = {k: v for k, v in vars(value).items() if k not in _IGNORED}
        if isinstance(value, Network) and value.has_weights:
            del settings["init"], settings["init_scale"]
        if not isinstance(value, Problem):
            return settings
        if isinstance(value, Fitness) and not self._code:
            # A function that raised may be mended, or replaced. Its arguments must stay.
            settings["fn"] = getattr(value.fn, "args", ()), getattr(value.fn, "keywords", {})
        # A problem may keep caches and tallies, which only their names tell from its options.
        options = set(option_names(type(value))) - _IGNORED
        named = {name: x for name, x in settings.items() if name.lstrip("_") in options}
        return named if len(named) >= len(options) else settings


def _contents(value: object) -> object:
    """What a copy would be made from."""
    try:
        recipe = value.__reduce_ex__(2)
    except TypeError:
        return type(value)
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]

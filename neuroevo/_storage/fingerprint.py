"""A digest of settings, which tells whether stored work belongs to them."""

import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from neuroevo._network.network import Network
from neuroevo._options import option_names
from neuroevo._problems.base import Problem

# Caches, and settings that cannot change a result.
_IGNORED = {"n_jobs", "_given", "_takes_rng", "_registered_with", "_layout", "clone", "map"}


def fingerprint(*values: object, code: bool = False) -> str:
    """A SHA-256 digest of strategies, networks, problems, arrays and plain values.

    Functions and classes count by their names. With `code`, those that are not from an installed
    package also count by what they do, and by the values that they refer to.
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
            own = self._code and _is_users(value.__module__)
            return [value.__qualname__, self.of(list(_behaviour(value))) if own else None]
        if isinstance(value, np.random.Generator):
            return self.of(value.bit_generator.state)
        if not hasattr(value, "__dict__"):
            return repr(value).partition(" at 0x")[0]
        return self.of([type(value), self._settings(value)])

    def _settings(self, value: object) -> dict[str, Any]:
        settings = {k: v for k, v in vars(value).items() if k not in _IGNORED}
        if isinstance(value, Network) and value.has_weights:
            del settings["init"], settings["init_scale"]
        if not isinstance(value, Problem):
            return settings
        # A problem may keep caches and tallies beside its options, and its functions may be mended.
        options = option_names(type(value))
        return {
            name: "function" if callable(setting) and not self._code else setting
            for name, setting in settings.items()
            if name.lstrip("_") in options
        }


def _is_users(module: str | None) -> bool:
    if (module or "").partition(".")[0] in ("neuroevo", "neuroevo_strategies", "builtins"):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return not file.startswith(tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))))


def _behaviour(value: Any) -> Iterator[object]:
    if isinstance(value, type):
        yield value.__bases__
        for name, member in vars(value).items():
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc")):
                yield name, member
    elif isinstance(value, FunctionType):
        yield value.__code__, value.__defaults__, value.__kwdefaults__
        yield [cell.cell_contents for cell in value.__closure__ or ()]
        names = sorted(_names_in(value.__code__))
        for found in (value.__globals__[name] for name in names if name in value.__globals__):
            yield found
            if isinstance(found, ModuleType) and _is_users(found.__name__):
                yield [vars(found).get(name) for name in names]
    else:
        yield getattr(value, "__wrapped__", None)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(const) for const in code.co_consts if isinstance(const, CodeType))
    return set(code.co_names).union(*inner)

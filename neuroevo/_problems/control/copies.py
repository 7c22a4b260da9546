"""Copies of a user's functions, which see copies of all of the user's that they name."""

import inspect
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from neuroevo._kernels import lazy

_LIBRARIES = {"numba", "numpy", "scipy", *sys.stdlib_module_names}


class Copies:
    """Later changes to the variables and arrays that the originals read do not reach them.

    Args:
        wrap: Is applied to each copied function.

    Attributes:
        values: What the functions read from outside, by name.
    """

    def __init__(self, wrap: Callable[[FunctionType], Any] = lambda function: function) -> None:
        self._wrap, self._made = wrap, dict[object, Any]()
        self.values: dict[str, Any] = {}

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        """`names` are the attributes that may be read, if it is a module."""
        if isinstance(value, FunctionType) and value.__globals__ is vars(lazy):
            value = inspect.unwrap(value)  # It was given `@compiled`.
        if isinstance(value, FunctionType) and not _is_library(value.__globals__):
            return self._made.get(value) or self._function(value)
        if isinstance(value, ModuleType) and not _is_library(vars(value)):
            return self._made.get((value, names)) or self._module(value, names)
        return value.copy() if isinstance(value, np.ndarray) else value

    def _function(self, function: FunctionType) -> Any:
        code, names = function.__code__, _names_in(function.__code__)
        namespace = {"__name__": function.__globals__.get("__name__", "")}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, namespace, None, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._made[function] = self._wrap(copy)
        for name, cell, own in zip(
            code.co_freevars, cells, function.__closure__ or (), strict=True
        ):
            cell.cell_contents = self.values[name] = self.of(own.cell_contents, names)
        namespace.update(self._named(function.__globals__, names))
        return self._made[function]

    def _module(self, module: ModuleType, names: frozenset[str]) -> ModuleType:
        # Under another name, so that it is pickled whole and not as the module.
        copy = self._made[module, names] = ModuleType(f"copy of {module.__name__}")
        vars(copy).update(self._named(vars(module), names))
        return copy

    def _named(self, namespace: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
        found = {name: self.of(namespace[name], names) for name in sorted(names & namespace.keys())}
        self.values.update(found)
        return found


def _is_library(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__", "").partition(".")[0] in _LIBRARIES


def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return frozenset(code.co_names).union(*inner)

"""Freezing the values that a user's functions read.

Numba compiles a function's globals, enclosed values and arrays in as constants. Python must go on
seeing the same values when it takes a step, even if the user changes the originals later.
"""

import builtins
import inspect
import operator
import pickle
import sys
from collections.abc import Callable, Hashable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from neuroevo.kernels import lazy

_LIBRARIES = {"numba", "numpy", "scipy", *sys.stdlib_module_names}


class Fixed(NamedTuple):
    """A variable or an array whose value has been frozen.

    Attributes:
        holder: The namespace, closure cell or array that holds it.
        value: Its value when it was frozen.
        read: Returns its present value.
    """

    name: str
    holder: object
    value: Any
    read: Callable[[], Any]

    def has_changed(self) -> bool:
        now = self.read()
        return now is not self.value and not _are_equal(now, self.value)


def _are_equal(first: Any, second: Any) -> bool:
    try:
        np.testing.assert_equal(first, second)  # This compares inside tuples, and NaN equals NaN.
    except AssertionError:
        return False
    return True


class Copies:
    """Makes frozen copies of a user's functions, and of all the user's functions that those call.

    Later changes to the variables and arrays that the originals read do not reach the copies.

    Args:
        wrap: A decorator for each copied function, such as `numba.njit`.

    Attributes:
        values: What the functions read from outside, by name.
        names: All the globals and attributes that they name.
        fixed: Each variable and array that they read, by its place.
    """

    def __init__(self, wrap: Callable[[FunctionType], Any] = lambda function: function) -> None:
        self._wrap, self._made = wrap, dict[object, Any]()
        self.values: dict[str, Any] = {}
        self.names = set[str]()
        self.fixed: dict[Hashable, Fixed] = {}

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        """Return any value frozen. Of a module, only the attributes `names` are kept."""
        if isinstance(value, FunctionType) and value.__globals__ is vars(lazy):
            value = inspect.unwrap(value)  # It was given `@compiled`.
        if isinstance(value, FunctionType) and self._is_users(value.__globals__):
            return self._made.get(value) or self._function(value)
        if isinstance(value, ModuleType) and self._is_users(vars(value)):
            return self._made.get((value, names)) or self._module(value, names)
        if isinstance(value, tuple):
            items = [self.of(item, names) for item in value]
            is_same = all(map(operator.is_, items, value))
            return value if is_same else getattr(value, "_make", tuple)(items)
        return self._array(value) if isinstance(value, np.ndarray) else value

    def _is_users(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__", "").partition(".")[0] not in _LIBRARIES

    def _array(self, array: Any) -> Any:
        return self._variable("an array", id(array), array, array.copy)

    def _variable(self, name: str, place: Hashable, holder: object, read: Callable[[], Any]) -> Any:
        if place not in self.fixed:
            self.fixed[place] = Fixed(name, holder, read(), read)
        return self.fixed[place].value

    def _function(self, function: FunctionType) -> Any:
        code, names = function.__code__, lazy.names_in(function.__code__)
        self.names |= names
        namespace: dict[str, Any] = {"__name__": function.__globals__.get("__name__", "")}
        namespace["__builtins__"] = builtins  # NumPy's methods, such as `sum`, import through it.
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, namespace, None, self.of(function.__defaults__), cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._made[function] = self._wrap(copy)
        for name, cell, own in zip(
            code.co_freevars, cells, function.__closure__ or (), strict=True
        ):
            value = self._variable(name, id(own), own, partial(getattr, own, "cell_contents"))
            cell.cell_contents = self.values[name] = self.of(value, names)
        namespace.update(self._named(function.__globals__, names))
        return self._made[function]

    def _module(self, module: ModuleType, names: frozenset[str]) -> ModuleType:
        # The copy has another name, so that it is pickled whole and not imported as the original.
        copy = self._made[module, names] = ModuleType(f"copy of {module.__name__}")
        vars(copy).update(self._named(vars(module), names))
        return copy

    def _named(self, namespace: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
        found = {}
        for name in sorted(names & namespace.keys()):
            place, read = (id(namespace), name), partial(namespace.get, name)
            value = self._variable(name, place, namespace, read)
            found[name] = self.values[name] = self.of(value, names)
        return found


class _LaterCopies(Copies):
    """Makes copies that see what `earlier` has frozen, and every other variable as it is now.

    Attributes:
        shares: Whether these copies read any data that `earlier` has frozen.
        others: For each other variable, a function that reads it, and what that gave.
    """

    def __init__(self, earlier: Copies) -> None:
        super().__init__()
        self.fixed, self.shares = earlier.fixed, False
        self.others: list[tuple[Callable[[], Any], Any]] = []

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        if isinstance(value, partial):
            keywords = {name: self.of(x) for name, x in value.keywords.items()}
            return partial(self.of(value.func), *self.of(value.args), **keywords)
        if isinstance(value, MethodType):
            return MethodType(self.of(value.__func__), value.__self__)
        return super().of(value, names)

    def _is_users(self, namespace: dict[str, Any]) -> bool:
        """Leave installed packages alone. `reset` may use any, and few would survive a copy."""
        is_read = any(x.holder is namespace for x in self.fixed.values())
        is_installed = "-packages" in str(namespace.get("__file__"))
        return super()._is_users(namespace) and (is_read or not is_installed)

    def _array(self, array: Any) -> Any:
        return super()._array(array) if id(array) in self.fixed else array

    def _function(self, function: FunctionType) -> Any:
        copy = super()._function(function)
        copy.__dict__ = function.__dict__
        return copy

    def _variable(self, name: str, place: Hashable, holder: object, read: Callable[[], Any]) -> Any:
        if place not in self.fixed:
            self.others.append((read, read()))
            return read()
        value = self.fixed[place].value
        self.shares |= not isinstance(value, ModuleType)
        return value


class InAgreement:
    """Wraps `reset`, so that it sees the values frozen for `step`, and others as they change."""

    def __init__(self, function: Any, copies: Copies) -> None:
        self._original, self._fixed = function, copies
        self._copy()

    def _copy(self) -> None:
        later = _LaterCopies(self._fixed)
        is_object = isinstance(type(self._original).__call__, FunctionType)
        copy = later.of(self._original.__call__ if is_object else self._original)
        self.function: Callable[..., Any] = copy if later.shares else self._original
        self._others = later.others

    def __call__(self, *arguments: Any) -> Any:
        return self._current()(*arguments)

    def _current(self) -> Callable[..., Any]:
        if any(read() is not value for read, value in self._others):
            self._copy()
        return self.function

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # A copy has no name to import.

        return pickle.loads, (cloudpickle.dumps(self._current()),)


def in_agreement(function: Any, copies: Copies) -> Any:
    """Wrap the function in `InAgreement` if it reads a frozen value, or else return it as is."""
    if not copies.fixed:
        return function
    agreeing = InAgreement(function, copies)
    return function if agreeing.function is function else agreeing

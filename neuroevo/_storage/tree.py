"""A strategy's state as JSON and arrays, and back.

Nothing in the file can bring code with it. A function is stored as its place in what the caller
passed, and an object is rebuilt, without its constructor, only if its class holds state.
"""

import dataclasses
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from neuroevo._network.network import Network
from neuroevo._optimizer.base import Optimizer
from neuroevo._run.search import BlockSearch
from neuroevo._run.strategy import State
from neuroevo._storage.archive import Arrays
from neuroevo.checks import InputError

_CONTAINERS: dict[str, Any] = {x.__name__: x for x in (list, tuple, set, frozenset, deque, dict)}
_GENERATORS = ("PCG64", "PCG64DXSM", "Philox", "SFC64", "MT19937")


class Code:
    """The functions and classes that a call supplies, by their place in its arguments.

    Args:
        arguments: The strategy and the network.
        first_state: What the strategy's `start` gave. Its closures would act on itself, not on a
            restored state, so they are left out.
    """

    def __init__(self, arguments: Mapping[str, object], first_state: State) -> None:
        self.functions: dict[str, Any] = {}
        self.classes: dict[str, type] = {}
        for place, value in _walk("", arguments, set()):
            self.classes[_name(type(value))] = type(value)
            if callable(value):
                self.functions[place] = value
        for _, value in _walk("", first_state, set()):
            self.classes[_name(type(value))] = type(value)
            if isinstance(value, FunctionType | np.ufunc) and not getattr(value, "__closure__", 0):
                self.functions.setdefault(getattr(value, "__qualname__", value.__name__), value)
        self.places = {id(function): place for place, function in self.functions.items()}

    def class_named(self, name: str) -> type:
        if name in self.classes:
            return self.classes[name]
        module, _, path = name.partition(":")
        if "<locals>" in path:
            return {_name(kind): kind for kind in _subclasses(State)}[name]
        found: Any = reduce(lambda owner, x: vars(owner)[x], path.split("."), sys.modules[module])
        if not isinstance(found, type) or not _holds_state(found):
            raise ValueError(f"{name} is not a class that holds a strategy's state")
        return found


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _subclasses(kind: Any) -> list[type]:
    return [x for child in kind.__subclasses__() for x in (child, *_subclasses(child))]


def _holds_state(kind: type) -> bool:
    named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return (
        named_tuple or dataclasses.is_dataclass(kind) or issubclass(kind, Optimizer | BlockSearch)
    )


def _walk(place: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if id(value) in seen:
        return
    seen.add(id(value))
    yield place, value
    parts: Any = ()
    if isinstance(value, partial):
        parts = [("func", value.func), *enumerate(value.args), *value.keywords.items()]
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, list | tuple):
        parts = enumerate(value)
    elif not callable(value) or isinstance(value, Network):
        parts = [x for x in getattr(value, "__dict__", {}).items() if x[0] != "_given"]
    for key, part in parts:
        yield from _walk(f"{place}.{key}", part, seen)


class Encoder:
    """`encode` gives JSON, and adds to `arrays`. An object met twice stays one object."""

    def __init__(self, code: Code) -> None:
        self.arrays: Arrays = {}
        self._code = code
        self._seen: dict[int, tuple[int, object]] = {}

    def encode(self, value: Any, place: str = "state") -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self._stored(np.asarray(value), place)}
        if type(value) is float and not np.isfinite(value):
            return {"float": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._code.places:
            return {"function": self._code.places[id(value)]}
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][0]}
        number = len(self._seen)
        self._seen[id(value)] = number, value
        return {"id": number, **self._compound(value, place)}

    def _stored(self, array: Any, place: str) -> str:
        if array.dtype.hasobject:
            raise _unsaveable(place, "an array of objects")
        self.arrays[name := f"array{len(self.arrays)}"] = array
        return name

    def _compound(self, value: Any, place: str) -> dict[str, Any]:
        kind = type(value)
        if kind is np.ndarray and _is_live_view(value):
            offset = value.ctypes.data - value.base.ctypes.data
            return {
                "view": [value.shape, offset, value.strides],
                "of": self.encode(value.base, place),
            }
        if kind is np.ndarray:
            return {"array": self._stored(value, place)}
        if kind is np.random.Generator:
            bits = value.bit_generator
            return {"generator": self.encode([bits.state, bits.seed_seq.state])}
        if kind is dict:
            items = [[self.encode(k), self.encode(v, f"{place}.{k}")] for k, v in value.items()]
            return {"container": "dict", "items": items}
        if kind in _CONTAINERS.values():
            items = [self.encode(item, place) for item in value]
            limit = {"maxlen": value.maxlen} if kind is deque else {}
            return {"container": kind.__name__, "items": items, **limit}
        if kind is partial:
            return {"partial": self.encode([value.func, value.args, value.keywords], place)}
        if kind is MethodType and isinstance(value.__self__, Optimizer):
            return {"method": value.__name__, "of": self.encode(value.__self__, place)}
        if kind is Network:
            names = ("sizes", "activation", "output", "shortcuts", "mask", "init", "init_scale")
            options = {name: getattr(value, name) for name in names}
            options["weights"] = value.weights if value.has_weights else None
            return {"network": self.encode(options, place)}
        if not _holds_state(kind):
            raise _unsaveable(place, f"a {kind.__name__}")
        state = list(value) if isinstance(value, tuple) else value.__getstate__()
        return {"class": _name(kind), "state": self.encode(state, place)}


def _is_live_view(array: Any) -> bool:
    """Whether it is part of an array that may change, so that a copy would not behave alike."""
    base = array.base
    whole = type(base) is np.ndarray and base.flags.forc and base.dtype == array.dtype
    return bool(whole and base.flags.writeable and 0 < array.size <= base.size)


def _unsaveable(place: str, what: str) -> InputError:
    return InputError(
        f"A checkpoint cannot hold {place}, which is {what}. Keep state in arrays, plain values, "
        "generators, dataclasses and containers of those, and register operators in __init__; or "
        "give the class __getstate__ and __setstate__ methods that convert it."
    )


class Decoder:
    """The inverse of `Encoder`."""

    def __init__(self, code: Code, arrays: Arrays) -> None:
        self._code, self._arrays = code, arrays
        self._seen: dict[int, Any] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case {"scalar": name}:
                return self._arrays[name][()]
            case {"float": text}:
                return float(text)
            case {"function": place}:
                return self._code.functions[place]
            case {"same": number}:
                return self._seen[number]
            case {"id": number}:
                self._seen[number] = self._compound(node)
                return self._seen[number]
        return node

    def _compound(self, node: dict[str, Any]) -> Any:
        match node:
            case {"array": name}:
                return self._arrays[name]
            case {"view": [shape, offset, strides], "of": encoded}:
                base = self.decode(encoded)
                if math.prod(shape) > base.size:
                    raise ValueError("a view is larger than its array")
                return np.ndarray(shape, base.dtype, base, offset, strides)
            case {"generator": encoded}:
                state, seeds = self.decode(encoded)
                make = {x: getattr(np.random, x) for x in _GENERATORS}[state["bit_generator"]]
                bits = make(np.random.SeedSequence(**{**seeds, "pool_size": 4}))
                bits.state = state
                return np.random.Generator(bits)
            case {"container": "dict", "items": items}:
                return {self.decode(key): self.decode(value) for key, value in items}
            case {"container": kind, "items": items}:
                limit = [node["maxlen"]] if kind == "deque" else []
                return _CONTAINERS[kind](map(self.decode, items), *limit)
            case {"partial": encoded}:
                function, arguments, keywords = self.decode(encoded)
                return partial(function, *arguments, **keywords)
            case {"method": name, "of": encoded}:
                owner = self.decode(encoded)
                if not isinstance(owner, Optimizer) or name.startswith("__"):
                    raise ValueError(f"{name} is not an optimizer's method")
                return MethodType(getattr(type(owner), name), owner)
            case {"network": encoded}:
                return Network(**self.decode(encoded))
        return self._instance(node, self._code.class_named(node["class"]))

    def _instance(self, node: dict[str, Any], kind: Any) -> Any:
        if issubclass(kind, tuple):
            return tuple.__new__(kind, self.decode(node["state"]))
        value = self._seen[node["id"]] = kind.__new__(kind)
        state = self.decode(node["state"])
        if hasattr(value, "__setstate__"):
            value.__setstate__(state)
        else:  # A class with slots gives two dicts.
            for part in state if isinstance(state, tuple) else [state]:
                for name, item in (part or {}).items():
                    object.__setattr__(value, name, item)
        return value

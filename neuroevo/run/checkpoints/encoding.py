"""A strategy's state as JSON and arrays, and back.

Nothing in the file can bring code with it. A function is stored as its place in what the caller
passed, and an object is rebuilt, without its constructor, only if its class holds state.
"""

import dataclasses
import math
import sys
from collections import deque
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from neuroevo.base.tags import declaration, later_options, name_of
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.optimizers.base import Optimizer
from neuroevo.run.checkpoints.known_code import Code
from neuroevo.storage.archive import Arrays
from neuroevo.storage.own_code import is_users

_CONTAINERS: dict[str, Any] = {x.__name__: x for x in (list, tuple, set, frozenset, deque, dict)}
_ADVICE = "Keep state in arrays, plain values, generators, dataclasses and containers of those."
_GENERATORS = ("PCG64", "PCG64DXSM", "Philox", "SFC64", "MT19937")


class Encoder:
    """Turns values into JSON, and collects their `arrays`. An object met twice stays one object."""

    def __init__(self, code: Code, prefix: str) -> None:
        self.arrays: Arrays = {}
        self._code, self._prefix = code, prefix
        self._holder = "the class that holds it"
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
            raise InputError(f"A checkpoint cannot hold {place}, an array of objects. {_ADVICE}")
        self.arrays[name := f"{self._prefix}{len(self.arrays)}"] = array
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
        if value is self._code.network and isinstance(value, TensorNetwork):
            return {"start network": True}  # It may be very large, and the call supplies it.
        if isinstance(value, Evolvable):
            return {"evolvable": name_of(kind), "packed": self.encode(value.pack(), place)}
        if isinstance(value, FunctionType | BuiltinFunctionType | type):
            raise InputError(
                f"A checkpoint cannot hold {place}, which is the function {value.__name__}, since "
                "it holds no code. Let the call supply it: register operators in __init__, and "
                "keep each optimizer that you start as an attribute of your strategy."
            )
        if not self._code.holds_state(kind):
            raise _unsaveable(place, kind, holder=self._holder)
        state = list(value) if isinstance(value, tuple) else value.__getstate__()
        outer, self._holder = self._holder, kind.__name__
        encoded = self.encode(state, place)
        self._holder = outer
        return {"class": name_of(kind), "state": encoded}


def _is_live_view(array: Any) -> bool:
    """Say whether this is a view of a writable array, which a copy could not stand in for."""
    base = array.base
    whole = type(base) is np.ndarray and base.flags.forc and base.dtype == array.dtype
    return bool(whole and base.flags.writeable and 0 < array.size <= base.size)


def _unsaveable(place: str, kind: type, holder: str) -> InputError:
    if is_users(kind.__module__) and kind.__module__ not in sys.builtin_module_names:
        holder = f"{kind.__name__} or {holder}"
    return InputError(
        f"A checkpoint cannot hold {place}, which is a {kind.__name__}. {_ADVICE} Or give "
        f"{holder} the methods __getstate__ and __setstate__, to convert it to those and back."
    )


class Decoder:
    """Rebuilds the values that an `Encoder` turned into JSON and arrays."""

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
            case {"evolvable": name, "packed": encoded}:
                return self._network(self._code.class_named(name), self.decode(encoded))
            case {"start network": True}:
                return self._code.network
            case {"network": encoded}:  # Version 1.
                return Network.unpack(self.decode(encoded))
        return self._instance(node, self._code.class_named(node["class"]))

    def _network(self, kind: Any, packed: dict[str, Any]) -> Any:
        start = self._code.network
        return kind.unpack(packed, start if type(start) is kind else None)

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
        for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
            if callable(field.default_factory) and not hasattr(value, field.name):  # It is newer.
                object.__setattr__(value, field.name, field.default_factory())
        if isinstance(value, Optimizer):
            for name, unused in later_options(kind).items():
                # A subclass may have a class attribute of its own under that name.
                if not any(name in vars(x) for x in kind.__mro__ if not declaration(x)):
                    value.__dict__.setdefault(name, unused)
        return value

"""The digest of settings, which tells whether a checkpoint or a study's run belongs to them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap.base import Toolbox

from neuroevo.base.options import option_names
from neuroevo.base.tags import Digested, declaration, declarations, first_options, later_options
from neuroevo.storage.own_code import bound_constants, is_users

#: The names of caches, and of settings that cannot change a result.
IGNORED = {"n_jobs", "_given", "_takes_rng", "_registered_with", "_layout", "clone", "map"}


def fingerprint(*values: object, substitute: Callable[[Any], object] | None = None) -> str:
    """Return a SHA-256 digest of some settings, as hexadecimal text.

    An object counts by the options that its class declares with `stored`, or else by its
    attributes. Functions and classes count by their names and never by their code. A function of
    your own also counts by its defaults, and by the numbers, texts and arrays that it encloses.

    Args:
        *values: Strategies, networks, problems, arrays and plain values.
        substitute: A function that is called with each value that the digest meets. It returns that
            value, or another to count in its place.
    """
    return Describer(substitute).digest(values)


class Describer:
    """Turns values into JSON, and digests that.

    Stored files hold these digests, so the description of a value must never change.

    Args:
        uses_declarations: If False, a declared class counts by its attributes like any other.
        drops_later_options: If False, a later option counts even while it changes nothing.
    """

    def __init__(
        self,
        substitute: Callable[[Any], object] | None = None,
        uses_declarations: bool = True,
        drops_later_options: bool = True,
    ) -> None:
        self._substitute, self._uses_declarations = substitute, uses_declarations
        self._drops_later_options = drops_later_options
        self._open: list[int] = []  # The containers that lead to the present value.

    def digest(self, values: tuple[object, ...]) -> str:
        return hashlib.sha256(json.dumps(self._of(values)).encode()).hexdigest()

    def _of(self, value: Any) -> Any:
        if id(value) in self._open:
            return ["again", self._open.index(id(value))]
        identity = id(value)
        if self._substitute:
            value = self._substitute(value)
        if isinstance(value, np.generic):
            return self._of(value.item()) if value.dtype.kind in "biufU" else repr(value)
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, bytes | complex):
            return repr(value)
        self._open.append(identity)
        described = self._compound(value)
        self._open.pop()
        return described

    def _compound(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OUT":
                return self._of(value.tolist())
            digest = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return [value.dtype.str, value.shape, digest.hexdigest()]
        if isinstance(value, list | tuple):
            return [self._of(item) for item in value]
        if isinstance(value, Mapping | set | frozenset):
            items = value.items() if isinstance(value, Mapping) else value
            return sorted((self._of(item) for item in items), key=json.dumps)
        if isinstance(value, partial):
            return self._of([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self._of([value.__self__, value.__func__])
        if isinstance(value, CodeType):
            return self._of([value.co_code.hex(), value.co_consts, value.co_names])
        if isinstance(value, ModuleType):
            return value.__name__
        if hasattr(value, "__qualname__"):
            is_own = is_users(getattr(value, "__module__", "builtins"))
            declared = declaration(value) if isinstance(value, type) else None
            name = declared.tag if declared else value.__qualname__
            return [name, self._of(bound_constants(value)) if is_own else None]
        if isinstance(value, np.random.Generator):
            return self._of(value.bit_generator.state)
        if hasattr(value, "to_numpy"):
            return self._of([value.to_numpy(), [x.to_numpy() for x in getattr(value, "axes", ())]])
        slots = any(vars(kind).get("__slots__") for kind in type(value).__mro__)
        if slots or not hasattr(value, "__dict__"):
            return self._of(_contents(value))
        return self._of([type(value), self._settings(value)])

    def _settings(self, value: object) -> dict[str, Any]:
        later = later_options(type(value)) if self._drops_later_options else {}
        is_declared = self._uses_declarations and declaration(type(value))
        settings = _declared_settings(value, later) if is_declared else _attributes(value)
        settings = self._without_unused(settings, later)
        for name, slot in settings.items():
            if later and isinstance(slot, partial):  # It may have been given a later option.
                keywords = self._without_unused(slot.keywords, later)
                if len(keywords) < len(slot.keywords):
                    settings[name] = partial(slot.func, *slot.args, **keywords)
        if isinstance(value, Digested):
            settings = value.digested_settings(settings)
        return {name: x for name, x in settings.items() if name not in IGNORED}

    def _without_unused(self, given: Mapping[str, Any], later: dict[str, Any]) -> dict[str, Any]:
        """Leave out each later option that has the value which gives the earlier behaviour."""
        return {
            name: value
            for name, value in given.items()
            if name.lstrip("_") not in later or self._of(value) != self._of(later[name.lstrip("_")])
        }


def _declared_settings(value: object, later: dict[str, Any]) -> dict[str, Any]:
    """Return the object's options, or its attributes if it keeps an option under another name."""
    settings, own = {}, vars(value)
    for name in {*first_options(type(value)), *later, *option_names(type(value))} - _unkept(value):
        if name not in own and f"_{name}" in own:
            settings[f"_{name}"] = own[f"_{name}"]
        elif hasattr(value, name):
            settings[name] = getattr(value, name)
        else:
            return _attributes(value)
    if isinstance(value, Toolbox):
        settings |= {slot: operator for slot, operator in own.items() if callable(operator)}
    return settings


def _attributes(value: object) -> dict[str, Any]:
    """Return the attributes that count for an object whose class does not declare its options."""
    derived = {name for found in declarations(type(value)).values() for name in found.derived}
    attributes = {name: x for name, x in vars(value).items() if name not in IGNORED | derived}
    if not (isinstance(value, Digested) and value.may_keep_tallies):
        return attributes
    # Only its name tells an option from a cache or a tally.
    options = set(option_names(type(value))) - IGNORED - _unkept(value)
    named = {name: x for name, x in attributes.items() if name.lstrip("_") in options}
    return named if len(named) >= len(options) else attributes | value.former_attributes()


def _unkept(value: object) -> set[str]:
    """Return the uncounted options, but for any whose name a subclass has another use for."""
    names = value.uncounted_options if isinstance(value, Digested) else ()
    return {name for name in names if not vars(value).keys() & {name, f"_{name}"}}


def _contents(value: object) -> object:
    """Return the parts from which `copy` or `pickle` would make the object again."""
    try:
        recipe = value.__reduce_ex__(2)
    except TypeError:
        return type(value)
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]

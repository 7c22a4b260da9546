"""A digest of settings, which tells whether stored work belongs to them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap.base import Toolbox

from neuroevo.base.options import option_names
from neuroevo.base.tags import declaration, declarations, first_options, later_options
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.storage.own_code import behaviour, bound_constants, is_in_a_site_folder, is_users

# Caches, and settings that cannot change a result.
IGNORED = {"n_jobs", "_given", "_takes_rng", "_registered_with", "_layout", "clone", "map"}


def fingerprint(
    *values: object, code: bool = False, substitute: Callable[[Any], object] | None = None
) -> str:
    """A SHA-256 digest of strategies, networks, problems, arrays and plain values.

    An object counts by the options that its class declares with `stored`, or else by its
    attributes. Functions and classes count by their names, and a function that is not from an
    installed package also by the constants bound into it. With `code`, it counts by what it does,
    and by every value that it refers to. `substitute` is called with each value that is met, and
    gives that value or another to count in its place.
    """
    return _Describer(code, substitute=substitute).digest(values)


def fingerprints_of_attributes(value: object) -> Iterator[str]:
    """As in version 1 of checkpoints, which also counted attributes that no class declares.

    The second keeps later options too, since a subclass's own attribute may have such a name.
    """
    yield _Describer(code=False, declared=False).digest((value,))
    yield _Describer(code=False, declared=False, later=False).digest((value,))


class _Describer:
    """Stored files hold its digests, so what it makes of a value must never change."""

    def __init__(
        self,
        code: bool,
        declared: bool = True,
        later: bool = True,
        substitute: Callable[[Any], object] | None = None,
    ) -> None:
        self._code, self._declared, self._substitute = code, declared, substitute
        self._knows_later = later
        self._open: list[int] = []

    def digest(self, values: tuple[object, ...]) -> str:
        return hashlib.sha256(json.dumps(self.of(values)).encode()).hexdigest()

    def of(self, value: Any) -> Any:
        if id(value) in self._open:
            return ["again", self._open.index(id(value))]
        identity = id(value)
        if self._substitute:
            value = self._substitute(value)
        if isinstance(value, np.generic):
            return self.of(value.item()) if value.dtype.kind in "biufU" else repr(value)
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
            module = getattr(value, "__module__", "builtins")
            own = is_users(module) and not (self._code and is_in_a_site_folder(module))
            declared = declaration(value) if isinstance(value, type) else None
            name = declared.tag if declared else value.__qualname__
            return [name, self.of(list(parts(value))) if own else None]
        if isinstance(value, np.random.Generator):
            return self.of(value.bit_generator.state)
        if hasattr(value, "to_numpy"):
            return self.of([value.to_numpy(), [x.to_numpy() for x in getattr(value, "axes", ())]])
        slots = any(vars(kind).get("__slots__") for kind in type(value).__mro__)
        if slots or not hasattr(value, "__dict__"):
            return self.of(_contents(value))
        return self.of([type(value), self._settings(value)])

    def _settings(self, value: object) -> dict[str, Any]:
        if isinstance(value, TensorNetwork):
            return {**value._settings(), "weights": value.weights}
        later = later_options(type(value)) if self._knows_later else {}
        if self._declared and declaration(type(value)):
            settings = _declared_settings(value, later)
        else:
            settings = _attributes(value)
        settings = self._without_unused(settings, later)
        for name, slot in settings.items():
            if later and isinstance(slot, partial):  # It may have been given a later option.
                keywords = self._without_unused(slot.keywords, later)
                if len(keywords) < len(slot.keywords):
                    settings[name] = partial(slot.func, *slot.args, **keywords)
        if isinstance(value, Network | Graph):
            if value.has_weights:
                del settings["init"], settings["init_scale"]
        elif isinstance(value, Evolvable):
            settings["mask"] = value.mask if value.has_weights else None
            settings["packed"] = value.pack() if value.has_weights else None
        if (
            "fn" in first_options(type(value))
            and hasattr(value, "block_scorer")
            and "fn" in settings
            and not self._code
        ):
            # A function that raised may be mended, or replaced. Its arguments must stay.
            settings["fn"] = (
                getattr(settings["fn"], "args", ()),
                getattr(settings["fn"], "keywords", {}),
            )
        return {name: x for name, x in settings.items() if name not in IGNORED}

    def _without_unused(self, given: Mapping[str, Any], later: dict[str, Any]) -> dict[str, Any]:
        """Without the later options that leave the behaviour as it was before them."""
        return {
            name: value
            for name, value in given.items()
            if name.lstrip("_") not in later or self.of(value) != self.of(later[name.lstrip("_")])
        }


def _declared_settings(value: object, later: dict[str, Any]) -> dict[str, Any]:
    """Or all its attributes, if it keeps an option under a name that does not show which."""
    settings, own = {}, vars(value)
    for name in {*first_options(type(value)), *later, *option_names(type(value))}:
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
    derived = {name for found in declarations(type(value)).values() for name in found.derived}
    attributes = {name: x for name, x in vars(value).items() if name not in IGNORED | derived}
    if isinstance(value, Network) or not (
        isinstance(value, Evolvable) or hasattr(value, "block_scorer")
    ):
        return attributes
    # These may keep caches and tallies, which only their names tell from their options.
    options = set(option_names(type(value))) - IGNORED
    named = {name: x for name, x in attributes.items() if name.lstrip("_") in options}
    if len(named) >= len(options):
        return named
    return {**attributes, **getattr(value, "_former_attributes", {})}


def _contents(value: object) -> object:
    """What a copy would be made from."""
    try:
        recipe = value.__reduce_ex__(2)
    except TypeError:
        return type(value)
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]

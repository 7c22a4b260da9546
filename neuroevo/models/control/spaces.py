"""What observations and actions look like, as plain data that needs no Gymnasium."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.types import Floats
from neuroevo.checks import InputError

_LEAVES = ("number", "whole", "switch", "choice")


@dataclass(frozen=True)
class Space:
    """An array of one kind of component, or a "tuple" or a "dict" of such arrays.

    Attributes:
        kind: "number"; "whole", a whole number; "switch", 0 or 1; or "choice", one of the whole
            numbers from `low` to `high`, which has an input or an output for each.
        low, high: Each component's finite limits. Only a choice has them as an observation.
        bounded: Whether the limits are a range that outputs can be stretched to.
        keys: The keys of a dict, in the order of its `parts`.
        flatten: The function that turns an observation of any other kind into numbers.
    """

    kind: str
    shape: tuple[int, ...] = ()
    dtype: str = "float64"
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    bounded: bool = False
    parts: tuple[Space, ...] = ()
    keys: tuple[Hashable, ...] = ()
    flatten: Callable[[Any], Any] | None = None

    def plain(self) -> dict[str, Any]:
        """Describe the space in values that a file's JSON header can hold."""
        if self.flatten:
            raise InputError(
                "A file cannot describe these observations. Wrap the environment in "
                "gymnasium.wrappers.FlattenObservation."
            )
        parts = [part.plain() for part in self.parts]
        return {**vars(self), "parts": parts, "keys": _plain_key(self.keys)}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Space:
        """Rebuild a space from what `plain` gave, and check it."""
        space = cls(
            checks.choice("space", plain["kind"], (*_LEAVES, "tuple", "dict")),
            tuple(checks.integer("shape", size, at_least=0) for size in plain["shape"]),
            str(np.dtype(plain["dtype"])),
            tuple(checks.number("low", limit) for limit in plain["low"]),
            tuple(checks.number("high", limit) for limit in plain["high"]),
            bool(plain["bounded"]),
            tuple(map(cls.from_plain, plain["parts"])),
            _plain_key(plain["keys"]),
        )
        limited = space.low or space.high or space.kind == "choice"
        if limited and not len(space.low) == len(space.high) == space.components:
            raise ValueError("a space's limits do not fit its shape")
        limits = np.array([space.low, space.high])
        if np.any(limits[0] > limits[1]) or (space.kind == "choice" and np.any(limits % 1)):
            raise ValueError("a space has wrong limits")
        if (space.kind in _LEAVES and space.parts) or np.dtype(space.dtype).kind not in "biuf":
            raise ValueError("a space has wrong parts or a wrong type")
        return space

    def leaves(self) -> Iterator[Space]:
        """Yield the arrays that the space consists of, in order."""
        if self.kind in _LEAVES:
            yield self
        for part in self.parts:
            yield from part.leaves()

    @property
    def components(self) -> int:
        """How many numbers one observation or action has."""
        return sum(math.prod(leaf.shape) for leaf in self.leaves())

    @property
    def units(self) -> int:
        """How many input or output units a network needs for this space."""
        return sum(
            int(sum(x.high) - sum(x.low)) + len(x.low) if x.kind == "choice" else x.components
            for x in self.leaves()
        )

    def flattened(self, value: Any) -> Floats:
        """Turn an observation into inputs, in the order of `gymnasium.spaces.flatten`."""
        if self.kind not in _LEAVES:
            keys = self.keys or range(len(self.parts))
            pairs = zip(self.parts, keys, strict=True)
            rows = [part.flattened(value[key]) for part, key in pairs]
            return np.concatenate(rows) if rows else np.empty(0)
        flat = np.asarray(self.flatten(value) if self.flatten else value, dtype=np.float64).ravel()
        if self.kind != "choice":
            return flat
        if len(flat) != len(self.low) or np.any((flat < self.low) | (flat > self.high)):
            raise InputError(f"The observation {value!r} is not within {self.low} to {self.high}.")
        ranges = zip(flat, self.low, self.high, strict=True)
        return np.concatenate([np.arange(a, b + 1) == x for x, a, b in ranges], dtype=np.float64)

    def formed(self, components: Floats) -> Any:
        """Build the action with these numbers, as an environment's `step` takes it."""
        if self.kind not in _LEAVES:
            ends = np.cumsum([part.components for part in self.parts])[:-1]
            values = map(Space.formed, self.parts, np.split(components, ends))
            is_dict = self.kind == "dict"
            return dict(zip(self.keys, values, strict=True)) if is_dict else tuple(values)
        if self.kind == "choice" and not self.shape:
            return int(components[0])
        return components.astype(self.dtype).reshape(self.shape)[()]


def _plain_key(key: Any) -> Any:
    """Return an equal key that JSON can hold. This also undoes JSON's turning tuples into lists."""
    if isinstance(key, tuple | list):
        return tuple(map(_plain_key, key))
    key = key.item() if isinstance(key, np.generic) else key
    if not isinstance(key, str | int | float | None):
        raise InputError(
            f"A file cannot hold the key {key!r} of a Dict space. Use text, numbers or tuples of "
            "those as keys."
        )
    return key

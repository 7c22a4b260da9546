"""Inputs and outputs that have names, as a tokenizer and a Hugging Face model give them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, Self

from torch import Tensor


class Fields:
    """Several tensors that have the rows first, and are cut into rows together."""

    def __init__(self, parts: dict[str, Any]) -> None:
        self.parts = parts

    def _each(self, change: Callable[[Any], Any]) -> Self:
        other = copy.copy(self)
        other.parts = {name: change(x) for name, x in self.parts.items()}
        return other

    def clone(self) -> Self:
        return self._each(lambda x: x.clone())

    def __getitem__(self, rows: Any) -> Self:
        return self._each(lambda x: x[rows])

    def __setitem__(self, rows: Any, other: Fields) -> None:
        for name, x in self.parts.items():
            x[rows] = other.parts[name]

    def __len__(self) -> int:
        return len(leaves_of(self)[0])


def leaves_of(rows: Tensor | Fields) -> list[Tensor]:
    """Return the tensors that make up the rows."""
    if isinstance(rows, Fields):
        return [leaf for part in rows.parts.values() for leaf in leaves_of(part)]
    return [rows]


def as_arguments(rows: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the positional and keyword arguments that give these rows to a module."""
    return ((), rows.parts) if isinstance(rows, Fields) else ((rows,), {})


def main_output(returned: Any) -> Any:
    """Return the logits from a `ModelOutput` or a dict, or else its only or last hidden state."""
    if isinstance(returned, Mapping):
        known = [name for name in ("logits", "last_hidden_state") if name in returned]
        if known or len(returned) == 1:
            return returned[next(iter(known or returned))]
    return returned

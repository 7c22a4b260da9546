"""Telling the user's functions from the libraries', and finding the constants bound into them."""

import dis
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType

import numpy as np

_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def is_users(module: str | None) -> bool:
    """Say whether the module of this name is neither ours, nor Python's, nor an installed one."""
    if (module or "").partition(".")[0] in ("neuroevo", "neuroevo_strategies", "builtins"):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return not file.startswith(_INSTALLED)


def bound_constants(value: object) -> list[object]:
    """Return a function's defaults, and the numbers, texts and arrays that it encloses.

    A variable that the function sets does not count.
    """
    if not isinstance(value, FunctionType):
        return []
    bound = *_enclosed(value), *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
    return [x for x in bound if isinstance(x, int | float | str | np.generic | np.ndarray)]


def _enclosed(function: FunctionType) -> Iterator[object]:
    tallies = {x.argval for x in dis.get_instructions(function) if x.opname == "STORE_DEREF"}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in tallies:
            with suppress(ValueError):  # The variable has no value yet.
                yield cell.cell_contents

"""Reads a call's arguments quickly where they are a single row, as in each frame of a game."""

from math import isfinite
from typing import Any

import numpy as np

from neuroevo.base.arrays import as_floats
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.parts import input_rows

# `float` converts each of these as NumPy would. All other types are left to `as_floats`.
_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})
_ARRAY, _FLOAT = np.ndarray, np.dtype(float)


def read_inputs(X: Any, n_inputs: int) -> tuple[Any, bool]:
    """Return a network's inputs, and whether they were given as one flat row.

    A single row, flat or in a table, becomes a new list of finite floats. Anything else becomes an
    array, which `input_rows` has yet to check.
    """
    given, kind, is_flat = X, type(X), True
    if kind is _ARRAY and X.size == n_inputs and (X.dtype is _FLOAT or X.dtype.type in _NUMBERS):
        given = X.tolist()
        kind = type(given)
    if kind is list or kind is tuple:
        if len(given) == 1 and type(given[0]) not in _NUMBERS:
            given, is_flat = given[0], False
            kind = type(given)
            if kind is _ARRAY and given.ndim == 1 and given.dtype.type in _NUMBERS:
                given, kind = given.tolist(), list
        if (kind is list or kind is tuple) and len(given) == n_inputs:
            row, total = [], 0.0
            for value in given:
                if type(value) is not float:
                    if type(value) not in _NUMBERS:
                        break
                    value = float(value)
                row.append(value)
                total += value
            else:
                if isfinite(total):
                    return row, is_flat
    return _read_slowly(as_floats("X", X), n_inputs)


def _read_slowly(array: Floats, n_inputs: int) -> tuple[Any, bool]:
    is_flat = array.ndim == 1
    if is_flat and len(array) != n_inputs:
        raise InputError(
            f"X is one row of {len(array)} numbers, but the network has {n_inputs} inputs. Give a "
            "number for each input, or a table of shape (rows, inputs)."
            + (" Use reshape(-1, 1) for one column." if n_inputs == 1 else "")
        )
    if is_flat or array.shape[:-1] == (1,):
        return input_rows(np.atleast_2d(array), n_inputs, None)[0].tolist(), is_flat
    return array, False


def checked_memory(memory: Any, shape: tuple[int, ...]) -> Floats:
    """Return a graph's memory as a float array, which must have this shape."""
    is_plain = type(memory) is _ARRAY and memory.dtype is _FLOAT
    held: Floats = memory if is_plain else as_floats("memory", memory)
    if held.shape != shape:
        raise InputError(
            f"memory must have shape {shape}, not {held.shape}. Give None at the first step, and "
            "then the memory that the last step returned."
        )
    return held

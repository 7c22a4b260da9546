"""Turning what users pass into checked arrays."""

import numpy as np
from numpy.typing import ArrayLike

from neuroevo._types import Floats
from neuroevo.checks import InputError


def as_floats(name: str, values: ArrayLike) -> Floats:
    """A float array. float32 stays float32; anything else becomes float64."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype} values")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a rectangular array of real numbers ({error}). "
            "Encode text columns and fill in missing values first."
        ) from None


def one_number(source: str, returned: object) -> float:
    """What a user's function returned, as a float."""
    value = np.asarray(returned)
    if value.size != 1 or value.dtype.kind not in "fiub":
        raise InputError(f"{source} must return one number, not {returned!r}.")
    return float(value.item())


def as_rows(name: str, values: ArrayLike) -> Floats:
    """A finite (rows, columns) array."""
    array = as_floats(name, values)
    if array.ndim != 2 or array.size == 0:
        hint = ""
        if array.ndim == 1:
            hint = " Use reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        raise InputError(
            f"{name} must be a table of shape (rows, columns) that is not empty; "
            f"its shape is {array.shape}.{hint}"
        )
    bad = ~np.isfinite(array)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        what = "NaN" if np.isnan(array[row, column]) else "an infinite value"
        raise InputError(
            f"{name} has {what} at row {row}, column {column} ({bad.sum()} missing or infinite "
            "in all). Drop those rows or impute the values."
        )
    return array

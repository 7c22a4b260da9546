"""Turning what users pass into checked arrays."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.base.types import Floats
from neuroevo.checks import InputError


def _is_tensor(kind: type) -> bool:
    """This asks the class, since a data frame has an attribute for each of its columns."""
    return hasattr(kind, "requires_grad")


def _is_masked(kind: type) -> bool:
    """This looks for an attribute, since importing `numpy.ma` takes time."""
    return issubclass(kind, np.ndarray) and hasattr(kind, "fill_value")


def off_device(values: Any) -> Any:
    """Convert a PyTorch tensor, a masked array or a list of either to plain arrays.

    Any other value is returned as it is.

    A masked entry becomes NaN, where NumPy's own conversion would drop the mask.
    """
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else ()
    if any(_is_tensor(kind) or _is_masked(kind) for kind in kinds):
        return [np.asarray(off_device(item))[()] for item in values]
    if _is_masked(type(values)):
        plain = values.data
        wider = float if plain.dtype.kind in "fiub" else object
        return np.where(values.mask, np.nan, plain.astype(wider)) if values.mask.any() else plain
    if not _is_tensor(type(values)):
        return values
    is_narrow = values.is_floating_point() and values.element_size() < 4  # NumPy has no bfloat16.
    return (values.float() if is_narrow else values).numpy(force=True)


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Convert values to a float array. float32 stays float32; anything else becomes float64."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        array = np.asarray(off_device(values))
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype} values")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a rectangular array of real numbers ({error}). "
            "Encode text columns and fill in missing values first."
        ) from None


def one_number(source: str, returned: object) -> float:
    """Convert what a user's function returned to a float."""
    value = np.asarray(off_device(returned))
    if value.size != 1 or value.dtype.kind not in "fiub":
        raise InputError(f"{source} must return one number, not {returned!r}.")
    return float(value.item())


def as_examples(name: str, values: ArrayLike) -> NDArray[Any]:
    """Return checked, finite rows of any shape. Whole numbers and truth values keep their type.

    A dict of arrays, such as a tokenizer's output, becomes one array with a field for each key.
    """
    if isinstance(values, np.ndarray) and values.dtype.names and values.ndim == 1:
        return _as_fields(name, {key: values[key] for key in values.dtype.names})
    if isinstance(values, Mapping):
        return _as_fields(name, values)
    with suppress(ValueError):  # `as_floats` says what is wrong.
        array = np.asarray(values := off_device(values))
        if array.dtype.kind in "iub" and array.size and array.ndim > 1:
            return array
        if array.dtype.kind == "f":  # A long list or a frame is converted only once.
            values = array
    array = as_floats(name, values)
    is_shaped = array.ndim > 2 and array.size
    as_rows(name, array.reshape(len(array), -1) if is_shaped else array)
    return array


def _as_fields(name: str, values: Mapping[Any, Any]) -> NDArray[Any]:
    fields = {}
    for key, given in values.items():
        own = f"{name}[{key!r}]"
        try:
            part = np.asarray(off_device(given))
        except ValueError:
            raise InputError(
                f"The rows of {own} differ in length. Give the tokenizer padding=True."
            ) from None
        checked = as_examples(own, part[:, None] if part.ndim == 1 else part)
        fields[str(key)] = checked.reshape(part.shape)
    if len(counts := {len(x) for x in fields.values()}) != 1:
        shapes = {key: x.shape for key, x in fields.items()}
        raise InputError(f"Each array in {name} must have the same rows, but they are {shapes}.")
    rows = np.empty(counts.pop(), [(key, x.dtype, x.shape[1:]) for key, x in fields.items()])
    for key, x in fields.items():
        rows[key] = x
    return rows


def as_rows(name: str, values: ArrayLike) -> Floats:
    """Convert values to a (rows, columns) array, and check that they are finite."""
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

"""Reading and keeping a problem's rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.base.arrays import as_examples, as_floats, as_rows
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.whole import LARGEST_SUM, LARGEST_UNIT, UNIT

# The limit on a sequence's steps times columns, since the kernel pads it to a whole tile.
_MAX_VALUES = 5_000_000
# An array of more than this many bytes is too large to copy without need.
_LARGE = 100_000_000
# A column suits float32 if its largest magnitude lies between _LEAST_SINGLE and _LARGEST_SINGLE,
# and its range is at least _LEAST_SPREAD times that magnitude.
_LEAST_SINGLE, _LARGEST_SINGLE, _LEAST_SPREAD = 1e-12, 1e5, 1e-3


def read_inputs(X: ArrayLike) -> tuple[NDArray[Any], str | None]:
    """Return the inputs, and their former type if a table of whole numbers became floats."""
    inputs = as_examples("X", X)
    if inputs.ndim > 2 or inputs.dtype.kind in "fV":
        return inputs, None
    return inputs.astype(np.float64), inputs.dtype.name


def as_given(inputs: NDArray[Any], whole_type: str | None) -> NDArray[Any]:
    """Undo the conversion of `read_inputs`, for a module that takes whole numbers."""
    if whole_type is None:
        return inputs
    whole = inputs.astype(whole_type)
    return whole if np.array_equal(whole, inputs) else inputs  # A subclass may have scaled them.


def column_names(X: ArrayLike) -> list[object]:
    """Return the names of a data frame's columns. An array has none."""
    return list(getattr(X, "columns", ()))


def check_rows(name: str, found: int, rows: int) -> None:
    """Refuse an argument that has another number of rows than X."""
    if found != rows:
        raise InputError(f"X has {rows} rows, but {name} has {found}. They must match.")


def read_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    """Check each row's weight in the loss, (rows,). By default all are 1."""
    if sample_weight is None:
        return np.ones(rows)
    weights = as_floats("sample_weight", sample_weight).astype(np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise InputError("sample_weight must be finite, not negative, and not all zero.")
    return weights


def frozen_copy(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only copy. A large array that nothing can write to is shared instead."""
    frozen = array if array.nbytes > _LARGE and _is_frozen(array) else np.array(array, order="C")
    frozen.flags.writeable = False
    return frozen


def _is_frozen(array: object) -> bool:
    return not isinstance(array, np.ndarray) or (
        not array.flags.writeable and _is_frozen(array.base)
    )


def precision_for(*tables: NDArray[Any]) -> type:
    """Choose float32, unless its seven digits would lose the differences between a column's values.

    That happens where the values are huge or tiny, or lie close together far from 0.
    """
    for table in tables:
        if table.dtype.kind == "f":
            low, high, size = _ranges(table)
            is_extreme = (size > _LARGEST_SINGLE) | ((size > 0) & (size < _LEAST_SINGLE))
            if np.any(is_extreme | ((low < high) & (high - size * _LEAST_SPREAD < low))):
                return np.float64
    return np.float32


def check_fits_bits(inputs: Floats, targets: Floats) -> None:
    """Refuse data that a network in whole numbers would see little of, or could not reach."""
    sizes = np.abs(inputs)
    beyond = np.sum(sizes > LARGEST_UNIT / UNIT, axis=0)
    if beyond.max() > max(1, len(inputs) // 20):
        raise InputError(
            f"With bits, an input saturates at 128, but {beyond.max():,} values in column "
            f"{beyond.argmax()} of X are larger. Standardise X first."
        )
    if 0 < sizes.max() < 1 / UNIT:
        raise InputError(
            "With bits, inputs have steps of 1/256, but all of X is smaller. Standardise X first."
        )
    if np.abs(targets).max() > LARGEST_SUM:
        raise InputError(
            f"With bits, an output stays within {LARGEST_SUM:,.0f}, but y reaches "
            f"{np.abs(targets).max():,.0f}. Standardise y first."
        )


def has_large_offset(table: NDArray[Any]) -> bool:
    """Say whether a column's values lie very close together far from 0, as raw timestamps do.

    This asks for more than `precision_for` does, because a module then gets a much slower path.
    """
    if table.dtype.names:
        return any(
            has_large_offset(table[x]) for x in table.dtype.names if table[x].dtype.kind == "f"
        )
    low, high, size = _ranges(table)
    return bool(np.any((low < high) & (high - low < 1e-4 * size) & (size > 1e3)))


def _ranges(table: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
    """Return each column's lowest value, highest value and largest size."""
    low, high = table.min(axis=0).astype(float), table.max(axis=0).astype(float)
    return low, high, np.maximum(-low, high)


def read_sequences(X: Iterable[ArrayLike], columns: list[Any]) -> tuple[list[Floats], list[Any]]:
    """Return each sequence as (steps, inputs), and the column names that all must share, if any."""
    if not np.iterable(X) or isinstance(X, Mapping) or hasattr(X, "columns"):
        raise InputError(f"X must be a list of sequences, not a {type(X).__name__}.")
    sequences: list[Floats] = []
    for k, given in enumerate(X):
        own = column_names(given)
        columns = columns or own
        if own and own != columns:
            raise InputError(f"X[{k}] must have the columns {columns}, in that order, not {own}.")
        steps = as_floats(f"X[{k}]", given)
        steps = as_rows(f"X[{k}]", steps[:, None] if steps.ndim == 1 else steps)
        if sequences and steps.shape[1] != sequences[0].shape[1]:
            raise InputError(
                f"X[{k}] has {steps.shape[1]} inputs in a step, but X[0] has "
                f"{sequences[0].shape[1]}. Each sequence must be (steps, inputs)."
            )
        if steps.size > _MAX_VALUES:
            raise InputError(
                f"X[{k}] holds {steps.size:,} values; the limit is {_MAX_VALUES:,}. Cut it up."
            )
        sequences.append(frozen_copy(steps))
    if not sequences:
        raise InputError("X holds no sequence.")
    return sequences, columns

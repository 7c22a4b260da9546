"""Reading and keeping a problem's rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo._arrays import as_examples, as_floats
from neuroevo._types import Floats
from neuroevo.checks import InputError


def read_inputs(X: ArrayLike) -> tuple[NDArray[Any], str | None]:
    """A table always becomes floats. If it held none, also the type that it had."""
    inputs = as_examples("X", X)
    if inputs.ndim > 2 or inputs.dtype.kind == "f":
        return inputs, None
    return inputs.astype(np.float64), inputs.dtype.name


def column_names(X: ArrayLike) -> list[object]:
    return list(getattr(X, "columns", ()))


def check_rows(name: str, found: int, rows: int) -> None:
    if found != rows:
        raise InputError(f"X has {rows} rows, but {name} has {found}. They must match.")


def read_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = as_floats("sample_weight", sample_weight).astype(np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise InputError("sample_weight must be finite, not negative, and not all zero.")
    return weights


def frozen_copy(array: NDArray[Any]) -> NDArray[Any]:
    frozen = array.view() if array.nbytes > 100_000_000 else np.array(array, order="C")
    frozen.flags.writeable = False
    return frozen

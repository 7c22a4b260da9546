"""A user's arrays or data frames as a data set."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo import InputError
from neuroevo_experiments._data.dataset import Dataset
from neuroevo_experiments._tables.examples import MAX_FEW_VALUES, check_classes


def dataset_of(X: Any, y: Any, task: str | None) -> Dataset:
    """Copy arrays or frames into a data set.

    Inputs with text or missing values are later prepared as a table's columns are.
    """
    inputs = _frame("X", X)
    targets, classifies = _targets(_frame("y", y), task)
    if len(inputs) != len(targets):
        raise InputError(f"X has {len(inputs):,} rows, but y has {len(targets):,}.")
    is_named = isinstance(X, pd.DataFrame)
    names = tuple(str(x) if is_named else f"x{x}" for x in inputs.columns)
    if len(set(names)) < len(names):
        raise InputError("Two columns of X have the same name. Rename one.")
    columns = {name: _column(name, x) for name, (_, x) in zip(names, inputs.items(), strict=True)}
    if all(x.dtype.kind == "f" and not np.isnan(x).any() for x in columns.values()):
        return Dataset(np.column_stack(list(columns.values())), targets, names, classifies)
    return Dataset(pd.DataFrame(columns), targets, names, classifies)


def _frame(name: str, values: Any) -> pd.DataFrame:
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Give {name}.toarray().")
    try:
        frame = pd.DataFrame(
            values if isinstance(values, pd.DataFrame | pd.Series | list) else np.asarray(values)
        )
    except (ValueError, TypeError):
        raise InputError(f"{name} must be a table, with a row for each example.") from None
    if frame.empty:
        raise InputError(f"{name} is empty.")
    return frame.infer_objects()


def _column(name: str, values: pd.Series) -> NDArray[Any]:
    if values.dtype.kind not in "biuf":
        if values.dtype.kind != "O":
            raise InputError(f"The column {name!r} holds {values.dtype}. Give numbers or text.")
        return np.array(["" if pd.isna(x) else str(x) for x in values], dtype=object)
    numbers = np.array(values.to_numpy(float, na_value=np.nan))
    if np.isinf(numbers).any():
        raise InputError(f"The column {name!r} holds an infinite value.")
    return numbers


def _targets(y: pd.DataFrame, task: str | None) -> tuple[NDArray[Any], bool]:
    """Return the targets, and whether they are classes.

    Unless `task` says otherwise, text and whole numbers with few values are classes.
    """
    if y.isna().any(axis=None):
        raise InputError("y has missing values. Leave those rows out.")
    values = np.column_stack([_column("y", column) for _, column in y.items()])
    is_text, is_single = values.dtype.kind == "O", values.shape[1] == 1
    is_whole = not is_text and not np.any(values % 1)
    has_few = is_single and is_whole and len(np.unique(values)) <= MAX_FEW_VALUES
    if task == "regression" or not (task or is_text or has_few):
        if is_text:
            raise InputError("A regression needs numbers in y, not text.")
        return values[:, 0] if is_single else values, False
    if not is_single:
        raise InputError(f"Classes need one column of labels in y, not {values.shape[1]}.")
    check_classes("y", pd.Series(values[:, 0]))
    return values[:, 0].astype(int if is_whole else str), True

"""Training, validation and test rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from neuroevo import Classification, Floats, Indices, InputError, Regression, Supervised
from neuroevo_experiments._data.catalogue import load_dataset
from neuroevo_experiments._data.dataset import Dataset
from neuroevo_experiments._tables.examples import encoded, fit_columns


@dataclass(frozen=True)
class Split:
    """A data set that is split into training, validation and test rows; see `load_split`.

    Attributes:
        X_train, y_train: The inputs, (rows, inputs), and the labels or targets to train on.
        X_validation, y_validation: The rows for choosing among networks. There may be none.
        X_test, y_test: The rows for the final score.
        classifies: Whether the targets are class labels, and not numbers to predict.
        input_names: The name of each column of the inputs.
    """

    X_train: Floats
    y_train: NDArray[Any]
    X_validation: Floats
    y_validation: NDArray[Any]
    X_test: Floats
    y_test: NDArray[Any]
    classifies: bool
    input_names: tuple[str, ...]

    def problem(self, loss: str = "mse", **options: Any) -> Supervised:
        """Return the `Classification` or the `Regression` problem of fitting the training rows.

        Args:
            loss: The name of the problem's loss, such as "mse" or "log_loss".
            **options: Further keyword arguments of the problem, such as `batch_size`.
        """
        kind = Classification if self.classifies else Regression
        return kind(self.X_train, self.y_train, loss, **options)

    def sizes(self, hidden: list[int]) -> list[int]:
        """Return the layer sizes of a `Network` for these data, from the inputs to the outputs.

        Args:
            hidden: The number of units in each hidden layer. An empty list gives no hidden layer.
        """
        outputs = len(np.unique(self.y_train)) if self.classifies else self.y_train[0].size
        return [self.X_train.shape[1], *hidden, outputs]


def load_split(
    name: str,
    seed: int = 0,
    *,
    test_fraction: float = 0.2,
    validation_fraction: float = 0.0,
    standardize: bool = True,
) -> Split:
    """Load a built-in data set, and return it as a `Split`. Classes are split in proportion.

    Args:
        name: One of `dataset_names()`. "seeds", "cancer" and "thyroid" are downloaded on first use.
        seed: The seed that decides which rows are held out.
        test_fraction: The share of all rows that become test rows. "tc", "spirals", "monks-1",
            "cancer" and "thyroid" have fixed test rows, which neither this nor the seed changes.
        validation_fraction: The share of all rows that become validation rows. Where the test rows
            are fixed, it is a share of the training rows.
        standardize: Whether to give the inputs, and a regression's targets, a mean of 0 and a
            variance of 1. The means and variances come from the training rows alone.

    >>> load_split("iris").X_test.shape
    (30, 4)
    """
    return split_of(load_dataset(name), seed, test_fraction, validation_fraction, standardize)


def split_of(
    data: Dataset, seed: int, test_fraction: float, validation_fraction: float, standardize: bool
) -> Split:
    strata, rows = data.y if data.classifies else None, np.arange(len(data.y))
    train, test = data.parts or held_out(rows, test_fraction, seed, strata)
    validation = rows[:0]
    if validation_fraction:
        share = validation_fraction / (1 if data.parts else 1 - test_fraction)
        train, validation = held_out(train, share, seed, strata)
    X, y, names = data.X, data.y, data.input_names
    if not isinstance(X, np.ndarray):
        columns, _ = fit_columns(X.iloc[train])
        if not standardize:
            columns = tuple(replace(column, mean=0.0, scale=1.0) for column in columns)
        X, names = encoded(columns, X), tuple(x for column in columns for x in column.input_names)
    elif standardize:
        X = _standardized(X, train)
    if standardize and not data.classifies:
        y = _standardized(y.reshape(len(y), -1), train).reshape(y.shape)
    return Split(
        X[train], y[train], X[validation], y[validation], X[test], y[test], data.classifies, names
    )


def _standardized(table: Floats, train: Indices) -> Floats:
    # This overrides any global setting of the user's that asks for data frames.
    scaler = StandardScaler().set_output(transform="default")
    return np.asarray(scaler.fit(table[train]).transform(table))


def held_out(
    rows: Indices, fraction: float, seed: int, labels: NDArray[Any] | None
) -> tuple[Indices, Indices]:
    """Return the rows that are kept, and those held out. A class with only one row is kept."""
    lone = np.zeros(len(rows), dtype=bool)
    if labels is not None:
        _, classes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
        lone, labels = sizes[classes] == 1, classes[sizes[classes] > 1]
    try:
        kept, held = train_test_split(
            rows[~lone], test_size=fraction, random_state=seed, stratify=labels
        )
    except ValueError:
        held = rows[:0]
    if len(held) < 2:
        raise InputError(
            f"Cannot hold out {fraction:.3g} of {len(rows)} rows: both parts need two rows, and "
            "one for each class."
        )
    return np.concatenate([kept, rows[lone]]), held

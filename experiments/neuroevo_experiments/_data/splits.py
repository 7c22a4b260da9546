"""The built-in data sets, and their splits."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from neuroevo import Classification, Floats, Indices, InputError, Regression, Supervised, checks
from neuroevo_experiments._data import downloaded, generated
from neuroevo_experiments._data.dataset import Dataset


@dataclass(frozen=True)
class Split:
    """Training and test rows of one data set."""

    X_train: Floats
    y_train: NDArray[Any]
    X_test: Floats
    y_test: NDArray[Any]
    classifies: bool
    input_names: tuple[str, ...]

    def problem(self, loss: str = "mse") -> Supervised:
        """The problem of fitting the training rows."""
        return (Classification if self.classifies else Regression)(self.X_train, self.y_train, loss)

    def sizes(self, hidden: list[int]) -> list[int]:
        """Layer sizes for these data around the hidden layers given."""
        outputs = len(np.unique(self.y_train)) if self.classifies else self.y_train[0].size
        return [self.X_train.shape[1], *hidden, outputs]


def _bundled(loader: Callable[[], Any], classifies: bool = True) -> Dataset:
    bunch = loader()
    return Dataset(bunch.data, bunch.target, tuple(map(str, bunch.feature_names)), classifies)


_LOADERS: dict[str, Callable[[], Dataset]] = {
    "iris": lambda: _bundled(datasets.load_iris),
    "wine": lambda: _bundled(datasets.load_wine),
    "breast-cancer": lambda: _bundled(datasets.load_breast_cancer),
    "digits": lambda: _bundled(datasets.load_digits),
    "diabetes": lambda: _bundled(lambda: datasets.load_diabetes(scaled=False), classifies=False),
    "seeds": downloaded.seeds,
    "cancer": downloaded.cancer,
    "thyroid": downloaded.thyroid,
    "tc": generated.tc,
    "spirals": generated.spirals,
    "monks-1": generated.monks_1,
}


def dataset_names() -> list[str]:
    """The names that `load_split` and a study's `data` key take."""
    return list(_LOADERS)


@functools.cache
def _load(name: str) -> Dataset:
    # scikit-learn's users know it as breast_cancer.
    return _LOADERS[checks.choice("data set", name.replace("_", "-"), _LOADERS)]()


def load_split(
    name: str, seed: int = 0, *, test_fraction: float = 0.2, standardize: bool = True
) -> Split:
    """A built-in data set, split by the seed; stratified where it has classes.

    tc, spirals, monks-1, cancer and thyroid have a fixed split, which the seed does not change.

    `standardize` gives the inputs, and a regression's targets, a mean of 0 and a variance of 1,
    judging by the training rows alone.

    >>> load_split("iris").X_test.shape
    (30, 4)
    """
    data = _load(name)
    train, test = data.parts or _drawn_parts(name, data, seed, test_fraction)
    X, y = data.X, data.y
    split = Split(X[train], y[train], X[test], y[test], data.classifies, data.input_names)
    return _standardized(split) if standardize else split


def _drawn_parts(name: str, data: Dataset, seed: int, fraction: float) -> list[Indices]:
    strata = data.y if data.classifies else None
    try:
        rows = np.arange(len(data.y))
        return list(train_test_split(rows, test_size=fraction, random_state=seed, stratify=strata))
    except ValueError as error:
        raise InputError(f"Cannot hold out {fraction} of {name}: {error}") from None


def _standardized(split: Split) -> Split:
    X_train, X_test = _scaled_by_first(split.X_train, split.X_test)
    y_train, y_test = split.y_train, split.y_test
    if not split.classifies:
        y_train, y_test = _scaled_by_first(y_train, y_test)
    return replace(split, X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test)


def _scaled_by_first(*parts: Floats) -> list[Floats]:
    scaler = StandardScaler().fit(parts[0].reshape(len(parts[0]), -1))
    return [scaler.transform(part.reshape(len(part), -1)).reshape(part.shape) for part in parts]

"""The built-in data sets, by name."""

import functools
from collections.abc import Callable
from typing import Any

from sklearn import datasets

from neuroevo import checks
from neuroevo_experiments._data import downloaded, generated
from neuroevo_experiments._data.dataset import Dataset


def _bundled(loader: Callable[[], Any], classifies: bool = True) -> Dataset:
    bunch = loader()
    inputs, classes = (tuple(map(str, bunch.get(x, ()))) for x in ("feature_names", "target_names"))
    return Dataset(bunch.data, bunch.target, inputs, classifies, class_names=classes)


def _friedman() -> Dataset:
    X, y = datasets.make_friedman1(500, 10, noise=1.0, random_state=0)
    return Dataset(X, y, tuple(f"x{k}" for k in range(10)), classifies=False)


_LOADERS: dict[str, Callable[[], Dataset]] = {
    "iris": lambda: _bundled(datasets.load_iris),
    "wine": lambda: _bundled(datasets.load_wine),
    "breast-cancer": lambda: _bundled(datasets.load_breast_cancer),
    "digits": lambda: _bundled(datasets.load_digits),
    "diabetes": lambda: _bundled(lambda: datasets.load_diabetes(scaled=False), classifies=False),
    "friedman": _friedman,
    "seeds": downloaded.seeds,
    "cancer": downloaded.cancer,
    "thyroid": downloaded.thyroid,
    "tc": generated.tc,
    "spirals": generated.spirals,
    "monks-1": generated.monks_1,
}


def dataset_names() -> list[str]:
    """Return the names that `load_split` and a study's `data` key take."""
    return list(_LOADERS)


@functools.cache
def load_dataset(name: str) -> Dataset:
    # scikit-learn's users know it as breast_cancer.
    return _LOADERS[checks.choice("data set", name.replace("_", "-"), _LOADERS)]()

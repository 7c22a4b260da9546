"""scikit-learn estimators that train with any strategy."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.estimators.base import NeuroevoEstimator
from neuroevo.problems.data.classification import Classification
from neuroevo.problems.data.regression import Regression
from neuroevo.problems.data.rows import read_weights
from neuroevo.problems.data.supervised import Supervised

__all__ = ["NeuroevoClassifier", "NeuroevoRegressor"]


@dataclass(repr=False, eq=False, kw_only=True)
class NeuroevoClassifier(ClassifierMixin, NeuroevoEstimator):  # type: ignore[misc]
    """A classifier; docs/own-data.md describes the options.

    `class_weight` is "balanced" or a weight for each label.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tiny = NeuroevoClassifier(max_weights=5, random_state=0).fit(X, y)
    >>> tiny.network_.n_weights <= 5, tiny.score(X, y) > 0.9
    (True, True)
    """

    _LOSS = "log_loss"

    class_weight: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on inputs, (rows, inputs), and labels, (rows,)."""
        inputs, labels = validate_data(self, off_device(X), off_device(y), dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class only, {labels[0]}. Classification needs two.")
        weights = _weights(sample_weight, inputs)
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):
                by_class = compute_class_weight(
                    self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
                )
            weights = _weights(weights * np.where(weights > 0, by_class[numbers], 0), inputs)
        return self._fit(inputs, numbers, weights, len(self.classes_))

    def _problem(self, X: Floats, y: NDArray[Any], weights: Floats, **options: Any) -> Supervised:
        # A class whose rows all have no weight must keep its output. So a row of each class is
        # added to build the problem, and is then taken out again.
        every = np.arange(len(self.classes_))
        rows = np.r_[np.arange(len(X)), 0 * every]
        unequal = weights[rows] if np.any(weights != 1) else None
        problem = Classification(X[rows], np.r_[y, every], sample_weight=unequal, **options)
        return problem.subset(np.arange(len(X)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probabilities, (rows, classes), in the order of `classes_`."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the likeliest label for each row."""
        best = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class NeuroevoRegressor(RegressorMixin, NeuroevoEstimator):  # type: ignore[misc]
    """A regressor for any number of targets; docs/own-data.md describes the options."""

    _LOSS = "mse"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on inputs, (rows, inputs), and targets, (rows,) or (rows, targets)."""
        inputs, targets = validate_data(
            self, off_device(X), off_device(y), dtype=np.float64, multi_output=True, y_numeric=True
        )
        targets = np.asarray(targets, dtype=np.float64).reshape(len(inputs), -1)
        return self._fit(inputs, targets, _weights(sample_weight, inputs), targets.shape[1])

    def _problem(self, X: Floats, y: NDArray[Any], weights: Floats, **options: Any) -> Supervised:
        return Regression(X, y, sample_weight=weights if np.any(weights != 1) else None, **options)

    def predict(self, X: ArrayLike) -> Floats:
        """Return predicted values, (rows,) for one target and (rows, targets) for several."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _weights(sample_weight: ArrayLike | None, X: Floats) -> Floats:
    """Check each row's weight, (rows,). As in scikit-learn, one number stands for all the rows."""
    is_one = isinstance(sample_weight, Real)
    return read_weights(np.full(len(X), sample_weight) if is_one else sample_weight, len(X))

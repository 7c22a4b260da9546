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
    """A scikit-learn classifier that trains a neural network with any of neuroevo's strategies.

    After `fit`, `to_model()` returns a `Model`, which you can save without pickle or export.

    Args:
        strategy: A strategy, an optimizer, a name, or a dict with a "kind". None means "unit-es",
            or OpenAI-ES for the loss "f1" and for a loss of your own. Neither uses gradients.
            `set_params` and grid searches reach a strategy's options as `strategy__population`.
        hidden_layer_sizes: The number of units in each hidden layer. None means (32,); but (10,)
            for a topology search with an error bound, such as "enzo", and () for NEAT.
        max_weights: Find the best network that has at most this many links. Giving this option or
            `tolerance` makes "shrink" the strategy.
        tolerance: Find the smallest network whose held-out score is within this distance of the
            best score, such as 0.01.
        bits: Train a network in whole numbers, with weights of this many bits, from 2 to 8. None
            means floating point. "shrink" first chooses the links in floating point, and the
            default strategy then trains those links in whole numbers.
        budget: The number of evaluations that each run may use. With None, a strategy that you
            name has its own default. The default "unit-es" gets four minibatches for each row, at
            most 60,000 and at least 200, or at least 4,000 with early stopping. The default
            OpenAI-ES gets 150 evaluations for each row, from 10,000 to 150,000 in all.
        activation: The hidden units' activation function, as for `Network`. None means "relu" with
            the default "unit-es", and otherwise "tanh".
        shortcuts: Whether links may skip layers, as for `Network`. "shrink" always gets them.
        loss: A loss of `Classification`. None means "log_loss", or "mse" for a topology search with
            an error bound. With "accuracy", the default strategy trains on the log loss first.
        batch_size: The number of rows in a minibatch. None means 128 for "unit-es", 256 for the
            default OpenAI-ES, and all rows for any other strategy.
        early_stopping: Whether a first run, with a fifth of the rows held out, finds how long the
            final run should train on all rows. None turns it on for the default strategy only. It
            is skipped if there are fewer than 40 distinct rows.
        standardize: Whether to train on standardised inputs. You always pass raw inputs.
        n_jobs: The number of threads that score a population. None means 1, and -1 means one on
            each core. It does not change the result.
        random_state: The seed, or a NumPy `RandomState`. With None, every fit differs.
        verbose: Whether to show a progress bar.
        class_weight: "balanced" weights each class inversely to its frequency, and a dict gives a
            weight for each label. None gives all classes the same weight.

    Attributes:
        classes_: The distinct labels, in the order of the network's outputs.
        network_: The trained network, which works on raw values. With `bits` it works on
            standardised values, and `to_model()` adds the scaling.
        members_: The `Members` of the last run's front or archive, such as that of "nsga2", or None
            if it had neither. Their networks take the same inputs as `network_`.
        curve_: A `Rung` for each size that "shrink" tried, smallest first. Its networks work on raw
            values, in floating point. For other strategies it is empty.
        history_: The `History` of the last run.
        message_: The strategy's remarks on the outcome, or an empty string.
        n_iter_: The number of evaluations that the last run used.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tiny = NeuroevoClassifier(max_weights=5, random_state=0).fit(X, y)
    >>> tiny.network_.n_weights <= 5, tiny.score(X, y) > 0.9
    (True, True)
    """

    _LOSS = "log_loss"

    class_weight: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network, and return the estimator.

        Args:
            X: The raw inputs, (rows, inputs). They must be finite numbers.
            y: The labels, (rows,).
            sample_weight: Each row's weight in the loss, (rows,). None makes them equal. Equal rows
                are merged and sorted, so a weight of 2 gives exactly what a repeated row gives.
        """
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
        """Return the class probabilities, (rows, classes), in the order of `classes_`.

        Args:
            X: The raw inputs, (rows, inputs), with the columns that `fit` was given.
        """
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable label for each row, (rows,).

        Args:
            X: The raw inputs, (rows, inputs), with the columns that `fit` was given.
        """
        best = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class NeuroevoRegressor(RegressorMixin, NeuroevoEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that trains a neural network with any of neuroevo's strategies.

    It predicts any number of targets. It has `to_model()` and the fitted attributes of
    `NeuroevoClassifier`, apart from `classes_`.

    Args:
        strategy, hidden_layer_sizes, budget, batch_size: These are as for `NeuroevoClassifier`.
        max_weights, tolerance, bits, shortcuts: These are as for `NeuroevoClassifier`.
        activation: The hidden units' activation function, as for `Network`. None means "tanh".
        loss: A loss of `Regression`. None means "mse".
        early_stopping: This is as for `NeuroevoClassifier`. But with fewer than 250 rows, the
            default "unit-es" makes five first runs, and each holds out another fifth of the rows.
        standardize: Whether to train on standardised inputs and targets. You always pass raw
            values, and get raw values back.
        n_jobs, random_state, verbose: These are as for `NeuroevoClassifier`.
    """

    _LOSS = "mse"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network, and return the estimator.

        Args:
            X: The raw inputs, (rows, inputs). They must be finite numbers.
            y: The targets, (rows,) or (rows, targets).
            sample_weight: Each row's weight in the loss, (rows,). None makes them equal. Equal rows
                are merged and sorted, so a weight of 2 gives exactly what a repeated row gives.
        """
        inputs, targets = validate_data(
            self, off_device(X), off_device(y), dtype=np.float64, multi_output=True, y_numeric=True
        )
        targets = np.asarray(targets, dtype=np.float64).reshape(len(inputs), -1)
        return self._fit(inputs, targets, _weights(sample_weight, inputs), targets.shape[1])

    def _problem(self, X: Floats, y: NDArray[Any], weights: Floats, **options: Any) -> Supervised:
        return Regression(X, y, sample_weight=weights if np.any(weights != 1) else None, **options)

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted values, (rows,) for one target and (rows, targets) for several.

        Args:
            X: The raw inputs, (rows, inputs), with the columns that `fit` was given.
        """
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

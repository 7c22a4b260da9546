"""The problem of predicting a label."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.base.arrays import off_device
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.data.rows import check_rows
from neuroevo.problems.data.supervised import Supervised


@stored("Classification")
class Classification(Supervised):
    """The problem of predicting a class label from a row of inputs.

    The network needs one output for each class, and gets a softmax unless it has an output function
    of its own. With two classes it may instead have a single logistic output, which stands for the
    second class. The outputs' targets are 0 and 1, or -1 and 1 for tanh outputs.

    Args:
        X: The inputs, (rows, inputs). They are never scaled, so standardise them first. For a
            `TorchNetwork`, a row may have any shape.
        y: The labels, (rows,), as text or as whole numbers.
        loss: "mse" is the mean squared error over rows and outputs, and "log_loss" is the cross
            entropy. "accuracy" and "f1" minimise 1 minus that score, where F1 is the mean over the
            classes. Your own function `loss(targets, outputs)` gets two arrays of the shape
            (rows, outputs), and returns a number to minimise.
        sample_weight: Each row's weight in the loss, (rows,). None gives all rows the same weight.
            It cannot be combined with a loss function of your own.
        batch_size: The number of rows in a minibatch, which is drawn afresh for each generation.
            None scores every generation on all rows.
        n_jobs: The number of threads that score a population, or -1 for one on each core. It does
            not change the result.
        compiled: Whether to score with the compiled kernels. False uses float64 NumPy, which is
            slower.

    Attributes:
        classes: The distinct labels, `numpy.unique(y)`, in the order of the network's outputs.

    >>> from neuroevo import Network
    >>> problem = Classification([[0.0], [1.0]], ["no", "yes"])
    >>> problem.predict(Network([1, 1], weights=[2.0, -1.0]), [[0.9]]).tolist()
    ['yes']
    """

    _LOSSES = ("mse", "log_loss", "accuracy", "f1")
    classes: NDArray[Any]

    def _read_targets(self, y: ArrayLike, rows: int) -> NDArray[Any]:
        labels = _read_labels(y, rows)
        try:
            self.classes = np.unique(labels)
        except TypeError:
            raise InputError("y mixes text and numbers. Give all labels one type.") from None
        if len(self.classes) < 2:
            raise InputError(f"y has one class only, {labels[0]}. Classification needs two.")
        if labels.dtype.kind == "f" and np.any(self.classes % 1):
            raise InputError(
                f"y holds continuous values, such as {self.classes[self.classes % 1 > 0][0]}. "
                "Use Regression, or pass the labels as text."
            )
        return labels

    def _with_output(self, network: Evolvable) -> Evolvable:
        outputs, classes = network.n_outputs, len(self.classes)
        if outputs != classes and (outputs, classes) != (1, 2):
            raise InputError(
                f"The network has {outputs} outputs, but y has {classes} classes. "
                f"Make the last layer size {classes}."
            )
        output = self._output_of(network)
        if self.loss == "log_loss" and output not in ("softmax", "logistic"):
            if isinstance(network, TensorNetwork):
                raise InputError(
                    "log_loss is computed from logits, but this module's outputs are bounded or "
                    "rescaled, or are declared final. If they are logits, as capped ones are, give "
                    "output='softmax' ('logistic' for a single output). Otherwise let the module "
                    "end before its last function, and leave output unset."
                )
            raise InputError(
                f"log_loss needs probabilities, which {output!r} outputs are not. "
                "Use softmax or logistic outputs, or loss='mse'."
            )
        return network.with_default_output(self._default_output(network))

    def _default_output(self, network: Evolvable) -> str:
        return "softmax" if network.n_outputs > 1 else "logistic"

    def targets(self, network: Evolvable) -> Floats:
        members = self.y[:, None] == self.classes[-network.n_outputs :]
        return np.where(members, 1.0, _off(network))

    def answers_from(self, network: Evolvable, sums: Floats) -> NDArray[Any]:
        outputs = super().answers_from(network, sums)
        if outputs.shape[1] == 1:
            outputs = np.column_stack([np.full(len(outputs), (1 + _off(network)) / 2), outputs])
        return np.asarray(self.classes[outputs.argmax(axis=1)])

    def score_answers(self, answers: NDArray[Any], y: ArrayLike) -> float:
        labels = _read_labels(y, len(answers))
        if isinstance(labels[0], str) != isinstance(self.classes[0], str):
            raise InputError(f"y has labels like {labels[0]!r}, unlike the classes {self.classes}.")
        return float(np.mean(answers == labels))


def _off(network: Evolvable) -> float:
    """Return the target of an output for the rows that are not in that output's class."""
    return -1.0 if network.output_or("logistic") == "tanh" else 0.0


def _read_labels(y: ArrayLike, rows: int) -> NDArray[Any]:
    y = off_device(y)
    # The labels are read as objects, since NumPy would turn a NaN in a list of text labels into the
    # label "nan".
    given = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
    if given.ndim == 0 or given.shape[1:] not in ((), (1,)):
        raise InputError(
            f"y must hold one label for each row, but has shape {given.shape}. "
            "For one-hot targets, pass y.argmax(axis=1)."
        )
    check_rows("y", len(given), rows)
    given = given.reshape(rows)
    if given.dtype == object:
        missing = np.array([not _is_label(label) for label in given])
    else:
        missing = ~np.isfinite(given) if given.dtype.kind == "f" else np.zeros(rows, dtype=bool)
    if missing.any():
        raise InputError(
            f"y has a missing label ({given[missing.argmax()]}) at row {missing.argmax()}. "
            "Drop the rows that have no label."
        )
    return np.asarray(y).reshape(rows)


def _is_label(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isfinite(value))
    return isinstance(value, str | bytes | int | np.integer | np.bool_)

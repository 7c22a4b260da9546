"""The loss of one network's outputs, in plain float64 NumPy."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.base.types import Floats
from neuroevo.networks.activations import Activation, activate

Loss: TypeAlias = str | Callable[[Floats, Floats], float]

LABEL_LOSSES = ("accuracy", "f1")


def loss_of(
    sums: Floats, output: Activation | None, targets: Floats, shares: Floats, loss: Loss
) -> float:
    """The loss for the sums of the output units, (rows, outputs). Each row counts by its share."""
    if callable(loss):
        return one_number("A loss function", loss(targets, activate(output, sums)))
    if loss in LABEL_LOSSES:
        return 1 - _label_score(activate(output, sums), output, targets, shares, loss)
    sums, targets = np.asfortranarray(sums), np.asfortranarray(targets)  # Rows then sum quickly.
    # Log loss is taken from the sums: clipping probabilities would flatter confident errors.
    if loss == "log_loss" and output == "softmax":
        below = sums - sums.max(axis=1, keepdims=True)
        by_row = np.log(np.exp(below).sum(axis=1)) - (targets * below).sum(axis=1)
    elif loss == "log_loss":
        by_row = (np.logaddexp(0.0, sums) - targets * sums).sum(axis=1)
    else:
        errors = activate(output, sums) - targets
        by_row = (errors**2 if loss == "mse" else np.abs(errors)).mean(axis=1)
    return float(by_row @ shares)


def _label_score(
    outputs: Floats, output: Activation | None, targets: Floats, shares: Floats, loss: Loss
) -> float:
    """The accuracy, or the mean F1 score over the classes."""
    if np.isnan(outputs).any():
        return np.nan
    if outputs.shape[1] == 1:
        middle = 0.0 if output == "tanh" else 0.5
        truth, predicted = ((x[:, 0] > middle).astype(int) for x in (targets, outputs))
    else:
        truth, predicted = targets.argmax(axis=1), outputs.argmax(axis=1)
    right, actual, claimed = (
        np.bincount(labels, weights, max(2, outputs.shape[1]))
        for labels, weights in (
            (truth, shares * (truth == predicted)),
            (truth, shares),
            (predicted, shares),
        )
    )
    if loss == "accuracy":
        return float(right.sum() / actual.sum())
    seen = actual + claimed > 0
    return float(np.mean(2 * right[seen] / (actual + claimed)[seen]))

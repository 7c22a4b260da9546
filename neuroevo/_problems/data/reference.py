"""A population's losses in plain float64 NumPy.

The kernels are tested against this. It also serves a user's own activations and losses, and any
candidate that float32 cannot score.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo._arrays import one_number
from neuroevo._network.activations import activate
from neuroevo._network.network import Network, propagate
from neuroevo._types import Floats, Indices

Loss: TypeAlias = str | Callable[[Floats, Floats], float]

LABEL_LOSSES = ("accuracy", "f1")


class ReferenceScorer:
    """Scores values for one block, from the cached units of the layers before layer `first`."""

    def __init__(
        self,
        network: Network,
        block: Indices,
        first: int,
        data: tuple[Floats, Floats, Floats],
        loss: Loss,
    ) -> None:
        self._network, self._block, self._first, self._loss = network, block, first, loss
        inputs, self._targets, self._shares = data
        self._values = np.empty((len(inputs), sum(network.sizes[:-1])))
        self._values[:, : network.sizes[0]] = inputs
        if first:
            with np.errstate(all="ignore"):
                propagate(network, self._values)

    def __call__(self, genes: Floats) -> Floats:
        losses = np.full(len(genes), np.inf)
        with np.errstate(all="ignore"):
            for index, candidate in enumerate(genes):
                network = self._network.with_genes(self._block, candidate)
                if np.isfinite(network.weights).all():
                    sums = propagate(network, self._values, self._first)
                    if np.isfinite(sums).all():
                        losses[index] = self._loss_of(sums)
        return losses

    def _loss_of(self, sums: Floats) -> float:
        output, targets = self._network.output, self._targets
        if callable(self._loss):
            return one_number("A loss function", self._loss(targets, activate(output, sums)))
        if self._loss in LABEL_LOSSES:
            return 1 - self._label_score(activate(output, sums))
        # Log loss is taken from the sums: clipping probabilities would flatter confident errors.
        if self._loss == "log_loss" and output == "softmax":
            below = sums - sums.max(axis=1, keepdims=True)
            by_row = np.log(np.exp(below).sum(axis=1)) - (targets * below).sum(axis=1)
        elif self._loss == "log_loss":
            by_row = (np.logaddexp(0.0, sums) - targets * sums).sum(axis=1)
        else:
            errors = activate(output, sums) - targets
            by_row = (errors**2 if self._loss == "mse" else np.abs(errors)).mean(axis=1)
        return float(by_row @ self._shares)

    def _label_score(self, outputs: Floats) -> float:
        if np.isnan(outputs).any():
            return np.nan
        if outputs.shape[1] == 1:
            middle = 0.0 if self._network.output == "tanh" else 0.5
            truth, predicted = ((x[:, 0] > middle).astype(int) for x in (self._targets, outputs))
        else:
            truth, predicted = self._targets.argmax(axis=1), outputs.argmax(axis=1)
        right, actual, claimed = (
            np.bincount(labels, shares, max(2, outputs.shape[1]))
            for labels, shares in (
                (truth, self._shares * (truth == predicted)),
                (truth, self._shares),
                (predicted, self._shares),
            )
        )
        if self._loss == "accuracy":
            return float(right.sum() / actual.sum())
        seen = actual + claimed > 0
        return float(np.mean(2 * right[seen] / (actual + claimed)[seen]))

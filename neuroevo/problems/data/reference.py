"""A population's losses in plain float64 NumPy.

Every reported loss comes from here, and the kernels are tested against it. It also serves a
user's own activations and losses, and any candidate that the kernels cannot score.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.base.types import Floats, Indices
from neuroevo.networks.activations import Activation, activate
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network, propagate
from neuroevo.problems.scores import LossFunction

Loss: TypeAlias = str | Callable[[Floats, Floats], float]

LABEL_LOSSES = ("accuracy", "f1")


def first_layer(network: Network, block: Indices) -> int:
    """The first that the block touches."""
    start = int(block.min(initial=network.n_genes - 1))
    return sum(layer.genes.stop <= start for layer in network.layers)


class ReferenceScorer:
    """Scores values for one block, from the cached units of the layers before it."""

    def __init__(
        self, network: Network, block: Indices, data: tuple[Floats, Floats, Floats], loss: Loss
    ) -> None:
        first = first_layer(network, block)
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
                        losses[index] = loss_of(
                            sums, network.output, self._targets, self._shares, self._loss
                        )
        return losses


def losses_by_calls(
    network: Evolvable,
    block: Indices,
    sums_for: Callable[[Evolvable], Floats],
    output: Activation | None,
    answers: tuple[Floats, Floats],
    loss: Loss,
    genes: Floats,
) -> Floats:
    """The same for any kind of network, whose sums go through the function `output`."""
    (targets, shares), losses = answers, np.full(len(genes), np.inf)
    with np.errstate(all="ignore"):
        for index in np.flatnonzero(np.isfinite(genes).all(axis=1)):
            sums = sums_for(network.with_genes(block, genes[index]))
            if np.isfinite(sums).all():
                losses[index] = loss_of(sums, output, targets, shares, loss)
    return losses


def with_doubts_redone(tuned: LossFunction, plain: LossFunction) -> LossFunction:
    """`tuned`, but with `plain` for the candidates to which it gives NaN."""

    def score(genes: Floats) -> Floats:
        losses = tuned(genes)
        if (again := np.isnan(losses)).any():
            losses[again] = plain(genes[again])
        return losses

    return score


def loss_of(
    sums: Floats, output: Activation | None, targets: Floats, shares: Floats, loss: Loss
) -> float:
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

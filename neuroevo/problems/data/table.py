"""A problem's rows, targets, loss and tiles, as its scorers read them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.networks.activations import Activation, activate
from neuroevo.networks.evolvable import Evolvable

if TYPE_CHECKING:
    from neuroevo.kernels.tiles import Tiles

Loss: TypeAlias = str | Callable[[Floats, Floats], float | Floats]

LABEL_LOSSES = ("accuracy", "f1")


class Steps(NamedTuple):
    """Sequences that lie end to end.

    Attributes:
        inputs: The inputs at every step, (steps, inputs).
        lengths: Each sequence's number of steps, (sequences,).
        answered: The steps that have a target. They are the rows of the table.
    """

    inputs: Floats
    lengths: Indices
    answered: Indices

    def sums(self, network: Evolvable) -> Floats:
        """Return the sums of a network's output units at the answered steps, (rows, outputs)."""
        if network.carries_memory():
            return network.sums_for_sequences(self.inputs, self.lengths)[self.answered]
        return network.sums_for_rows(self.inputs[self.answered])


@dataclass
class ScoringTable:
    """A view of a problem's data for one network, whose outputs decide what the targets are.

    Making one costs next to nothing. What takes time is computed on first use, and the tiles are
    kept in the problem's `cache`.

    Attributes:
        inputs, weights: The rows, (rows, ...), and their weights in the loss, (rows,).
        find_targets: The problem's method `targets`, which a subclass may have overridden.
        output: The function that turns the sums of the network's output units into its outputs.
        precision, compiled, threads: How a search computes.
        whole_type: The type that the inputs came in, if they were whole numbers.
        steps: The sequences, if the rows are steps of those.
        drawn_from: For a minibatch, the whole table and the rows that were drawn from it.
    """

    network: Evolvable
    inputs: NDArray[Any]
    weights: Floats
    find_targets: Callable[[Evolvable], Floats]
    output: Activation
    loss: Loss
    precision: type
    compiled: bool
    threads: int
    cache: dict[object, Any]
    whole_type: str | None = None
    steps: Steps | None = None
    drawn_from: tuple[ScoringTable, Indices] | None = None

    @functools.cached_property
    def targets(self) -> Floats:
        """What the outputs should be, (rows, outputs)."""
        return self.find_targets(self.network)

    @functools.cached_property
    def shares(self) -> Floats:
        """Each row's part in the loss, (rows,). The shares add up to 1."""
        return np.asarray(self.weights / self.weights.sum())

    def loss_of(self, sums: Floats) -> float:
        """Return the loss, in float64, for these sums of the output units, (rows, outputs)."""
        if callable(self.loss):
            return float(np.mean(self.own_loss(self.targets, sums)))
        if self.loss in LABEL_LOSSES:
            return 1 - self._label_score(activate(self.output, sums))
        return float(self.row_losses(self.targets, sums) @ self.shares)

    def own_loss(self, targets: Floats, sums: Floats) -> Floats:
        """Call the user's loss, which gives one number, (1,), or one for each row, (rows,)."""
        assert callable(self.loss)
        returned = self.loss(targets, activate(self.output, sums))
        losses = np.asarray(off_device(returned))
        is_shaped = losses.size == 1 or losses.shape in ((len(sums),), (len(sums), 1))
        if not is_shaped or losses.dtype.kind not in "fiub":
            given = f"the shape {losses.shape}" if losses.ndim else repr(returned)
            raise InputError(
                f"A loss function must return one number, or one for each row; not {given}."
            )
        return losses.astype(float).ravel()

    def row_losses(self, targets: Floats, sums: Floats) -> Floats:
        """Return each row's loss, (rows,), if the loss is a sum over rows."""
        output, loss = self.output, self.loss
        if callable(loss):
            if len(losses := self.own_loss(targets, sums)) == len(sums):
                return losses
            return np.concatenate(list(map(self.own_loss, targets[:, None], sums[:, None])))
        if loss == "accuracy":
            return np.asarray(self._labels(targets) != self._labels(activate(output, sums)), float)
        sums, targets = np.asfortranarray(sums), np.asfortranarray(targets)  # Rows sum faster.
        # Log loss is taken from the sums: clipping probabilities would flatter confident errors.
        if loss == "log_loss" and output == "softmax":
            below = sums - sums.max(axis=1, keepdims=True)
            by_row = np.log(np.exp(below).sum(axis=1)) - (targets * below).sum(axis=1)
        elif loss == "log_loss":
            by_row = (np.logaddexp(0.0, sums) - targets * sums).sum(axis=1)
        else:
            errors = activate(output, sums) - targets
            by_row = (errors**2 if loss == "mse" else np.abs(errors)).mean(axis=1)
        return np.asarray(by_row)

    def _labels(self, outputs: Floats) -> Indices:
        if outputs.shape[1] > 1:
            return np.asarray(outputs.argmax(axis=1))
        return (outputs[:, 0] > (0.0 if self.output == "tanh" else 0.5)).astype(int)

    def _label_score(self, outputs: Floats) -> float:
        """Return the accuracy, or the mean F1 score over the classes."""
        if np.isnan(outputs).any():
            return np.nan
        truth, predicted = self._labels(self.targets), self._labels(outputs)
        classes = max(2, outputs.shape[1])
        right = np.bincount(truth, self.shares * (truth == predicted), classes)
        actual, claimed = (np.bincount(x, self.shares, classes) for x in (truth, predicted))
        if self.loss == "accuracy":
            return float(right.sum() / actual.sum())
        seen = actual + claimed > 0
        return float(np.mean(2 * right[seen] / (actual + claimed)[seen]))

    def has_kernel_for(self, network: Evolvable) -> bool:
        """Say whether compiled code can score this network with this loss."""
        is_smooth = not callable(self.loss) and self.loss not in LABEL_LOSSES
        return is_smooth and network.has_link_list() and self.compiled and can_compile()

    def tiles(self, wide: bool, real: type | None = None, along_steps: bool = False) -> Tiles:
        """Return the rows or whole sequences in tiles, in the type `real` or the search's."""
        real, steps = real or self.precision, self.steps if along_steps else None
        key = self.network.n_outputs, self.output, wide, real, steps is None
        if key not in self.cache:
            from neuroevo.kernels.tiles import tiled_rows, tiled_sequences

            if steps is None:
                self.cache[key] = tiled_rows(self.inputs, self.targets, self.shares, wide, real)
            else:
                self.cache[key] = tiled_sequences(*steps, self.targets, self.shares, real)
        tiles: Tiles = self.cache[key]
        return tiles

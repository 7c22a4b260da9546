"""The problem of predicting numbers."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.arrays import as_examples, as_floats
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.data.rows import check_rows
from neuroevo.problems.data.supervised import Supervised


@stored("Regression")
class Regression(Supervised):
    """The problem of predicting one or more numbers from a row of inputs.

    Neither the inputs nor the targets are scaled. The strategies' steps suit values near 1, so
    standardise both first. The network's outputs are linear unless it has an output function.

    Args:
        X: The inputs, (rows, inputs). For a `TorchNetwork`, a row may have any shape.
        y: The targets, (rows,) or (rows, outputs). A row of targets may also have more axes.
        loss: "mse" is the mean squared error over rows and outputs, and "mae" is the mean absolute
            error. Your own function `loss(targets, outputs)` gets two arrays of the shape
            (rows, outputs), and returns a number to minimise.
        sample_weight: Each row's weight in the loss, (rows,). None gives all rows the same weight.
            It cannot be combined with a loss function of your own.
        batch_size: The number of rows in a minibatch, which is drawn afresh for each generation.
            None scores every generation on all rows.
        n_jobs: The number of threads that score a population, or -1 for one on each core. It does
            not change the result.
        compiled: Whether to score with the compiled kernels. False uses float64 NumPy, which is
            slower.

    >>> from neuroevo import Network
    >>> Regression([[0.0], [1.0]], [1.0, 5.0]).evaluate(Network([1, 1], weights=[2.0, 1.0]))
    2.0
    """

    _LOSSES = ("mse", "mae")

    def _read_targets(self, y: ArrayLike, rows: int) -> Floats:
        targets = as_floats("y", y)
        checked = as_examples("y", targets[:, None] if targets.ndim == 1 else targets)
        check_rows("y", len(checked), rows)
        return targets

    def _with_output(self, network: Evolvable) -> Evolvable:
        columns = self.y.size // self.rows
        if network.n_outputs != columns:
            raise InputError(
                f"The network has {network.n_outputs} outputs, but y has {columns} column(s). "
                f"Make the last layer size {columns}."
            )
        if isinstance(network, TensorNetwork):
            _check_axes(network.output_shape, self.y.shape[1:])
        return network.with_default_output(self._default_output(network))

    def targets(self, network: Evolvable) -> Floats:
        return self.y.reshape(self.rows, -1)

    def answers_from(self, network: Evolvable, sums: Floats) -> Floats:
        return super().answers_from(network, sums).reshape(-1, *self.y.shape[1:])

    def score_answers(self, answers: Floats, y: ArrayLike) -> float:
        from sklearn.metrics import r2_score

        if not np.isfinite(answers).all():
            return -np.inf
        rows = len(answers)
        return float(
            r2_score(self._read_targets(y, rows).reshape(rows, -1), answers.reshape(rows, -1))
        )


def _check_axes(given: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """Refuse outputs whose axes would pair wrongly with y's. A flat row pairs with any shape."""
    one, other = ([size for size in shape if size > 1] for shape in (given, wanted))
    if min(len(one), len(other)) > 1 and one != other:
        raise InputError(f"The module gives rows of shape {given}, but y's are {wanted}.")

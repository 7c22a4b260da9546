"""What classification and regression share: a table of inputs and targets."""

from __future__ import annotations

import copy
import functools
import operator
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.base.arrays import as_examples
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.models.data.model import Model, plain_model
from neuroevo.networks.activations import ACTIVATIONS, Activation, activate
from neuroevo.networks.evolvable import Evolvable, ends_of
from neuroevo.networks.network import Network, bits_of
from neuroevo.networks.parts import input_rows
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.base import NO_GRADIENT, is_scored_as
from neuroevo.problems.data.base import DataProblem
from neuroevo.problems.data.reference import plain_derivatives
from neuroevo.problems.data.rows import (
    as_given,
    check_fits_bits,
    check_rows,
    column_names,
    frozen_copy,
    precision_for,
    read_inputs,
    read_weights,
)
from neuroevo.problems.data.table import Loss, ScoringTable
from neuroevo.problems.data.tensors import remark_on_seeds
from neuroevo.problems.data.varying import variations_on
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.replay import is_rounding
from neuroevo.problems.variations import Variations


@stored(
    "Supervised",
    options=("X", "y", "loss", "sample_weight", "batch_size", "n_jobs", "compiled"),
    derived=("_whole_type", "_precision"),
)
class Supervised(DataProblem):
    """The base class of `Classification` and `Regression`, with the methods that they share.

    The problem keeps read-only copies of `X` and `y`. An array of over 100 MB is not copied if you
    make it read-only first.

    Args:
        X: The inputs, (rows, inputs).
        y: The label or the target values of each row.
        loss: The name of one of the subclass's losses, or a function `loss(targets, outputs)`.
        sample_weight, batch_size, n_jobs, compiled: These are as for `Classification`.

    Attributes:
        rows: The number of rows.
    """

    _LOSSES: ClassVar[tuple[str, ...]]
    y: NDArray[Any]
    _whole_type: str | None = None  # The former type of inputs that came as whole numbers.
    # A minibatch knows its source, its rows there, and the arrays that it had when it was drawn.
    _draw: tuple[Supervised, Indices, tuple[NDArray[Any], ...]] | None = None

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        loss: Loss = "mse",
        *,
        sample_weight: ArrayLike | None = None,
        batch_size: int | None = None,
        n_jobs: int = 1,
        compiled: bool = True,
    ) -> None:
        self.loss = loss if callable(loss) else checks.choice("loss", loss, self._LOSSES)
        super().__init__(batch_size, n_jobs, compiled)
        inputs, self._whole_type = read_inputs(X)
        self.X = frozen_copy(inputs)
        self.rows = len(self.X)
        self._columns = column_names(X)
        self.y = frozen_copy(self._read_targets(y, self.rows))
        if callable(loss) and sample_weight is not None:
            raise InputError("sample_weight cannot reach your own loss; weight the rows inside it.")
        self.sample_weight = frozen_copy(read_weights(sample_weight, self.rows))
        self._note_rows()
        self._precision = precision_for(self.X, self.y)

    def _note_rows(self) -> None:
        self.rows = len(self.X)
        self._tiles: dict[object, Any] = {}  # The data as each scorer reads it.
        self._counted = np.flatnonzero(self.sample_weight) if self.batch_size else np.empty(0, int)
        self.noisy = len(self._counted) > (self.batch_size or 0)

    def sample(self, rng: Generator) -> Self:
        if not self.noisy:
            return self
        rows = np.atleast_1d(rng.choice(self._counted, self.batch_size, replace=False))
        batch: Self = self.subset(rows)
        if type(self).subset is Supervised.subset:  # An override may change the rows.
            batch._draw = self, rows, (batch.X, batch.y, batch.sample_weight)
        return batch

    @abstractmethod
    def _read_targets(self, y: ArrayLike, rows: int) -> NDArray[Any]:
        """Check `y`, and return it as an array."""

    @abstractmethod
    def _with_output(self, network: Evolvable) -> Evolvable:
        """Check that the network's outputs fit the targets, and choose its output function."""

    def _default_output(self, network: Evolvable) -> str:
        """Return the output function of a network that has none of its own."""
        return "identity"

    @abstractmethod
    def targets(self, network: Evolvable) -> Floats:
        """Return the outputs that a perfect network would give, of the shape (rows, outputs).

        Args:
            network: The network to be scored. Its number of outputs and its output function decide
                how class labels are encoded.
        """

    def answers_from(self, network: Evolvable, sums: Floats) -> NDArray[Any]:
        """Turn the sums of a network's output units, (rows, outputs), into the form of `y`.

        :meta private:
        """
        return activate(self._output_of(network), sums)

    def score_answers(self, answers: NDArray[Any], y: ArrayLike) -> float:
        """Return the accuracy or the R² of these answers, given the true ones.

        :meta private:
        """
        raise NotImplementedError

    def predict(self, network: Evolvable, X: ArrayLike) -> NDArray[Any]:
        """Return a network's labels or values for new rows, in the same form as the problem's `y`.

        Args:
            network: A trained network, such as `result.network`.
            X: The new rows, (rows, inputs), scaled as the training rows were. A data frame must
                have the training columns in their order.
        """
        if self._columns and column_names(X) not in ([], self._columns):
            raise InputError(f"X must have the training columns, in their order: {self._columns}.")
        network = self.prepare(network)
        if isinstance(network, TensorNetwork):
            rows = as_examples("X", X)
            if set(rows.dtype.names or ()) != set(keys := self.X.dtype.names or ()):
                form = f"a dict with the keys {', '.join(keys)}" if keys else "an array"
                raise InputError(f"X must be {form}, as the problem's own X is.")
            if rows.shape[1:] != self.X.shape[1:]:
                raise InputError(f"X has rows of shape {rows.shape[1:]}, not {self.X.shape[1:]}.")
        else:
            rows = input_rows(X, network.n_inputs, None)
        return self.answers_from(network, network.sums_for_rows(rows))

    def score(self, network: Evolvable, X: ArrayLike, y: ArrayLike) -> float:
        """Return a network's accuracy, or for a regression its R², on any rows. Higher is better.

        Args:
            network: A trained network, such as `result.network`.
            X: The rows to score on, as for `predict`.
            y: The true labels or values of those rows.
        """
        return self.score_answers(self.predict(network, X), y)

    def model(self, network: Evolvable) -> Model:
        """Return a `Model` that holds a network with this problem's column names and classes.

        The model can be saved and exported. It takes rows that are scaled as the problem's `X` is,
        and replaces a missing value with the median of its column.

        Args:
            network: A trained `Network` or `Graph`, such as `result.network`.
        """
        classes = getattr(self, "classes", np.empty(0)).tolist()
        return plain_model(self.prepare(network), self.X, self._columns, classes)

    def prepare(self, network: Any) -> Any:
        if isinstance(network, TensorNetwork):
            network = network.fitted_to(as_given(self.X[:3], self._whole_type))
        elif self.X.dtype.names and isinstance(network, Evolvable):
            raise InputError(
                "X is a dict of arrays, which only a TorchNetwork takes. Give a table of shape "
                "(rows, columns), such as pandas.DataFrame(X)."
            )
        elif self.X.ndim > 2 and isinstance(network, Evolvable):
            raise InputError(
                f"X has the shape {self.X.shape}, but only a TorchNetwork takes more than a table "
                "of shape (rows, columns). Use X.reshape(len(X), -1)."
            )
        elif (inputs := ends_of(network)[0]) != self.X.shape[1]:
            raise InputError(
                f"The network has {inputs} inputs, but X has {self.X.shape[1]} columns. "
                f"Make the first layer size {self.X.shape[1]}."
            )
        if network.observation_scaling() is not None:
            raise InputError(
                "This network standardises its own inputs, which is for control. Standardise X "
                "with network.scaling.apply, and use network.replace(scaling=None). For a module, "
                "give TorchNetwork(network.module())."
            )
        if bits_of(network) and not self._draw and "fits bits" not in self._tiles:
            check_fits_bits(self.X, self.targets(network))
            self._tiles["fits bits"] = True
        return self._with_output(network)

    def audit_result(self, network: Any) -> str:
        return remark_on_seeds(self._tiles) if isinstance(network, TensorNetwork) else ""

    def scoring_table(self, network: Evolvable) -> ScoringTable:
        data = self.X, self.sample_weight, self.targets, self._output_of(network), self.loss
        computing = self.precision, self.compiled, self.n_jobs, self._tiles
        table = ScoringTable(network, *data, *computing, self._whole_type)
        if self._draw:
            source, rows, arrays = self._draw
            if all(map(operator.is_, arrays, (self.X, self.y, self.sample_weight))):
                table.drawn_from = source.scoring_table(network), rows
        return table

    def derivatives(self, network: Network) -> Derivatives:
        if not isinstance(network, Network):
            raise InputError(f"A {type(network).__name__} has no derivatives. {NO_GRADIENT}")
        network = self.prepare(network)
        if network.bits:
            raise InputError(
                "A network in whole numbers has no derivatives. Use 'unit-es', alone or as the "
                "trainer of 'enzo' or 'mbp'; or train without bits first."
            )
        if callable(network.activation) or callable(network.output):
            raise InputError(f"Your own activation function has no known derivative. {NO_GRADIENT}")
        for name in (network.activation, network.output):
            if name in ACTIVATIONS and ACTIVATIONS[name].slope is None:
                raise InputError(f"The activation {name!r} has no derivatives here. {NO_GRADIENT}")
        if self.loss not in ("mse", "log_loss"):
            raise InputError(f"Only the losses mse and log_loss have derivatives. {NO_GRADIENT}")
        table, loss = self.scoring_table(network), str(self.loss)
        scale = self.sample_weight.sum() * (network.sizes[-1] / 2 if loss == "mse" else 1)
        reference = functools.partial(plain_derivatives, table, network)
        if not table.has_kernel_for(network):
            return Derivatives(network, scale, reference)
        from neuroevo.kernels.derivatives import kernel_differentiator

        tiles = table.tiles(wide=True)
        return Derivatives(network, scale, kernel_differentiator(network, tiles, loss, reference))

    def variations(self, network: Network) -> Variations:
        network = self.prepare(network)
        table = self.scoring_table(network)
        if not is_scored_as(DataProblem, self):  # A subclass may have added a penalty.
            probe = network.replace(init="glorot").initialized(0)
            if not is_rounding(self.evaluate(probe), table.loss_of(probe.sums_for_rows(self.X))):
                return super().variations(network)
        return variations_on(table, network)

    def subset(self, rows: ArrayLike) -> Self:
        """Return a copy of the problem that has only some of the rows. It keeps all the classes.

        Args:
            rows: The indices of the rows to keep, or a boolean for each row.
        """
        chosen = np.asarray(rows)
        return self._with(
            X=self.X[chosen], y=self.y[chosen], sample_weight=self.sample_weight[chosen]
        )

    def with_inputs(self, X: ArrayLike) -> Self:
        """Return a copy of the problem that predicts the same targets from other inputs.

        Args:
            X: The new inputs, with one row for each row of this problem, and any number of columns.
        """
        inputs, whole_type = read_inputs(X)
        check_rows("y", self.rows, len(inputs))
        other: Self = self._with(X=inputs)
        other._whole_type, other._precision = whole_type, precision_for(inputs, self.y)
        return other

    def _with(self, **arrays: NDArray[Any]) -> Self:
        other: Self = copy.copy(self)
        vars(other).update({name: frozen_copy(array) for name, array in arrays.items()})
        other._note_rows()
        return other

    def _output_of(self, network: Evolvable) -> Activation:
        return network.output_or(self._default_output(network))

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.X.shape + (self.X.dtype.names or ())))
        return f"<{type(self).__name__}, {shape}, loss={self.loss!r}>"

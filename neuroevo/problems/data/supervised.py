"""What classification and regression share: the data, and the choice of scorer."""

from __future__ import annotations

import copy
import functools
import operator
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.base.arrays import as_examples, as_rows
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.kernels.orders import Differentiator
from neuroevo.networks.activations import Activation, activate, has_slope
from neuroevo.networks.evolvable import Evolvable, ends_of
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.base import (
    NO_GRADIENT,
    Problem,
    is_built_in,
    is_scored_as,
    prepared_together,
)
from neuroevo.problems.data.reference import (
    LABEL_LOSSES,
    Loss,
    ReferenceScorer,
    losses_by_calls,
    with_doubts_redone,
)
from neuroevo.problems.data.reference_derivatives import ReferenceDifferentiator
from neuroevo.problems.data.rows import (
    check_rows,
    column_names,
    frozen_copy,
    precision_for,
    read_inputs,
    read_weights,
)
from neuroevo.problems.data.tensors import Draw, tensor_scorer
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.scores import LossFunction, Scores

if TYPE_CHECKING:
    from neuroevo.kernels.tiles import TiledData


@stored(
    "Supervised",
    options=("X", "y", "loss", "sample_weight", "batch_size", "n_jobs", "compiled"),
    derived=("_whole_type", "_precision"),
)
class Supervised(Problem):
    """A problem with rows of inputs and targets. It keeps read-only copies of `X` and `y`.

    To save the copy of an array of over 100 MB, make it read-only first.
    """

    _LOSSES: ClassVar[tuple[str, ...]]
    y: NDArray[Any]
    final_evaluations = 1
    final_is_exact = True
    _whole_type: str | None = None  # That of a table which came as whole numbers, for a module.
    _draw: Draw | None = None  # If it is a minibatch.
    _precision: type = np.float32
    _is_plain = False  # True in the copy that `evaluate` scores on.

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
        self.compiled = checks.flag("compiled", compiled)
        inputs, self._whole_type = read_inputs(X)
        self.X = frozen_copy(inputs)
        self.rows = len(self.X)
        self._columns = column_names(X)
        self.y = frozen_copy(self._read_targets(y, self.rows))
        if callable(loss) and sample_weight is not None:
            raise InputError("sample_weight cannot reach your own loss; weight the rows inside it.")
        self.sample_weight = frozen_copy(read_weights(sample_weight, self.rows))
        if batch_size is not None:
            batch_size = checks.integer("batch_size", batch_size, at_least=1)
        self.batch_size, self.n_jobs = batch_size, checks.jobs("n_jobs", n_jobs)
        self._note_rows()
        self._choose_precision(self.X)

    @property
    def precision(self) -> type:
        """The type that a search computes in: `numpy.float32`, or else `numpy.float64`.

        It is float64 with `compiled=False`, and for data whose differences float32 would lose.
        """
        return self._precision if self.compiled else np.float64

    def _choose_precision(self, inputs: NDArray[Any]) -> None:
        self._precision = precision_for(inputs, self.y)

    def _note_rows(self) -> None:
        self.rows = len(self.X)
        self._tiles: dict[tuple[object, ...], Any] = {}  # The data as each scorer reads it.
        self._counted = np.flatnonzero(self.sample_weight) if self.batch_size else np.empty(0, int)
        self.noisy = len(self._counted) > (self.batch_size or 0)

    def sample(self, rng: Generator) -> Self:
        if not self.noisy:
            return self
        rows = np.atleast_1d(rng.choice(self._counted, self.batch_size, replace=False))
        batch = self.subset(rows)
        if type(self).subset is Supervised.subset:  # A subclass's may change the rows.
            batch._draw = Draw(self, rows, (batch.X, batch.y, batch.sample_weight))
        return batch

    def final_sample(self, rng: Generator) -> Self:
        return self

    @abstractmethod
    def _read_targets(self, y: ArrayLike, rows: int) -> NDArray[Any]: ...

    @abstractmethod
    def _with_output(self, network: Any) -> Any: ...

    @abstractmethod
    def targets(self, network: Evolvable) -> Floats:
        """What the network's outputs should be, (rows, outputs)."""

    @abstractmethod
    def predict(self, network: Evolvable, X: ArrayLike) -> NDArray[Any]:
        """The network's answers for new rows, in the form of `y`."""

    @abstractmethod
    def score(self, network: Evolvable, X: ArrayLike, y: ArrayLike) -> float:
        """Accuracy or R² on any rows. Higher is better."""

    def prepare(self, network: Any) -> Any:
        if isinstance(network, TensorNetwork):
            network = network.fitted_to(self._as_given(3))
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
        return self._with_output(network)

    def measures_of(self, network: Evolvable) -> dict[str, float]:
        """Measure one network on all rows, computed in plain float64 NumPy."""
        # This goes through `block_scorer`, to which a subclass may have added a penalty.
        return Problem.measures_of(self._plain_copy(), network)

    def _plain_copy(self) -> Self:
        other = copy.copy(self)
        other.compiled, other._is_plain = False, True
        return other

    def runs_users_code(self, network: Evolvable) -> bool:
        return callable(self.loss) or not (network.has_link_list() and is_built_in(self))

    def block_scorer(self, network: Evolvable, block: Indices) -> LossFunction:
        if isinstance(network, Network) and not self._is_plain:
            return self._layered_scorer(network, block)
        if isinstance(network, TensorNetwork) and not self._is_plain:
            return tensor_scorer(self, network, block)
        inputs = self._as_given() if isinstance(network, TensorNetwork) else self.X
        output, sums = self._output_of(network), operator.methodcaller("sums_for_rows", inputs)
        answers = self.targets(network), self._shares()
        plain = functools.partial(losses_by_calls, network, block, sums, output, answers, self.loss)
        if not (isinstance(network, Graph) and self._has_kernel_for(network)):
            return plain

        from neuroevo.kernels.sequences import SequenceScorer, tiled_rows

        tiles = tiled_rows(self._tiled(network, wide=True))
        tuned = SequenceScorer(network, block, tiles, str(self.loss), self.n_jobs)
        return with_doubts_redone(tuned, plain)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        graphs = prepared_together(networks, self) if is_scored_as(Supervised, self) else None
        if not (graphs and self._has_kernel_for(graphs.like)):
            return super().network_scores(networks)

        from neuroevo.kernels.graphs import graph_losses
        from neuroevo.kernels.sequences import tiled_rows

        tiles = tiled_rows(self._tiled(graphs.like, wide=True))
        losses = graph_losses(graphs, tiles, str(self.loss), self.n_jobs)
        return scores_without_doubts(losses, graphs, self)

    def _has_kernel_for(self, network: Evolvable) -> bool:
        is_smooth = not callable(self.loss) and self.loss not in LABEL_LOSSES
        return is_smooth and network.has_link_list() and self._compiles()

    def _layered_scorer(self, network: Network, block: Indices) -> LossFunction:
        if not self._has_kernel_for(network):
            return self._reference_scorer(network, block)

        from neuroevo.problems.data.layered import LayeredScorer

        return LayeredScorer(self, network, block)

    def _reference_scorer(self, network: Network, block: Indices) -> ReferenceScorer:
        data = (self.X, self.targets(network), self._shares())
        return ReferenceScorer(network, block, data, self.loss)

    def derivatives(self, network: Network) -> Derivatives:
        if not isinstance(network, Network):
            raise InputError(f"A {type(network).__name__} has no derivatives. {NO_GRADIENT}")
        network = self.prepare(network)
        if callable(network.activation) or callable(network.output):
            raise InputError(f"Your own activation function has no known derivative. {NO_GRADIENT}")
        for name in (network.activation, network.output):
            if not has_slope(name):
                raise InputError(f"The activation {name!r} has no derivatives here. {NO_GRADIENT}")
        if self.loss not in ("mse", "log_loss"):
            raise InputError(f"Only the losses mse and log_loss have derivatives. {NO_GRADIENT}")
        loss = str(self.loss)
        scale = self.sample_weight.sum() * (network.sizes[-1] / 2 if loss == "mse" else 1)

        @functools.cache
        def reference() -> Differentiator:
            data = (self.X, self.targets(network), self._shares())
            return ReferenceDifferentiator(network, data, loss)

        if not self._compiles():
            return Derivatives(network, scale, reference())

        from neuroevo.kernels.derivatives import KernelDifferentiator

        tiles = self._tiled(network, wide=True)
        return Derivatives(network, scale, KernelDifferentiator(network, tiles, loss, reference))

    def subset(self, rows: ArrayLike) -> Self:
        """The same problem on some of the rows. It keeps all the classes."""
        chosen = np.asarray(rows)
        return self._with(
            X=self.X[chosen], y=self.y[chosen], sample_weight=self.sample_weight[chosen]
        )

    def with_inputs(self, X: ArrayLike) -> Self:
        """The same targets, to be predicted from other inputs."""
        inputs, whole_type = read_inputs(X)
        check_rows("y", self.rows, len(inputs))
        other = self._with(X=inputs)
        other._whole_type = whole_type
        other._choose_precision(inputs)
        return other

    def _as_given(self, rows: int | None = None) -> NDArray[Any]:
        """The first rows of `X`, or all, in the type that they came in."""
        inputs = self.X[:rows]
        if self._whole_type is None:
            return inputs
        whole = inputs.astype(self._whole_type)
        return whole if np.array_equal(whole, inputs) else inputs  # A subclass may have scaled it.

    def _with(self, **arrays: NDArray[Any]) -> Self:
        other = copy.copy(self)
        vars(other).update({name: frozen_copy(array) for name, array in arrays.items()})
        other._note_rows()
        return other

    def _outputs(self, network: Evolvable, X: ArrayLike) -> Floats:
        if self._columns and column_names(X) not in ([], self._columns):
            raise InputError(f"X must have the training columns, in their order: {self._columns}.")
        network = self.prepare(network)
        if isinstance(network, Network | Graph):
            return network(X)
        if not isinstance(network, TensorNetwork):
            return activate(self._output_of(network), network.sums_for_rows(as_rows("X", X)))
        rows = as_examples("X", X)
        if rows.shape[1:] != self.X.shape[1:]:
            raise InputError(f"X has rows of shape {rows.shape[1:]}, not {self.X.shape[1:]}.")
        return activate(self._output_of(network), network.sums_for_rows(rows))

    def _output_of(self, network: Evolvable) -> Activation:
        return network.output_or(self._output_for(network))

    def _output_for(self, network: Evolvable) -> str:
        """The output function of a network that has none of its own."""
        return "identity"

    def thread_count(self) -> int:
        return self.n_jobs

    def _compiles(self) -> bool:
        return self.compiled and can_compile()

    def _shares(self) -> Floats:
        shares: Floats = self.sample_weight / self.sample_weight.sum()
        return shares

    def _tiled(self, network: Network | Graph, wide: bool, real: type | None = None) -> TiledData:
        from neuroevo.kernels.tiles import TiledData

        real = real or self.precision
        key = (ends_of(network)[1], network.output, wide, real)
        if key not in self._tiles:
            self._tiles[key] = TiledData(self.X, self.targets(network), self._shares(), wide, real)
        tiles: TiledData = self._tiles[key]
        return tiles

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_tiles": {}}
        state.pop("_draw", None)
        return state

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.X.shape))
        return f"<{type(self).__name__}, {shape}, loss={self.loss!r}>"


def scores_without_doubts(losses: Floats, networks: Sequence[Any], problem: Problem) -> Scores:
    """Where a kernel gave NaN, the network is scored on its own, which falls back to float64."""
    for k in np.flatnonzero(np.isnan(losses)).tolist():
        losses[k] = problem.evaluate(networks[k])
    return Scores(losses)

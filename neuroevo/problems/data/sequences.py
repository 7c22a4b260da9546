"""Classification and regression on sequences of unequal length."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.base.arrays import off_device
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.models.data.model import Model, plain_model
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.data.base import DataProblem
from neuroevo.problems.data.classification import Classification
from neuroevo.problems.data.regression import Regression
from neuroevo.problems.data.rows import frozen_copy, precision_for, read_sequences, read_weights
from neuroevo.problems.data.table import Loss, ScoringTable, Steps

# In sequences of at most this many steps, rounding errors have too little time to grow.
_SHORT = 16
_OPTIONS = ("X", "y", "loss", "task", "every_step", "sample_weight", "batch_size", "compiled")


@stored("Sequences", options=(*_OPTIONS, "n_jobs"), derived=["_precision"])
class Sequences(DataProblem):
    """The problem of predicting labels or numbers from sequences, which may differ in length.

    The network reads a sequence step by step, starting with an empty memory. Its answer is taken at
    the last step, or at every step. A network without memory sees only one step at a time.

    Args:
        X: A list of sequences, each (steps, inputs), or (steps,) for one input. They are not
            scaled, so standardise them first.
        y: The answer for each sequence: a label, a number or an array of numbers. With
            `every_step`, each sequence has a list with such an answer for each of its steps.
        loss: A loss of `Classification` or `Regression`, which is averaged over all the answers.
        task: "classification" or "regression". None means regression if `y` holds floats.
        every_step: Whether the network must answer at every step, and not only at the last.
        sample_weight: Each sequence's weight in the loss, (sequences,). None makes them equal.
        batch_size: The number of sequences in a minibatch, which is drawn afresh for each
            generation. None scores every generation on all sequences.
        n_jobs, compiled: These are as for `Classification`.

    >>> from neuroevo import Graph
    >>> problem = Sequences([[1.0, 2.0], [1.0, 1.0, 2.0]], [3.0, 5.0])
    >>> total = Graph(1, 1, [0, 1], [1, 1], delayed=[False, True], weights=[1.0, 1.0])
    >>> problem.evaluate(total), problem.predict(total, [[4.0, 5.0]])
    (0.5, array([9.]))
    """

    def __init__(
        self,
        X: Iterable[ArrayLike],
        y: Any,
        loss: Loss = "mse",
        *,
        task: str | None = None,
        every_step: bool = False,
        sample_weight: ArrayLike | None = None,
        batch_size: int | None = None,
        n_jobs: int = 1,
        compiled: bool = True,
    ) -> None:
        super().__init__(batch_size, n_jobs, compiled)
        self.X, self._columns = read_sequences(X, [])
        self.every_step = checks.flag("every_step", every_step)
        self._hold(self.X)
        answers = self._flat(y, self._lengths)
        if task is None:
            has_floats = np.array(np.asarray(answers).tolist()).dtype.kind == "f"
            task = "regression" if has_floats else "classification"
        kinds: dict[str, Any] = {"classification": Classification, "regression": Regression}
        self.task = checks.choice("task", task, kinds)
        self.sample_weight = frozen_copy(read_weights(sample_weight, len(self.X)))
        weights = None if sample_weight is None else self.sample_weight[self._owners]
        # A table of the answered steps checks the answers and gives them their meaning.
        self._table: Classification | Regression = kinds[task](
            self._steps[self._answered], answers, loss, sample_weight=weights, compiled=compiled
        )
        self.y, self.loss = self._table.y, loss
        self._precision = precision_for(self._steps, self.y)
        self.noisy = bool(batch_size and np.count_nonzero(self.sample_weight) > batch_size)

    def _hold(self, sequences: list[Floats]) -> None:
        self._steps, self._lengths, self._answered = self._joined(sequences)
        self._owners = np.repeat(np.arange(len(sequences)), self._lengths)[self._answered]
        self.rows, self._tiles = len(self._steps), dict[object, Any]()

    def _joined(self, sequences: list[Floats]) -> Steps:
        steps, lengths = np.concatenate(sequences), np.array([len(x) for x in sequences])
        answered = np.arange(len(steps)) if self.every_step else lengths.cumsum() - 1
        return Steps(steps, lengths, answered)

    def _flat(self, y: Any, lengths: Indices) -> Any:
        """Check `y`, and return it with one entry for each answered step."""
        y = off_device(y)
        if hasattr(y, "to_numpy"):  # Cells that hold floats or arrays then count as those.
            y = y.to_numpy() if y.to_numpy().dtype != object else y.to_numpy().tolist()
        if not isinstance(y, Collection) or len(y) != len(lengths):
            raise InputError(f"y must have an entry for each of the {len(lengths)} sequences.")
        sizes = [len(x) if np.ndim(x) else None for x in y]
        if not self.every_step:
            if len(set(sizes)) > 1:
                raise InputError("y's entries differ in length. If by step, give every_step=True.")
            return y
        for k in np.flatnonzero(lengths != np.array(sizes)):
            raise InputError(
                f"Sequence {k} has {lengths[k]} steps, so with every_step y[{k}] needs as many "
                f"entries, not {sizes[k] or 'a single one'}."
            )
        return [answer for answers in y for answer in np.asarray(answers, object).tolist()]

    @property
    def classes(self) -> NDArray[Any]:
        """The label of each output. The array is empty for a regression."""
        return getattr(self._table, "classes", np.empty(0))

    def prepare(self, network: Any) -> Any:
        return self._table.prepare(network)

    def sample(self, rng: Generator) -> Self:
        if not self.noisy:
            return self
        counted = np.flatnonzero(self.sample_weight)
        chosen = np.sort(np.atleast_1d(rng.choice(counted, self.batch_size, replace=False)))
        batch: Self = copy.copy(self)
        batch._table = self._table.subset(np.isin(self._owners, chosen))
        batch.X, batch.y, batch.noisy = [self.X[k] for k in chosen], batch._table.y, False
        batch.sample_weight = self.sample_weight[chosen]
        batch._hold(batch.X)
        return batch

    @property
    def may_be_chaotic(self) -> bool:  # type: ignore[override]
        return bool(self._lengths.max() > _SHORT)

    def scoring_table(self, network: Evolvable) -> ScoringTable:
        table = self._table.scoring_table(network)
        table.precision, table.compiled, table.threads = self.precision, self.compiled, self.n_jobs
        table.steps, table.cache = Steps(self._steps, self._lengths, self._answered), self._tiles
        return table

    def predict(self, network: Evolvable, X: Iterable[ArrayLike]) -> Any:
        """Return a network's answers for new sequences.

        Args:
            network: A trained network, such as `result.network`.
            X: A list of sequences, in the form and the scale of the training sequences.

        Returns:
            An array with an answer for each sequence. With `every_step`, a list that has an array
            of answers for each sequence.
        """
        answers, lengths = self._answers(network, X)
        return np.split(answers, lengths.cumsum()[:-1]) if self.every_step else answers

    def score(self, network: Evolvable, X: Iterable[ArrayLike], y: Any) -> float:
        """Return a network's accuracy, or its R², over all the answers. Higher is better.

        Args:
            network: A trained network, such as `result.network`.
            X: A list of sequences, as for `predict`.
            y: The true answers for those sequences, in the form of the problem's own `y`.
        """
        answers, lengths = self._answers(network, X)
        return self._table.score_answers(answers, self._flat(y, lengths))

    def _answers(self, network: Evolvable, X: Iterable[ArrayLike]) -> tuple[NDArray[Any], Indices]:
        network, steps = self.prepare(network), self._joined(read_sequences(X, self._columns)[0])
        if (found := steps.inputs.shape[1]) != network.n_inputs:
            raise InputError(f"A step has {found} inputs, but the network has {network.n_inputs}.")
        return self._table.answers_from(network, steps.sums(network)), steps.lengths

    def model(self, network: Evolvable) -> Model:
        """Return a `Model` that holds a network with this problem's classes, to save and export.

        The model's `predict` reads the rows that it is given as the steps of one sequence.

        Args:
            network: A trained `Network` or `Graph`, such as `result.network`.
        """
        return plain_model(self.prepare(network), self._steps, self._columns, self.classes.tolist())

    def __repr__(self) -> str:
        return f"<Sequences, {len(self.X)} of up to {self._lengths.max()} steps, {self.task}>"

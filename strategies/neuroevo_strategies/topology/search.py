"""The options that topology searches share, and the object with which their operators train."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any, NamedTuple

from numpy.random import Generator

from neuroevo import Classification, Network, Run, Scored, State, StrategyLike, as_strategy, checks
from neuroevo.storage import stored
from neuroevo_strategies.topology.surgery import cleaned

__all__ = ["Search", "Trained"]


@stored("Trained")
class Trained(NamedTuple):
    """A network after training, as `Search.train` and `Search.retrain` return it.

    Attributes:
        network: The trained network.
        loss: The network's loss on the training rows.
        within: Whether the network meets the error bound, and any `min_accuracy`.
        epochs: The number of epochs that this training took.
    """

    network: Network
    loss: float
    within: bool
    epochs: int = 0


def option(default: object, check: Callable[..., object], **limits: float) -> Any:
    """Declare a keyword option, whose value passes `check(name, value, **limits)`.

    An option whose default is None may stay None.
    """
    return field(default=default, kw_only=True, metadata={"check": partial(check, **limits)})


def decay_of(trainer: object) -> float:
    """Return the option `decay` of a built strategy, or 0 if it has none or leaves it unset."""
    return float(getattr(trainer, "decay", None) or 0.0)


@dataclass(kw_only=True, eq=False, repr=False)
class SearchOptions:
    """The options that every topology search has.

    The options are dataclass fields. A subclass declares only the options that it adds, with
    `option`, and those to which it gives another default. Its signature then shows all of them, and
    `with_inherited_entries` adds the descriptions below to its docstring.

    Args:
        bound: The error bound, which is the largest acceptable training loss. With None, the
            strategy trains the given network, and sets the bound halfway between that network's
            training loss and its loss in a three-fold cross-validation. The bound is then at least
            5% above the training loss, and exactly that if the problem is not a table of 12 rows or
            more.
        min_accuracy: A training accuracy, from 0 to 1, that a classifier must reach as well as the
            bound. None requires no accuracy.
        trainer: The strategy that trains the weights, or its name. An epoch in the other options is
            one evaluation of this strategy, or two minibatches of "unit-es".
        retrainer: The strategy that retrains a network after each change, such as
            "levenberg-marquardt". None uses `trainer`.
        first_epochs: The number of epochs for which fresh weights are trained.
        min_epochs: The fewest epochs of a retraining, even if the bound is met sooner. Stopping
            right at the bound would leave larger networks.
        max_epochs: The most epochs of a retraining.
    """

    bound: float | None = option(None, checks.number)
    min_accuracy: float | None = option(None, checks.number, above=0, at_most=1)
    trainer: StrategyLike = "rprop"
    retrainer: StrategyLike | None = None
    first_epochs: int = option(500, checks.integer, at_least=1)
    min_epochs: int = option(30, checks.integer, at_least=1)
    max_epochs: int = 300

    def __post_init__(self) -> None:
        # Bases count too, as a subclass that only gives an option another default names no check.
        for own in (x for kind in type(self).__mro__ if is_dataclass(kind) for x in fields(kind)):
            value = getattr(self, own.name)
            if "check" in own.metadata and (value is not None or own.default is not None):
                setattr(self, own.name, own.metadata["check"](own.name, value))
        self.trainer = as_strategy(self.trainer)
        self.retrainer = self.trainer if self.retrainer is None else as_strategy(self.retrainer)
        self.max_epochs = checks.integer("max_epochs", self.max_epochs, at_least=self.min_epochs)


@dataclass(frozen=True)
class Search:
    """The context that a topology search gives to its operators and pruning criteria.

    An operator uses it to draw random numbers, to train networks and to test the error bound.

    Attributes:
        options: The strategy, whose options name the trainers and the numbers of epochs.
        run: The `Run` on the training rows, which counts the work.
        whole: The `Run` on all the rows. It differs from `run` only if some rows are held out.
        reference: The network that the run was given. A search may add only links that are live in
            this network.
        bound: The error bound, which is the largest acceptable training loss.
        progress: The share of the generations that is done, from 0 to 1. It stays 0 in a strategy
            without generations.
        validation: The `Run` on the held-out rows, or None if there are none.
    """

    options: SearchOptions
    run: Run
    whole: Run
    reference: Network
    bound: float
    progress: float = 0.0
    validation: Run | None = None

    @property
    def rng(self) -> Generator:
        """The run's seeded NumPy generator, from which operators draw their random numbers."""
        return self.run.rng

    @property
    def decay(self) -> float:
        """The retrainer's weight decay, or 0 if it has none."""
        return decay_of(self.options.retrainer)

    def train(self, network: Network) -> Trained:
        """Train a network with the `trainer` for all of `first_epochs`, and return a `Trained`.

        Args:
            network: The network to train, usually with fresh random weights.
        """
        epochs = self.options.first_epochs
        return self.retrain(network, epochs, epochs, self.options.trainer)

    def retrain(
        self,
        network: Network,
        at_least: int | None = None,
        at_most: int | None = None,
        trainer: StrategyLike | None = None,
    ) -> Trained:
        """Remove a network's dead units, train it until it meets the bound, and return a `Trained`.

        Args:
            network: The network to train. Training begins at its present weights.
            at_least: The fewest epochs. None takes the strategy's `min_epochs`.
            at_most: The most epochs. None takes `max_epochs`, or `at_least` if that is larger.
            trainer: The strategy that trains, or its name. None takes the `retrainer`.
        """
        least = self.options.min_epochs if at_least is None else at_least
        most = max(least, self.options.max_epochs) if at_most is None else at_most
        verdict = None

        def done(state: State, spent: int) -> bool:
            nonlocal verdict
            verdict = spent >= least and self.meets_bound(state.network, state.loss)
            return verdict or spent >= most

        state, epochs = self.train_until(cleaned(network), done, most, trainer)
        certain = bool(verdict) and not self.run.problem.noisy
        within = certain or self.meets_bound(state.network, state.loss)
        return Trained(state.network, state.loss, within, epochs)

    def train_until(
        self,
        network: Network,
        done: Callable[[State, int], bool],
        planned: int,
        trainer: StrategyLike | None = None,
    ) -> tuple[State, int]:
        """Train a network until a condition of your own holds.

        Args:
            network: The network to train. Training begins at its present weights.
            done: A function of the trainer's `State` and the epochs so far, which returns True to
                stop.
            planned: The number of epochs for which the trainer should plan any schedule.
            trainer: The strategy that trains, or its name. None takes the `retrainer`.

        Returns:
            The trainer's last `State`, and the number of epochs that the training took.
        """
        method = as_strategy(trainer or self.options.retrainer or self.options.trainer)
        cost, began = method.epoch_cost(network), self.run.evaluations
        state = self.run.delegate(method, network, lambda x, n: done(x, n // cost), planned * cost)
        return state, (self.run.evaluations - began) // cost

    def scored(self, trained: Trained) -> Scored:
        """Return a trained network with its loss on all the rows, as a `Scored`.

        Args:
            trained: The outcome of a training. If some rows are held out, its network is scored
                again, which costs one evaluation.
        """
        known = self.run is self.whole
        return Scored(
            trained.network, trained.loss if known else self.whole.evaluate(trained.network)
        )

    def meets_bound(self, network: Network, loss: float) -> bool:
        """Return whether a network meets the error bound, and any `min_accuracy`.

        Args:
            network: The network. Checking its accuracy costs one evaluation.
            loss: The network's loss on the training rows.
        """
        problem, accuracy = self.run.problem, self.options.min_accuracy
        if not loss <= self.bound or accuracy is None:
            return loss <= self.bound
        if not self.run.remaining:
            return False
        assert isinstance(problem, Classification)
        self.run.charge(1)
        return problem.score(network, problem.X, problem.y) >= accuracy

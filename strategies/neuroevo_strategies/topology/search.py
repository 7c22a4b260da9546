"""What a topology search's operators work with: the error bound, and retraining towards it."""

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
    """A network after training.

    Attributes:
        loss: Its loss on the training rows.
        within: Whether it meets the error bound.
        epochs: The length of this training.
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
    `option`, and those to which it gives another default. Its signature then shows all of them.

    Args:
        bound: The largest acceptable loss. None derives one by training the full network.
        min_accuracy: A training accuracy that a network must also reach.
        trainer: The strategy that trains the weights. An "epoch" below is one of its evaluations,
            or two minibatches of "unit-es".
        retrainer: Another for use after each change, such as "levenberg-marquardt".
        first_epochs: The training of fresh weights.
        min_epochs: The shortest retraining. Stopping right at the bound leaves larger networks.
        max_epochs: The longest retraining.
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

    Attributes:
        options: The strategy, for its trainers and epoch limits.
        run: The run on the training rows, which counts the work.
        whole: The run on all the rows. It differs from `run` only if some rows are held out.
        reference: The network that the run was given. Its mask is the limit of growth.
        bound: The largest loss that counts as having learnt the task.
        progress: The share of the generations that is done, where a strategy has generations.
        validation: The run on the held-out rows, if there are any.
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
        """The run's generator."""
        return self.run.rng

    @property
    def decay(self) -> float:
        """The retrainer's weight decay, if it has any."""
        return decay_of(self.options.retrainer)

    def train(self, network: Network) -> Trained:
        """Train fresh weights for the whole of `first_epochs`."""
        epochs = self.options.first_epochs
        return self.retrain(network, epochs, epochs, self.options.trainer)

    def retrain(
        self,
        network: Network,
        at_least: int | None = None,
        at_most: int | None = None,
        trainer: StrategyLike | None = None,
    ) -> Trained:
        """Remove dead units, and train until the bound is met.

        The training takes from `at_least` to `at_most` epochs. Their defaults are the
        strategy's `min_epochs` and `max_epochs`, and `trainer` is by default its `retrainer`.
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
        """Train until `done(state, epochs)`, and return the last state and the epochs it took."""
        method = as_strategy(trainer or self.options.retrainer or self.options.trainer)
        cost, began = method.epoch_cost(network), self.run.evaluations
        state = self.run.delegate(method, network, lambda x, n: done(x, n // cost), planned * cost)
        return state, (self.run.evaluations - began) // cost

    def scored(self, trained: Trained) -> Scored:
        """Return the network with its loss on all the rows."""
        known = self.run is self.whole
        return Scored(
            trained.network, trained.loss if known else self.whole.evaluate(trained.network)
        )

    def meets_bound(self, network: Network, loss: float) -> bool:
        """Say whether the loss is within the bound, and the accuracy meets any `min_accuracy`."""
        problem, accuracy = self.run.problem, self.options.min_accuracy
        if not loss <= self.bound or accuracy is None:
            return loss <= self.bound
        if not self.run.remaining:
            return False
        assert isinstance(problem, Classification)
        self.run.charge(1)
        return problem.score(network, problem.X, problem.y) >= accuracy

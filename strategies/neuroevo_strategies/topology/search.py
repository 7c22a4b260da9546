"""What all topology searches share: the error bound, and retraining towards it."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from neuroevo import (
    Classification,
    InputError,
    Network,
    Run,
    Scored,
    State,
    Strategy,
    StrategyLike,
    Supervised,
    as_strategy,
    checks,
)
from neuroevo_strategies.topology.bounds import derived_bound
from neuroevo_strategies.topology.surgery import cleaned

__all__ = ["Search", "Trained"]

_DRAWS = 5


class Trained(NamedTuple):
    """A network after training.

    Attributes:
        loss: Its loss on the training rows.
        within: Whether it meets the error bound.
        epochs: The evaluations that this training took.
    """

    network: Network
    loss: float
    within: bool
    epochs: int = 0


@dataclass(kw_only=True)
class SearchState(State):
    """The state of a topology search.

    Attributes:
        reference: The network that the run was given.
        bound: The error bound; NaN until it is derived.
        within: Whether `network` meets it.
    """

    reference: Network
    bound: float
    within: bool = False


@dataclass(frozen=True)
class Search:
    """What an operator or a criterion may use.

    Attributes:
        options: The strategy, for its trainers and epoch limits.
        run: Counts the work, on the training rows.
        whole: The same on all the rows, which are more only if some are held out.
        reference: The network that the run was given. Its mask is the limit of growth.
        bound: The largest loss that counts as having learnt the task.
        progress: The share of the generations that is done, where a strategy has generations.
        validation: Counts the work on the held-out rows, if there are any.
    """

    options: "TopologySearch[Any]"
    run: Run
    whole: Run
    reference: Network
    bound: float
    progress: float = 0.0
    validation: Run | None = None

    @property
    def rng(self) -> Generator:
        return self.run.rng

    @property
    def decay(self) -> float:
        """The retrainer's weight decay, if it has any."""
        return float(getattr(self.options.retrainer, "decay", 0.0))

    def train(self, network: Network) -> Trained:
        """Train fresh weights for the whole of `first_epochs`."""
        epochs = self.options.first_epochs
        return self.retrain(network, epochs, epochs, self.options.trainer)

    def retrain(
        self,
        network: Network,
        at_least: int | None = None,
        at_most: int | None = None,
        trainer: Strategy[Any] | None = None,
    ) -> Trained:
        """Clean dead units away and train until the bound is met, within limits in evaluations.

        The limits are `min_epochs` and `max_epochs` unless given.
        """
        least = self.options.min_epochs if at_least is None else at_least
        most = max(least, self.options.max_epochs) if at_most is None else at_most
        began, verdict = self.run.evaluations, None

        def done(state: State, spent: int) -> bool:
            nonlocal verdict
            verdict = spent >= least and self.meets_bound(state.network, state.loss)
            return verdict or spent >= most

        state = self.run.delegate(trainer or self.options.retrainer, cleaned(network), done, most)
        certain = bool(verdict) and not self.run.problem.noisy
        within = certain or self.meets_bound(state.network, state.loss)
        return Trained(state.network, state.loss, within, self.run.evaluations - began)

    def scored(self, trained: Trained) -> Scored:
        """The network with its loss on all the rows."""
        known = self.run is self.whole
        return Scored(
            trained.network, trained.loss if known else self.whole.evaluate(trained.network)
        )

    def meets_bound(self, network: Network, loss: float) -> bool:
        problem, accuracy = self.run.problem, self.options.min_accuracy
        if not loss <= self.bound or accuracy is None:
            return loss <= self.bound
        if not self.run.remaining:
            return False
        assert isinstance(problem, Classification)
        self.run.charge(1)
        return problem.score(network, problem.X, problem.y) >= accuracy


S = TypeVar("S", bound=SearchState)


class TopologySearch(Strategy[S]):
    """Looks for the smallest network whose training loss is within a bound.

    If no network meets the bound, the one with the lowest loss is returned, and the result's
    message says so. The history gains the columns "weights" and "bound".

    Args:
        bound: The largest acceptable loss. None derives one by training the full network.
        min_accuracy: A training accuracy that a network must also reach.
        trainer: The strategy that trains the weights. Its evaluations are the "epochs" below.
        retrainer: Another for use after each change, such as "levenberg-marquardt".
        first_epochs: The training of fresh weights.
        min_epochs: The shortest retraining. Stopping right at the bound leaves larger networks.
        max_epochs: The longest retraining.
    """

    default_budget = None
    changes_topology = True

    def __init__(
        self,
        bound: float | None = None,
        *,
        min_accuracy: float | None = None,
        trainer: StrategyLike = "rprop",
        retrainer: StrategyLike | None = None,
        first_epochs: int = 500,
        min_epochs: int = 30,
        max_epochs: int = 300,
    ) -> None:
        self.bound = None if bound is None else checks.number("bound", bound)
        if min_accuracy is not None:
            min_accuracy = checks.number("min_accuracy", min_accuracy, above=0, at_most=1)
        self.min_accuracy = min_accuracy
        self.trainer = as_strategy(trainer)
        self.retrainer = self.trainer if retrainer is None else as_strategy(retrainer)
        self.first_epochs = checks.integer("first_epochs", first_epochs, at_least=1)
        self.min_epochs = checks.integer("min_epochs", min_epochs, at_least=1)
        self.max_epochs = checks.integer("max_epochs", max_epochs, at_least=self.min_epochs)

    @abstractmethod
    def advance(self, state: S, search: Search) -> Mapping[str, float] | None:
        """One step of the search. What it returns joins the history's row."""

    def first_state(self, kind: type[S], network: Network, run: Run) -> S:
        """For `start`: refuse what the trainers would, and make the state."""
        if self.min_accuracy is not None and not isinstance(run.problem, Classification):
            raise InputError("min_accuracy is for classification. Leave it out, and set bound.")
        # What the trainers get will have a mask.
        for trainer in (self.trainer, self.retrainer):
            run.check(trainer, network.without(network.links[:1]), None)
        bound = math.nan if self.bound is None else self.bound
        return kind(network=network, reference=network, bound=bound)

    def search(self, state: S, run: Run) -> Search:
        return Search(self, run, run, state.reference, state.bound)

    def step(self, state: S, run: Run) -> dict[str, float]:
        extra = self.advance(state, self.search(state, run))
        return {"weights": state.network.n_weights, "bound": state.bound, **(extra or {})}

    def train_reference(self, state: S, search: Search) -> Trained:
        """Train the full network, derive the bound if need be, and redraw while it is missed."""
        full = search.train(state.reference)
        self.accept(state, full, search)
        if self.bound is None:
            state.bound = derived_bound(full, search)
            search = replace(search, bound=state.bound)
            full = full._replace(within=search.meets_bound(full.network, full.loss))
            self.accept(state, full, search)
        for _ in range(_DRAWS - 1):
            if full.within:
                break
            again = search.train(state.reference.initialized(search.rng))
            if again.within or again.loss < full.loss:
                self.accept(state, full := again, search)
        return full

    def accept(self, state: S, trained: Trained, search: Search) -> None:
        """Make this the network that the run returns."""
        state.network, state.loss = search.scored(trained)
        state.within = trained.within
        state.message = "" if trained.within else self._shortfall(trained.loss, state.bound)

    def _shortfall(self, loss: float, bound: float) -> str:
        if np.isnan(bound):
            return "The budget ended before the search began. Give a larger one, or none."
        accuracy = "" if self.min_accuracy is None else f" at an accuracy of {self.min_accuracy:g}"
        return (
            f"No network met the error bound of {bound:.4g}{accuracy}. This is the best one "
            f"found, with a loss of {loss:.4g}."
        )


def needs_rows(run: Run, what: str) -> Supervised:
    if not isinstance(run.problem, Supervised):
        raise InputError(f"{what} needs rows with targets, unlike {run.problem!r}. Use 'enzo'.")
    return run.problem

"""The base class of topology searches."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from neuroevo import (
    Classification,
    InputError,
    Network,
    Run,
    Scored,
    State,
    Strategy,
    Supervised,
)
from neuroevo.storage import stored
from neuroevo_strategies.topology.error_bound import derived_bound
from neuroevo_strategies.topology.search import Search, SearchOptions, Trained

_DRAWS = 5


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


S = TypeVar("S", bound=SearchState)


@stored("TopologySearch", options="all", added={"default_budget": None})
class TopologySearch(SearchOptions, Strategy[S]):
    """A strategy that looks for the smallest network whose training loss is within a bound.

    If no network meets the bound, the one with the lowest loss is returned, and the result's
    `missed_bound` and `message` say so. The history gains the columns "weights" and "bound".
    """

    default_budget = None
    changes_topology = True

    @abstractmethod
    def advance(self, state: S, search: Search) -> Mapping[str, float] | None:
        """Take one step of the search, and return any further columns for the history."""

    def first_state(self, kind: type[S], network: Network, run: Run) -> S:
        """Make the state that `start` returns, or refuse what the trainers would refuse."""
        if run.problem.loss_is_relative:
            raise InputError(
                f"{type(self).__name__} holds losses against an error bound, but those of "
                f"{run.problem!r} depend on opponents that change. Use 'neat' with a price, or "
                "'gilt-structure', for a small network."
            )
        if self.min_accuracy is not None and not isinstance(run.problem, Classification):
            raise InputError("min_accuracy is for classification. Leave it out, and set bound.")
        # The trainers will get networks with a mask, so they are checked with one.
        for trainer in (self.trainer, self.retrainer):
            run.check(trainer, network.without(network.links[:1]), None)
        bound = math.nan if self.bound is None else self.bound
        return kind(network=network, reference=network, bound=bound)

    def search(self, state: S, run: Run) -> Search:
        """Return the object with which operators train and judge networks."""
        return Search(self, run, run, state.reference, state.bound)

    def step(self, state: S, run: Run) -> dict[str, float]:
        state.missed_bound = not state.within  # The budget may end before a network is accepted.
        extra = self.advance(state, self.search(state, run))
        return {"weights": state.network.n_weights, "bound": state.bound, **(extra or {})}

    def train_reference(self, state: S, search: Search) -> Trained:
        """Train the full network, and derive the bound if there is none.

        While the network misses the bound, a few other start weights are tried.
        """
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
        state.within, state.missed_bound = trained.within, not trained.within
        state.message = "" if trained.within else self._shortfall(trained.loss, state.bound)

    def _shortfall(self, loss: float, bound: float) -> str:
        if np.isnan(bound):
            return "The budget ended before the search began. Give a larger one, or none."
        accuracy = "" if self.min_accuracy is None else f" at an accuracy of {self.min_accuracy:g}"
        return (
            f"No network met the error bound of {bound:.4g}{accuracy}. This is the best one "
            f"found, with a loss of {loss:.4g}."
        )


def front_of(found: Iterable[Scored]) -> tuple[Scored, ...]:
    """Return the networks that have a lower loss than every smaller one, smallest first."""
    front: list[Scored] = []
    for scored in sorted(found, key=lambda scored: (scored.network.n_weights, scored.loss)):
        if scored.loss < (front[-1].loss if front else math.inf):
            front.append(scored)
    return tuple(front)


def needs_rows(run: Run, what: str) -> Supervised:
    """Return the run's problem, if it is a table. `what` names the method that needs one."""
    if not isinstance(run.problem, Supervised):
        raise InputError(f"{what} needs rows with targets, unlike {run.problem!r}. Use 'enzo'.")
    return run.problem

"""Strategies in sequence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neuroevo import (
    BudgetSpent,
    Evolvable,
    Floats,
    InputError,
    Network,
    Run,
    State,
    StrategyLike,
    as_graph,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.wrapper import Listing

__all__ = ["Chain"]

_MAX_DEPTH = 32


@stored("Chain.state")
@dataclass(kw_only=True)
class _Stages(State[Evolvable]):
    """The running stage's state, its budget, what it has spent, and the second at which it began.

    `earlier` holds the networks of `evolve(start=...)` until the first stage has taken them.
    """

    stage: int = 0
    inner: State[Any] | None = None
    budget: int | None = None
    spent: int = 0
    began: float = 0.0
    first_step: int = 0
    earlier: Sequence[Evolvable] = ()


@stored(
    "Chain",
    options=("stages", "shares", "changes_topology"),
    added={"default_budget": None},
    derived=("seeks_finite_start", "_depth", "returns_graph", "grows_units"),
)
class Chain(Listing[_Stages]):
    """Run strategies in sequence, each starting from the last one's network.

    The stages share the budget, `max_seconds` and `total_steps`, and what one stage leaves unused
    goes to the later ones. With none of those limits, each stage takes its own default budget. A
    chain can be a stage of another, up to 32 deep. The history gains the column "stage".

    Args:
        *strategies: The stages, in order. Each is a strategy, an optimizer or the name of one.
        stages: The same stages as one list, which is how a study file gives them.
        shares: Each stage's part of the limits, in any unit. None gives equal parts.

    >>> Chain("gilt-pso", "obs", shares=[1, 3]).shares
    (1.0, 3.0)
    """

    default_budget = None
    network_types = (Evolvable,)  # Each stage declares its own types.
    _keyword = "stages"

    def __init__(
        self,
        *strategies: StrategyLike,
        stages: Sequence[StrategyLike] = (),
        shares: Sequence[float] | None = None,
    ) -> None:
        self.stages = self._listed(strategies, stages)
        shares = [1] * len(self.stages) if shares is None else shares
        if not isinstance(shares, list | tuple) or len(shares) != len(self.stages):
            raise InputError(f"shares must list {len(self.stages)} numbers, not {shares!r}.")
        self.shares = tuple(checks.number("A share", share, above=0) for share in shares)
        self.changes_topology = any(stage.changes_topology for stage in self.stages)
        self.seeks_finite_start = self.stages[0].seeks_finite_start
        self.returns_graph = any(stage.returns_graph for stage in self.stages)
        self.grows_units = self.stages[0].grows_units
        self._depth: int = 1 + max(getattr(stage, "_depth", 0) for stage in self.stages)
        if self._depth > _MAX_DEPTH:
            raise InputError(f"Chains nest at most {_MAX_DEPTH} deep. List the stages in one.")

    def start(self, network: Evolvable, run: Run) -> _Stages:
        self.check_stages(network, run, run.budget and min(run.budget, run.remaining))
        return _Stages(network=network)

    def adopt(self, state: _Stages, networks: Sequence[Evolvable], run: Run) -> None:
        state.earlier = networks

    def immigrate(
        self, state: _Stages, networks: Sequence[Evolvable], losses: Floats, run: Run
    ) -> None:
        """Hand the migrants to the running stage, or to the next if it has not begun."""
        if (inner := state.inner) is not None:
            inner.loss, stage = state.loss, self.stages[state.stage]
            if all(stage.within_bounds(network) is network for network in networks):
                stage.immigrate(inner, networks, losses, self._share(state, run))
                state.show(inner)
        elif losses[0] < state.loss:
            state.network, state.loss = networks[0], float(losses[0])

    def within_bounds(self, network: Evolvable) -> Any:
        return self.stages[0].within_bounds(network)

    def check_stages(self, network: Evolvable, run: Run, left: int | None) -> None:
        """Raise now any InputError that a later stage would raise at its start.

        The stages of nested chains are checked too. `left` is the chain's budget, if it has one.

        :meta private:
        """
        for index, stage in enumerate(self.stages):
            budget = self._budget_of(index, left, run)
            if type(stage) is Chain:
                stage.check_stages(network, run, budget)
            else:
                run.check(stage, network, budget)
            left = left and left - (budget or 0)
            # Check the next stage with the kind of network that this stage might hand it.
            if stage.returns_graph and isinstance(network, Network):
                network = as_graph(network)
            elif stage.changes_topology and isinstance(network, Network):
                network = network.without(network.links[:1])

    def _budget_of(self, index: int, left: int | None, run: Run) -> int | None:
        if left is None:
            is_limited = run.max_seconds is not None or run.total_steps is not None
            return None if is_limited else self.stages[index].default_budget
        return max(0, math.floor(left * self._part_of_the_rest(index)))

    def _part_of_the_rest(self, index: int) -> float:
        return self.shares[index] / sum(self.shares[index:])

    def step(self, state: _Stages, run: Run) -> dict[str, float]:
        while True:
            stage, last = state.stage, state.stage == len(self.stages) - 1
            is_bare = stage > 0 and state.inner is None and not state.network.mask.any()
            if is_bare and not self.stages[stage].grows_units:
                state.message = "A stage left the network no weight, so the chain ended there."
                state.finished = True
                return {"stage": stage - 1}
            try:
                extra = self._step_stage(state, run)
            except BudgetSpent:
                if last:
                    raise
                state.stage, state.inner = stage + 1, None
                continue
            if not last and (state.finished or state.cache["run"].is_late):
                state.stage, state.inner, state.finished = stage + 1, None, False
            return {**(extra or {}), "stage": stage}

    def _step_stage(self, state: _Stages, run: Run) -> Mapping[str, float] | None:
        strategy, share = self.stages[state.stage], self._share(state, run)
        if state.inner is None and type(strategy) is Chain:
            state.inner = _Stages(network=state.network)
        inner = state.inner = state.inner or strategy.start(state.network, share)
        inner.ranking_memory = state.ranking_memory
        if state.earlier:
            strategy.adopt(inner, state.earlier, share)
            state.earlier = ()
        try:
            return strategy.step(inner, share)
        finally:
            state.spent, state.finished = share.evaluations, inner.finished
            if inner.loss < math.inf or inner.estimated:
                state.show(inner)

    def _share(self, state: _Stages, run: Run) -> Run:
        """Return the running stage's share of the run."""
        if state.inner is None or "run" not in state.cache:
            left = run.budget and min(run.budget - run.evaluations, run.remaining)
            if state.inner is None:
                state.budget, state.spent = self._budget_of(state.stage, left, run), 0
                state.began, state.first_step = run.seconds, run.steps
            elif state.stage == len(self.stages) - 1 and state.budget is not None:
                # A run that is resumed with a larger budget gives the rest to its last stage.
                anew = self._budget_of(-1, None, run) if left is None else state.spent + left
                state.budget = None if anew is None else max(state.budget, anew)
            new = state.cache["run"] = run.on(run.problem, state.budget)
            new.evaluations, part = state.spent, self._part_of_the_rest(state.stage)
            if run.max_seconds is not None:
                new.max_seconds = state.began + (run.max_seconds - state.began) * part
            if run.total_steps is not None:
                new.first_step = first = state.first_step
                new.total_steps = first + math.ceil((run.total_steps - first) * part)
        share: Run = state.cache["run"]
        return share

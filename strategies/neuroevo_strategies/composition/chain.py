"""Strategies in sequence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from neuroevo import (
    BudgetSpent,
    InputError,
    Network,
    Run,
    State,
    Strategy,
    StrategyLike,
    as_strategy,
    checks,
)
from neuroevo.storage import stored

__all__ = ["Chain"]


@stored("Chain.state")
@dataclass(kw_only=True)
class _Stages(State):
    """`budget` and `spent` are those of the stage that is running."""

    stage: int = 0
    inner: State | None = None
    budget: int | None = None
    spent: int = 0


@stored("Chain", options=("stages", "shares", "changes_topology"), added={"default_budget": None})
class Chain(Strategy[_Stages]):
    """Strategies in turn, each starting from the last one's network, on one budget and history.

    What a stage leaves unused goes to the later ones. Without a budget, each stage takes its own
    default. A chain can be a stage of another.

    Args:
        strategies: The stages. From a study file, give them as the list `stages`.
        shares: Each stage's part of the budget, in any unit. By default they are equal.

    The history gains the column "stage".

    >>> Chain("gilt-pso", "obs", shares=[1, 3]).shares
    (1.0, 3.0)
    """

    default_budget = None

    def __init__(
        self,
        *strategies: StrategyLike,
        stages: Sequence[StrategyLike] = (),
        shares: Sequence[float] | None = None,
    ) -> None:
        listed = any(isinstance(stage, list | tuple) for stage in strategies)
        if listed or not isinstance(stages, list | tuple) or bool(strategies) == bool(stages):
            raise InputError('Give the stages as Chain("pso", "rprop"), or as a list, `stages`.')
        self.stages = tuple(map(as_strategy, strategies or stages))
        shares = [1] * len(self.stages) if shares is None else shares
        if not isinstance(shares, list | tuple) or len(shares) != len(self.stages):
            raise InputError(f"shares must list {len(self.stages)} numbers, not {shares!r}.")
        self.shares = tuple(checks.number("A share", share, above=0) for share in shares)
        self.changes_topology = any(stage.changes_topology for stage in self.stages)

    def start(self, network: Network, run: Run) -> _Stages:
        left, handed = run.budget and min(run.budget, run.remaining), network
        for index, stage in enumerate(self.stages):
            budget = self._budget_of(index, left)
            run.check(stage, handed, budget)
            left = left and left - (budget or 0)
            if stage.changes_topology:  # Stands for the network that the next stage would get.
                handed = handed.without(handed.links[:1])
        return _Stages(network=network)

    def _budget_of(self, index: int, left: int | None) -> int | None:
        if left is None:
            return self.stages[index].default_budget
        return max(0, math.floor(left * (self.shares[index] / sum(self.shares[index:]))))

    def step(self, state: _Stages, run: Run) -> dict[str, float]:
        while True:
            stage, last = state.stage, state.stage == len(self.stages) - 1
            try:
                extra = self._step_stage(state, run)
            except BudgetSpent:
                if last:
                    raise
                state.stage, state.inner = stage + 1, None
                continue
            if state.finished and not last:
                state.stage, state.inner, state.finished = stage + 1, None, False
            return {**(extra or {}), "stage": stage}

    def _step_stage(self, state: _Stages, run: Run) -> Mapping[str, float] | None:
        strategy = self.stages[state.stage]
        if state.inner is None:
            left = run.budget and min(run.budget - run.evaluations, run.remaining)
            state.budget, state.spent = self._budget_of(state.stage, left), 0
            state.cache.clear()
        if "run" not in state.cache:
            state.cache["run"] = run.on(run.problem, state.budget)
            state.cache["run"].evaluations = state.spent
        share = state.cache["run"]
        inner = state.inner = state.inner or strategy.start(state.network, share)
        try:
            return strategy.step(inner, share)
        finally:
            state.spent, state.finished = share.evaluations, inner.finished
            if inner.loss < math.inf:
                state.network, state.loss, state.estimated = (
                    inner.network,
                    inner.loss,
                    inner.estimated,
                )
                state.message, state.population, state.front = (
                    inner.message,
                    inner.population,
                    inner.front,
                )

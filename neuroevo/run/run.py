"""What a strategy is given while it runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import Problem
from neuroevo.problems.learning import learns
from neuroevo.run.budget import Account, BudgetSpent, reserve_for
from neuroevo.run.estimates import final_loss
from neuroevo.run.scoring import Scoring
from neuroevo.run.state import State
from neuroevo.run.stepping import AnyStrategy, rehearse, started, stepped, with_finite_start


class Run(Scoring):
    """The problem, the random generator and the budget. Only this class counts work.

    Attributes:
        budget: The evaluations to plan for, or None if there is no limit.
        max_seconds: The value of `seconds` at which the time is up, or None if there is no limit.
        evaluations: Candidates scored and gradient epochs so far.
        counts: Other work so far: "rows", "gradients", "curvatures", "episodes" and "steps".
    """

    def delegate(
        self,
        strategy: AnyStrategy,
        network: Evolvable,
        until: Callable[[State[Any], int], bool],
        planned: int | None = None,
    ) -> State[Any]:
        """Let another strategy work on a network, and give its last state, with a true loss.

        It stops when it finishes, when the budget or the time is spent, or when
        `until(state, evaluations)` is true after a step. `planned` is the budget that it is told
        of, which is no limit.
        """
        if self._notes.cut_short and self._is_late:
            raise BudgetSpent(0)
        if not network.mask.any():  # Pruning can leave nothing of a network without biases.
            return State(network=network, loss=self.evaluate(network), finished=True)
        share = self.on(self.problem)
        share.budget, share._reserved = planned, reserve_for(self.problem)
        state = started(strategy, network, share)
        try:
            stepped(strategy, state, share)
            share._test_champion(state.loss, state.network)
            while not (state.finished or until(state, share.evaluations)):
                if self._is_late:
                    self._notes.cut_short = True
                    break
                state = with_finite_start(strategy, state, share)
                self._let_problem_adjust(state.network)
                stepped(strategy, state, share)
                share._test_champion(state.loss, state.network)
        except BudgetSpent as spent:
            if not share.evaluations:
                raise
            share._note_forgone(spent.needed)
        if not share.remaining:  # Its last step may have been trimmed to fit.
            share._note_forgone(0)
        state.loss, state.estimated = final_loss(state, share), False
        return state

    def _let_problem_adjust(self, network: Evolvable) -> None:
        """Only the whole run's problem is a copy that may change."""
        whole: Account = self
        while whole._parent is not None:
            whole = whole._parent
        if self.problem is whole.problem and learns(self.problem):
            self.problem.learn_within_step(self._notes.seen, network)

    def _unused(self, problem: Problem, budget: int | None) -> Run:
        return Run(problem, budget, self.rng)  # A subclass may have another constructor.

    def check(self, strategy: AnyStrategy, network: Evolvable, budget: int | None) -> None:
        """Raise the InputError that a strategy would begin with, if any, scoring nothing."""
        unused = Run(self.problem, budget, np.random.default_rng(0))
        unused._reserved = 0
        rehearse(strategy, network, unused)

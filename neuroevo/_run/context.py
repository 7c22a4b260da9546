"""What a strategy is given while it runs."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from neuroevo._network.network import Network
from neuroevo._problems.base import Problem
from neuroevo._problems.derivatives import Derivatives
from neuroevo._problems.scores import LossFunction as Scorer
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError

if TYPE_CHECKING:
    from neuroevo._run.strategy import State, Strategy


class BudgetSpent(Exception):
    """Raised in place of work that the budget cannot pay for. It ends the run."""

    def __init__(self, needed: int) -> None:
        super().__init__(needed)
        self.needed = needed


class Run:
    """The problem, the random generator and the budget. Only this class counts work.

    Attributes:
        budget: The evaluations to plan for, or None if there is no limit.
        evaluations: Candidates scored and gradient epochs so far.
        counts: Other work so far: "rows", "gradients", "curvatures", "episodes" and "steps".
    """

    def __init__(self, problem: Problem, budget: int | None, rng: Generator) -> None:
        self.problem = problem
        self.budget = budget
        self.rng = rng
        self.evaluations = 0
        self.counts = dict.fromkeys(("rows", "gradients", "curvatures", "episodes", "steps"), 0)
        self._limit = sys.maxsize if budget is None else budget
        self._reserved = problem.final_evaluations if problem.noisy else 0

    @property
    def remaining(self) -> int:
        """The evaluations left, less those kept for a noisy problem's reported loss."""
        return max(0, self._available() - self._reserved)

    def _available(self) -> int:
        return self._limit - self.evaluations

    def charge(self, evaluations: int, **counts: int) -> None:
        """Pay for work before doing it. If the budget cannot, the run ends here."""
        if evaluations > self.remaining:
            raise BudgetSpent(evaluations)
        counts.setdefault("rows", evaluations * self.problem.rows)
        self._count(evaluations, counts)

    def _count(self, evaluations: int, counts: dict[str, int]) -> None:
        self.evaluations += evaluations
        for name, count in counts.items():
            self.counts[name] = self.counts.get(name, 0) + count

    def scorer(self, network: Network, block: Indices) -> Scorer:
        """The problem's scorer, charging one evaluation for each candidate."""
        score = self.problem.scorer(network, block)
        work = getattr(score, "work", None)

        def charged(genes: Floats) -> Floats:
            self.charge(len(genes))
            losses = score(genes)
            if work:
                self._count(0, work)
                work.clear()
            return losses

        return charged

    def derivatives(self, network: Network) -> Derivatives:
        """The problem's derivatives, charging for each use."""
        derivatives = self.problem.derivatives(network)
        derivatives.charge = self.charge
        return derivatives

    def evaluate(self, network: Network) -> float:
        """One network's loss, for one evaluation; for its `final_evaluations` if it is noisy."""
        problem, block = self.problem, np.flatnonzero(network.mask)
        genes = network.weights[None, block]
        if not problem.noisy:
            return float(self.scorer(network, block)(genes)[0])
        samples = (problem.final_sample(self.rng) for _ in range(problem.final_evaluations))
        return float(np.mean([self.on(x).scorer(network, block)(genes) for x in samples]))

    def on(self, problem: Problem, budget: int | None = None) -> "Run":
        """A run on any problem, such as some of the rows, with all or part of what remains."""
        return _Share(self, problem, budget)

    def delegate(
        self,
        strategy: "Strategy[Any]",
        network: Network,
        until: "Callable[[State, int], bool]",
        planned: int | None = None,
    ) -> "State":
        """Let another strategy work on a network, and give its last state, with a true loss.

        It stops when it finishes, when the budget is spent, or when `until(state, evaluations)`
        is true after a step. `planned` is the budget that it is told of, which is no limit.
        """
        share = self.on(self.problem)
        share.budget = planned
        share._reserved = self.problem.final_evaluations if self.problem.noisy else 0
        state: State = strategy.start(network, share)
        try:
            strategy.step(state, share)
            while not (state.finished or until(state, share.evaluations)):
                strategy.step(state, share)
        except BudgetSpent:
            if not share.evaluations:
                raise
        settle(state, share)
        return state

    def check(self, strategy: "Strategy[Any]", network: Network, budget: int | None) -> None:
        """Raise the InputError that a strategy would begin with, if any, scoring nothing."""
        rehearse(strategy, network, self.problem, budget, reserve=False)


def rehearse(
    strategy: "Strategy[Any]", network: Network, problem: Problem, budget: int | None, reserve: bool
) -> None:
    rehearsal = _Rehearsal(problem, budget, np.random.default_rng(0))
    rehearsal._reserved *= reserve
    try:
        strategy.step(strategy.start(network, rehearsal), rehearsal)
    except BudgetSpent as spent:
        if spent.needed > rehearsal.remaining:
            raise budget_error(strategy, rehearsal, spent.needed) from None


def settle(state: "State", run: Run) -> None:
    """Replace an estimated loss with the true one, from the part of the budget kept for that."""
    if state.estimated:
        run._reserved = 0
        state.loss, state.estimated = run.evaluate(state.network), False


def budget_error(strategy: object, run: Run, needed: int) -> InputError:
    kept = f", and {run._reserved} more to score the result" if run._reserved else ""
    return InputError(
        f"A budget of {run.budget} is below one generation of {strategy!r}, which takes "
        f"{needed} evaluations{kept}. Raise the budget or use a smaller population."
    )


class _Share(Run):
    def __init__(self, parent: Run, problem: Problem, budget: int | None) -> None:
        super().__init__(problem, budget, parent.rng)
        self._parent, self._reserved = parent, 0

    def _available(self) -> int:
        return min(self._limit - self.evaluations, self._parent.remaining)

    def _count(self, evaluations: int, counts: dict[str, int]) -> None:
        self._parent._count(evaluations, counts)
        super()._count(evaluations, counts)


class _Rehearsal(Run):
    """Ends at the first charge, its shares' included."""

    def _count(self, evaluations: int, counts: dict[str, int]) -> None:
        raise BudgetSpent(evaluations)

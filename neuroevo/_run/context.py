"""What a strategy is given while it runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from neuroevo._network.network import Network
from neuroevo._problems.base import Problem, Scorer
from neuroevo._problems.derivatives import Derivatives
from neuroevo._types import Floats, Indices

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
        evaluations: Candidates scored and gradient epochs so far.
        counts: Other work so far: "rows", "gradients" and "curvatures".
    """

    def __init__(self, problem: Problem, budget: int, rng: Generator) -> None:
        self.problem = problem
        self.budget = budget
        self.rng = rng
        self.evaluations = 0
        self.counts = {"rows": 0, "gradients": 0, "curvatures": 0}

    @property
    def remaining(self) -> int:
        return self.budget - self.evaluations

    def charge(self, evaluations: int, **counts: int) -> None:
        """Pay for work before doing it. If the budget cannot, the run ends here."""
        if evaluations > self.remaining:
            raise BudgetSpent(evaluations)
        self.evaluations += evaluations
        counts.setdefault("rows", evaluations * self.problem.rows)
        for name, count in counts.items():
            self.counts[name] += count

    def scorer(self, network: Network, block: Indices) -> Scorer:
        """The problem's scorer, charging one evaluation for each candidate."""
        score = self.problem.scorer(network, block)

        def charged(genes: Floats) -> Floats:
            self.charge(len(genes))
            return score(genes)

        return charged

    def derivatives(self, network: Network) -> Derivatives:
        """The problem's derivatives, charging for each use."""
        derivatives = self.problem.derivatives(network)
        derivatives.charge = self.charge
        return derivatives

    def on(self, problem: Problem, budget: int | None = None) -> "Run":
        """A run on any problem, such as some of the rows, with all or part of what remains."""
        return _Share(self, problem, self.remaining if budget is None else budget)

    def delegate(
        self, strategy: "Strategy[Any]", network: Network, until: "Callable[[State, int], bool]"
    ) -> "State":
        """Let another strategy work on a network, and give its last state.

        It stops when it finishes, when the budget is spent, or when `until(state, evaluations)`
        is true after a step.
        """
        state: State = strategy.start(network, self)
        began = self.evaluations
        try:
            strategy.step(state, self)
            while not (state.finished or until(state, self.evaluations - began)):
                strategy.step(state, self)
        except BudgetSpent:
            if self.evaluations == began:
                raise
        return state

    def evaluate(self, network: Network) -> float:
        """One network's loss, for one evaluation."""
        self.charge(1)
        return self.problem.evaluate(network)


class _Share(Run):
    def __init__(self, parent: Run, problem: Problem, budget: int) -> None:
        super().__init__(problem, budget, parent.rng)
        self._parent = parent

    @property
    def remaining(self) -> int:
        return min(super().remaining, self._parent.remaining)

    def charge(self, evaluations: int, **counts: int) -> None:
        if evaluations > self.remaining:
            raise BudgetSpent(evaluations)
        counts.setdefault("rows", evaluations * self.problem.rows)
        self._parent.charge(evaluations, **counts)
        super().charge(evaluations, **counts)

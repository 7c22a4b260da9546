"""What a strategy is given while it runs."""

from numpy.random import Generator

from neuroevo._network.network import Network
from neuroevo._problems.base import Problem, Scorer
from neuroevo._types import Floats, Indices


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
        self.counts["rows"] += evaluations * self.problem.rows
        for name, count in counts.items():
            self.counts[name] += count

    def scorer(self, network: Network, block: Indices) -> Scorer:
        """The problem's scorer, charging one evaluation for each candidate."""
        score = self.problem.scorer(network, block)

        def charged(genes: Floats) -> Floats:
            self.charge(len(genes))
            return score(genes)

        return charged

    def evaluate(self, network: Network) -> float:
        """One network's loss, for one evaluation."""
        self.charge(1)
        return self.problem.evaluate(network)

"""Counting work against a budget."""

import math
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from neuroevo.problems.base import Problem


class BudgetSpent(Exception):
    """Raised in place of work that the budget cannot pay for. It ends the run."""

    def __init__(self, needed: int) -> None:
        super().__init__(needed)
        self.needed = needed


class Solved(Exception):
    """Raised once a network has passed the problem's success test. It ends the run."""

    def __init__(self, loss: float, network: Any) -> None:
        super().__init__(loss, network)
        self.loss, self.network = loss, network


@dataclass
class Notes:
    """What a run and all its shares know together.

    Attributes:
        rehearsal: Whether the first charge ends it, so that nothing is scored.
        began: The `time.perf_counter` at which the run's seconds are 0.
        cut_short: Whether the present step would have done more with more budget or time.
        seen: What the present step's scores hold for the problem to learn from.
        champion: The lowest loss since the last success test, and its network.
        lowest: The loss that a candidate of the present step must beat to become the best.
        replays: The evaluations outside the budget that tested candidates for chaos.
        drawn: The losses on samples that the present step was given.
        last_measured: The network that was last measured on final samples, and its losses.
    """

    rehearsal: bool = False
    began: float = field(default_factory=lambda: time.perf_counter())
    cut_short: bool = False
    seen: list[Any] = field(default_factory=list)
    champion: tuple[float, Any] = (math.inf, None)
    lowest: float = -math.inf
    replays: int = 0
    drawn: list[Any] = field(default_factory=list)
    last_measured: tuple[Any, list[float]] = field(default_factory=lambda: (None, []))


class Account:
    """The work done on a problem. A share has a parent, which pays for all that it does."""

    def __init__(self, problem: Problem, budget: int | None) -> None:
        self.problem = problem
        self.budget = budget
        self.max_seconds: float | None = None
        self.evaluations = 0
        self.counts = dict.fromkeys(("rows", "gradients", "curvatures", "episodes", "steps"), 0)
        self._limit = sys.maxsize if budget is None else budget
        self._reserved = reserve_for(problem)
        self._parent: Account | None = None
        self._notes = Notes()
        # Whether there is a success test, and these losses are the whole run's problem's.
        self._tests = problem.has_success_test
        # None until a candidate is scored.
        self._met_finite: bool | None = None

    @property
    def remaining(self) -> int:
        """The evaluations left, less those kept for a noisy problem's reported loss."""
        left = self._limit - self.evaluations
        if self._parent is not None:
            left = min(left, self._parent.remaining)
        return left - self._reserved if left > self._reserved else 0

    @property
    def seconds(self) -> float:
        """The time since the whole run first started."""
        return time.perf_counter() - self._notes.began

    @property
    def _is_late(self) -> bool:
        return self.max_seconds is not None and self.seconds >= self.max_seconds

    def charge(self, evaluations: int, **counts: int) -> None:
        """Pay for work before doing it. If the budget cannot, the run ends here."""
        if evaluations > self.remaining or self._notes.rehearsal:
            raise BudgetSpent(evaluations)
        if counts or self._parent is not None:
            self._count(evaluations, {"rows": evaluations * self.problem.rows, **counts})
        else:  # The same, for the commonest call.
            self.evaluations += evaluations
            self.counts["rows"] += evaluations * self.problem.rows

    def _count(self, evaluations: int, counts: Mapping[str, int]) -> None:
        if self._parent is not None:
            self._parent._count(evaluations, counts)
        self.evaluations += evaluations
        for name, count in counts.items():
            self.counts[name] = self.counts.get(name, 0) + count

    def _refund_rows(self, unread: int) -> None:
        self.counts["rows"] -= unread
        if self._parent is not None:
            self._parent._refund_rows(unread)

    def _note_finite(self, finite: bool) -> None:
        self._met_finite = finite or bool(self._met_finite)
        if self._parent is not None:
            self._parent._note_finite(finite)

    def _note_forgone(self, evaluations: int) -> None:
        """The step goes on without this work. It is cut short if the whole run's budget is why."""
        if self._parent is not None:
            self._parent._note_forgone(evaluations + self._reserved)
        elif evaluations >= self.remaining:
            self._notes.cut_short = True


def reserve_for(problem: Problem) -> int:
    return problem.final_evaluations if problem.noisy else 0

"""The two exceptions that end a run from within a step, and the journal that its shares keep."""

import math
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.problems.scores import Scores

# The measures of a strategy's best network are looked for in this many of the latest calls.
_KEPT_CALLS = 8


class BudgetSpent(Exception):
    """Raised in place of work that the budget cannot pay for. `evolve` catches it and ends the run.

    Args:
        needed: The number of evaluations that the work would have cost.
    """

    def __init__(self, needed: int) -> None:
        super().__init__(needed)
        self.needed = needed


class Solved(Exception):
    """Raised once a network has passed the problem's success test. It ends the run."""

    def __init__(self, loss: float, network: Any, row: Mapping[str, float]) -> None:
        super().__init__(loss, network, row)
        self.loss, self.network, self.row = loss, network, row


@dataclass(slots=True)
class Journal:
    """What `Run.score` notes for the run loop. A run and all its shares write to one journal.

    Attributes:
        is_rehearsal: Whether the first charge ends the run, so that nothing is scored.
        needs_every_loss: Whether the history averages all losses, so that none may be cut off.
        drawn: The start network, if the run drew its weights because it had none.
        began: The `time.perf_counter` at which the run's seconds are 0.
        replays: The evaluations outside the budget that tested for chaos, or for measures.
        wanted: The measures that a strategy needs, and that no evaluation has shown yet.
        final_losses: The network that was last scored on final samples, and its loss on each.
        failure: What went wrong with the latest evaluation that failed.
        cut_short: Whether the present step would have done more with more budget or time.
        lowest: The loss that a candidate of the present step must beat to become the best.
        champion: The lowest loss since the last success test, and the network that has it.
        seen: What the present step's scores hold for a `LearningProblem`.
        sampled_losses: The losses on samples that the present step's search was given.
        measured: The present step's latest candidates that have measures, with their scores.
    """

    is_rehearsal: bool = False
    needs_every_loss: bool = False
    drawn: Any = None
    began: float = field(default_factory=lambda: time.perf_counter())
    replays: int = 0
    wanted: list[str] = field(default_factory=list)
    final_losses: tuple[Any, Sequence[float]] = (None, ())
    failure: str = ""
    cut_short: bool = False
    lowest: float = -math.inf
    champion: tuple[float, Any] = (math.inf, None)
    seen: list[Any] = field(default_factory=list)
    sampled_losses: list[Floats] = field(default_factory=list)
    measured: deque[tuple[Sequence[Any], Scores]] = field(
        default_factory=lambda: deque(maxlen=_KEPT_CALLS)
    )

    def measures_with(self, loss: float, network: Any = None) -> dict[str, float]:
        """Return the measures of the latest evaluation that gave this network this loss.

        Without a network, the loss must be that of only one candidate in its call. The dict is
        empty if there is no such evaluation. Strategies thus need not keep measures themselves.
        """
        for candidates, scores in reversed(self.measured):
            rows = np.flatnonzero(scores.losses == loss).tolist()
            for k in reversed(rows if network is not None or len(rows) == 1 else ()):
                if network is None or _are_alike(candidates[k], network):
                    return {name: float(x[k]) for name, x in scores.measures.items()}
        return {}


def _are_alike(one: Any, other: Any) -> bool:
    """Allow for a strategy that rebuilds a network from genes in other units, as NEAT does."""
    if one is other:
        return True
    is_as_long = one.weights.shape == other.weights.shape
    return is_as_long and np.allclose(one.weights, other.weights, rtol=1e-14, atol=0)

"""`Race`: strategies begin side by side, and only the best goes on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo import Evolvable, Run, StrategyLike, checks
from neuroevo.storage import stored
from neuroevo_strategies.composition.islands import Archipelago, Islands
from neuroevo_strategies.wrapper import progress_of

__all__ = ["Race"]


@stored(
    "Race",
    options=("entrants", "share"),
    derived=(
        *("islands", "copies", "interval", "migrants", "topology"),
        *("changes_topology", "returns_graph", "grows_units", "seeks_finite_start"),
    ),
)
class Race(Islands):
    """Run strategies side by side for a while, and give the rest of the budget to the best.

    The race is paid for from the budget. The entrants are compared after every third generation,
    for an evaluation each. On a noisy problem the comparisons decide together, and later ones count
    for more. The history gains the column "entrant", and the message names the winner.

    Args:
        *strategies: The entrants. The default is "cr-fm-nes" and "snes".
        entrants: The same strategies as one list, which is how a study file gives them.
        share: The part of the remaining budget or `total_steps` that all entrants together spend on
            the race. A run with neither goes by `max_seconds`, or else counts as one of 10,000
            evaluations.

    >>> Race("de", "pso", share=0.1)
    Race(entrants=(DE(), PSO()), share=0.1)
    """

    fading = 0.8
    _keyword = "entrants"

    def __init__(
        self, *strategies: StrategyLike, entrants: Sequence[StrategyLike] = (), share: float = 0.2
    ) -> None:
        given = entrants if strategies or entrants else ("cr-fm-nes", "snes")
        super().__init__(*strategies, islands=given, interval=3, migrants=0)
        self.entrants, self.share = self.islands, checks.share("share", share)

    def start(self, network: Evolvable, run: Run) -> Archipelago:
        state = super().start(network, run)
        state.began = progress_of(run)
        return state

    def step(self, state: Archipelago, run: Run) -> dict[str, float]:
        is_over = progress_of(run) >= state.began + self.share * max(1 - state.began, 0.2)
        if state.winner is None and is_over and state.spent.all():
            losses: Any = state.standing if run.problem.noisy else [x.loss for x in state.islands]
            state.winner = int(np.argmin(losses))
            state.standing[state.winner] = -1
            state.finished = state.islands[state.winner].finished
        row: dict[str, float] = {"island": state.winner or 0}
        try:
            row = row if state.finished else super().step(state, run)
        finally:
            if state.winner is not None:
                state.message = f"{self.entrants[state.winner]!r} won the race."
        row["entrant"] = row.pop("island")
        return row

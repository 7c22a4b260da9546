"""What a run gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias

from neuroevo.base.types import Indices
from neuroevo.run.history import History
from neuroevo.run.state import N, Rung, Scored

Status: TypeAlias = Literal["running", "budget", "finished", "callback", "target", "time"]


@dataclass(frozen=True, kw_only=True)
class Result(Generic[N]):
    """The outcome of a run. A callback gets one for the run so far.

    Attributes:
        network: The best network.
        loss: That network's loss on the problem, computed again the plain way once the run ends.
        evaluations: The part of the budget that was used.
        counts: Other work: "rows" read, "gradients" and "curvatures" computed, and an
            environment's "episodes" and "steps".
        seconds: Wall-clock time.
        seed: The seed that repeats this run; a fresh one if none was given.
        status: "running", or what ended the run: its "budget", the strategy having "finished",
            a "callback", the "target" (a loss, or the problem's success test), or the "time".
        message: What the strategy has to say about the outcome, if anything.
        population: The last generation's networks, from NEAT and the ENZOs; else empty.
        front: From "pareto-enzo" and "shrink", each network that no smaller one beats, smallest
            first.
        curve: From "shrink", each size's network and held-out score, smallest first; else empty.
        learned: What a `LearningProblem` had learned when `loss` was measured; else None.
        census: From NEAT, rows of a generation, a species' number and its members; else None.
        replays: The evaluations outside the budget with which this call checked its losses.
        missed_bound: Whether `network` misses the error bound of a topology search.
    """

    network: N
    loss: float
    evaluations: int
    counts: dict[str, int] = field(repr=False)
    seconds: float
    seed: int
    status: Status
    message: str
    population: Sequence[N] = field(repr=False)
    front: tuple[Scored, ...] = field(repr=False)
    history: History = field(repr=False)
    learned: Any = field(default=None, repr=False)
    curve: tuple[Rung, ...] = field(default=(), repr=False, compare=False)
    census: Indices | None = field(default=None, repr=False, compare=False)
    missed_bound: bool = field(default=False, repr=False)
    replays: int = field(default=0, repr=False, compare=False)

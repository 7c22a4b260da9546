"""`Result`: what a run gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypeAlias

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.members.archive import Archive
from neuroevo.members.members import Scored
from neuroevo.run.history import History
from neuroevo.run.state import N, Rung

Status: TypeAlias = Literal["running", "budget", "finished", "callback", "target", "time", "steps"]


def _no_losses() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, kw_only=True)
class Result(Generic[N]):
    """The outcome of a run. A callback gets one for the run so far.

    Attributes:
        network: The best network.
        loss: That network's loss on the problem, computed again the plain way once the run ends.
        measures: Its "loss", its "links" and whatever else the problem measures, by name. On a
            noisy problem they are means over the same fresh samples as the loss.
        evaluations: The part of the budget that was used.
        counts: Other work: "rows" read, "gradients" and "curvatures" computed, and an
            environment's "episodes" and "steps".
        seconds: Wall-clock time.
        seed: The seed that repeats this run; a fresh one if none was given.
        status: "running", or what ended the run: its "budget", the strategy having "finished",
            a "callback", the "target" (a loss, or the problem's success test), the "time", or the
            "steps".
        message: What the strategy has to say about the outcome, if anything.
        population: The last generation's networks. It is empty if the strategy has none.
        extras: The strategy's own results by name. Each is also an attribute, as these four are.
        front: From a search with several objectives, a `Front`. From "pareto-enzo" and "shrink",
            each network that no smaller one beats, smallest first. Else it is empty.
        archive: From a search for diversity, an `Archive`, or `Members` from `Novelty`; else None.
        curve: From "shrink", each size's network and held-out score, smallest first; else empty.
        census: From NEAT, rows of a generation, a species' number and its members; else None.
        learned: What a `LearningProblem` had learned when `loss` was measured; else None.
        replays: The evaluations outside the budget with which this call checked its losses.
        missed_bound: Whether `network` misses the error bound of a topology search.
        find_losses: The function behind `losses`, which is called only if those are read, since
            a member whose scoring stopped early must then be scored in full.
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
    history: History = field(repr=False)
    measures: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    extras: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    front: Sequence[Scored] = field(default=(), repr=False)
    archive: Archive | None = field(default=None, repr=False, compare=False)
    curve: tuple[Rung, ...] = field(default=(), repr=False, compare=False)
    census: Indices | None = field(default=None, repr=False, compare=False)
    learned: Any = field(default=None, repr=False)
    missed_bound: bool = field(default=False, repr=False)
    replays: int = field(default=0, repr=False, compare=False)
    find_losses: Callable[[], Floats] = field(default=_no_losses, repr=False, compare=False)

    @cached_property
    def losses(self) -> Floats:
        """The loss of each network in `population`. On a noisy problem they are from one sample."""
        return self.find_losses()

    @property
    def failed(self) -> int:
        """The evaluations that gave no loss, also when they were retried. See `Fitness`."""
        return self.counts.get("failed", 0)

    def __post_init__(self) -> None:
        # An extra may fill a field that is still empty, but never replaces one such as the loss.
        for name, value in self.extras.items():
            if getattr(self, name, None) is getattr(Result, name, None):
                vars(self)[name] = value

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the function, which may hold the problem and all its data."""
        return {**vars(self), "losses": self.losses, "find_losses": partial(np.array, self.losses)}

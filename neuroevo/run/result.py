"""`Result`: what a run gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypeAlias

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.members.archive import Archive
from neuroevo.members.members import Scored
from neuroevo.run.display import as_html, one_line
from neuroevo.run.history import History
from neuroevo.run.state import N, Rung

Status: TypeAlias = Literal["running", "budget", "finished", "callback", "target", "time", "steps"]

_MEANINGS: dict[Status, str] = {
    "running": "the run has not ended",
    "budget": "the budget is spent",
    "finished": "the strategy had nothing left to do",
    "callback": "a callback stopped the run",
    "target": "the network met the target",
    "time": "the time is up",
    "steps": "the simulator's steps are spent",
}
_MOST_MEASURES = 12


def _no_losses() -> Floats:
    """Return the losses of an empty population.

    :meta private:
    """
    return np.empty(0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Generic[N]):
    """The outcome of a run, which `evolve` returns. A callback gets one for the run so far.

    In a notebook, a result shows itself as a table and a figure of the loss against evaluations.

    Attributes:
        network: The best network that the run found.
        loss: The loss of `network`. When the run ends, the network is scored again without the
            search's shortcuts, such as float32, and that loss is reported.
        measures: The measures of `network` by name: its "loss", its number of "links", and any
            others that the problem reports. On a noisy problem they are means over the same fresh
            samples as the loss.
        evaluations: The number of evaluations that the run used from its budget.
        counts: The run's other work by name: the "rows" that it read, the "gradients" and
            "curvatures" that it computed, and the "episodes" and "steps" that it played.
        seconds: The run's wall-clock time.
        seed: The seed that repeats this run. If you gave no seed, it is the one that was drawn.
        status: Why the run ended, or "running" if it has not. "budget", "time" and "steps" mean
            that the run reached that limit. "target" means that the network met `target_loss` or
            passed the problem's success test. "finished" means that the strategy had nothing left
            to do, and "callback" that a callback stopped the run.
        message: Any remarks on the outcome from the strategy or the run, or an empty string.
        history: A `History` with an entry for each generation, such as the loss so far.
        population: The networks of the last generation. It is empty if the strategy has no
            population.
        extras: The strategy's own results by name. Each of them is also an attribute of the
            result. `front`, `archive`, `curve` and `census` are such extras.
        front: The `Front` of a search with several objectives. "pareto-enzo" and "shrink" give
            each network that no smaller one beats, smallest first. Otherwise it is empty.
        archive: The `Archive` of a search for diversity, or the `Members` that `Novelty` kept.
            Otherwise it is None.
        curve: A `Rung` for each size that "shrink" tried, smallest first, with the network and its
            held-out score. For other strategies it is empty.
        census: The sizes of NEAT's species, as an array of three columns: the generation, the
            number of a species, and how many members it had. For other strategies it is None.
        learned: What a `LearningProblem` had learned when `loss` was measured. For other problems
            it is None.
        replays: The number of evaluations outside the budget with which this call checked its
            losses.
        missed_bound: Whether `network` misses the error bound of a topology search.
        find_losses: The function that computes `losses` when you first read them. It is not called
            sooner, because any network whose scoring stopped early must then be scored in full.
    """

    network: N
    loss: float
    evaluations: int
    counts: dict[str, int]
    seconds: float
    seed: int
    status: Status
    message: str
    population: Sequence[N]
    history: History
    measures: dict[str, float] = field(default_factory=dict, compare=False)
    extras: dict[str, Any] = field(default_factory=dict, compare=False)
    front: Sequence[Scored] = ()
    archive: Archive | None = field(default=None, compare=False)
    curve: tuple[Rung, ...] = field(default=(), compare=False)
    census: Indices | None = field(default=None, compare=False)
    learned: Any = None
    missed_bound: bool = False
    replays: int = field(default=0, compare=False)
    find_losses: Callable[[], Floats] = field(default=_no_losses, compare=False)

    @cached_property
    def losses(self) -> Floats:
        """The loss of each network in `population`. On a noisy problem, all are from one sample."""
        return self.find_losses()

    @property
    def failed(self) -> int:
        """The number of evaluations that gave no loss, even after any retries. See `Fitness`."""
        return self.counts.get("failed", 0)

    def __post_init__(self) -> None:
        # An extra may fill a field that is still empty, but never replaces one such as the loss.
        for name, value in self.extras.items():
            if getattr(self, name, None) is getattr(Result, name, None):
                vars(self)[name] = value

    def __getstate__(self) -> dict[str, Any]:
        """Store the losses in place of `find_losses`, which may hold a problem and all its data."""
        return {**vars(self), "losses": self.losses, "find_losses": partial(np.array, self.losses)}

    def __repr__(self) -> str:
        message = f", message={one_line(self.message, 100)!r}" if self.message else ""
        return (
            f"Result(status={self.status!r}, loss={self.loss:.6g}, evaluations={self.evaluations}, "
            f"seed={self.seed}, network={one_line(repr(self.network), 100)}{message})"
        )

    def _repr_html_(self) -> str:
        """Return the table and the figure that Jupyter shows."""
        measures = [
            f"{name} = {value:.6g}"
            for name, value in self.measures.items()
            if name not in ("loss", "links")  # The loss and the network have lines of their own.
        ]
        if (hidden := len(measures) - _MOST_MEASURES) > 0:
            measures[_MOST_MEASURES:] = [f"and {hidden:,} more"]
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        facts = {
            "status": f"{self.status}: {_MEANINGS[self.status]}",
            "loss": f"{self.loss:.6g}",
            "evaluations": f"{self.evaluations:,}{failed}",
            "seed": str(self.seed),
            "network": one_line(repr(self.network), 200),
            "measures": ", ".join(measures),
            "front": _size(self.front) if self.front else "",
            "archive": "" if self.archive is None else _size(self.archive),
            "message": self.message,
        }
        return as_html({name: text for name, text in facts.items() if text}, self.history)


def _size(members: object) -> str:
    """Say how many networks a front or an archive holds. A user's strategy may store any value."""
    if not isinstance(members, Sized):
        return one_line(repr(members), 200)
    size = f"{len(members):,} member{'s' * (len(members) != 1)}"
    if isinstance(members, Archive):
        return f"{size} on a grid of {members.grid.n_cells:,} cells"
    return size

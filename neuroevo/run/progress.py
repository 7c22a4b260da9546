"""A run under way: the strategy's state, the work done and the history."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from neuroevo.problems.learning import learns
from neuroevo.problems.replay import Replay
from neuroevo.run.history import OWN_COLUMNS, History
from neuroevo.run.limits import Limits
from neuroevo.run.result import Result, Status
from neuroevo.run.run import Run
from neuroevo.run.state import State


@dataclass
class Progress:
    """All that a checkpoint keeps.

    Attributes:
        next_trial: The evaluations before which a noisy loss is not tried against the target.
        solved: Whether the state's network has passed the problem's success test.
        refuted: A network that met the target only by the search's rounding. It is not saved.
    """

    state: State[Any]
    run: Run
    seed: int
    status: Status = "running"
    next_trial: int = 0
    solved: bool = False
    refuted: object = None
    columns: dict[str, list[float]] = field(default_factory=lambda: {x: [] for x in OWN_COLUMNS})

    @functools.cached_property
    def replay(self) -> Replay:
        """What scores networks again, outside the budget."""
        return Replay(self.run.problem)

    @property
    def loss(self) -> float:
        """The loss in the history's last row."""
        return self.columns["loss"][-1]

    @property
    def generations(self) -> int:
        return len(self.columns["evaluations"])

    @property
    def learned(self) -> Any:
        problem = self.run.problem
        return problem.learned if learns(problem) else None

    @property
    def last_cost(self) -> float:
        """The evaluations of the last generation."""
        spent = self.columns["evaluations"]
        return spent[-1] - (spent[-2] if len(spent) > 1 else 0)

    def record(self, loss: float, extra: Mapping[str, float] | None = None) -> None:
        columns, before = self.columns, self.generations
        columns["evaluations"].append(self.run.evaluations)
        columns["loss"].append(loss)
        columns["seconds"].append(self.run.seconds)
        columns["rows"].append(self.run.counts["rows"])
        if steps := self.run.counts.get("steps"):
            extra = {"steps": steps, **(extra or {})}
        if self.run.problem.loss_is_minus_return:
            extra = {"return": -loss, **(extra or {})}
        if extra or len(columns) > len(OWN_COLUMNS):
            for name, value in (extra or {}).items():
                if name not in columns:
                    columns[name] = [math.nan] * before
                columns[name][before:] = [value]
            for column in columns.values():
                if len(column) == before:
                    column.append(math.nan)

    def correct(self, loss: float) -> None:
        """Put a better measurement of the last row's loss in its place.

        Earlier rows of that network get it too, so that rounding makes no curve rise at its end.
        """
        losses, searched = self.columns["loss"], self.loss
        is_slight = math.isclose(loss, searched, rel_tol=1e-5, abs_tol=1e-7)
        first = len(losses) - 1
        while is_slight and first and searched <= losses[first - 1] < loss:
            first -= 1
        # New lists, since the histories that callbacks got share the old ones.
        self.columns["loss"] = losses[:first] + [loss] * (len(losses) - first)
        if self.run.problem.loss_is_minus_return:
            self.columns["return"] = [-x for x in self.columns["loss"]]

    def settle_status(self, limits: Limits) -> None:
        """Once the loss to report is known, say whether the run has met its target."""
        is_sure = self.run.problem.reports_exact_loss
        if self.status != "callback" and (self.solved or (is_sure and limits.is_met_by(self.loss))):
            self.status = "target"
        elif self.status == "target" and not limits.is_met_by(self.loss):
            self.status = "finished"

    def remark(self, sentence: str) -> None:
        """Add to the message of a run that has ended."""
        if sentence:
            self.state.message = f"{self._message()} {sentence}".strip()

    def _message(self) -> str:
        if self.state.message or self.loss < math.inf:
            return self.state.message
        if self.run._met_finite:
            return "The network's loss was not finite on fresh samples."
        return "No candidate had a finite loss."

    def result(self) -> Result[Any]:
        state = self.state
        network, population, front = state.network, state.population, state.front
        if learns(problem := self.run.problem):
            network, *others = map(problem.attach_learned, (network, *population))
            population = tuple(others)
            front = tuple(x._replace(network=problem.attach_learned(x.network)) for x in front)
        return Result(
            network=network,
            loss=self.loss,
            evaluations=self.run.evaluations,
            counts=dict(self.run.counts),
            seconds=self.columns["seconds"][-1],
            seed=self.seed,
            status=self.status,
            message=self._message(),
            missed_bound=state.missed_bound,
            population=population,
            front=front,
            history=History(self.columns),
            learned=self.learned,
            curve=state.curve,
            census=state.census,
            replays=self.replay.calls + self.run._notes.replays,
        )

"""A run under way: the strategy's state, the work done and the history."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from neuroevo._run.context import Run
from neuroevo._run.history import History
from neuroevo._run.result import Result, Status
from neuroevo._run.strategy import State


@dataclass
class Progress:
    state: State
    run: Run
    seed: int
    began: float
    status: Status = "running"
    columns: dict[str, list[float]] = field(
        default_factory=lambda: {"evaluations": [], "loss": [], "seconds": [], "rows": []}
    )

    @property
    def generations(self) -> int:
        return len(self.columns["evaluations"])

    def record(self, extra: Mapping[str, float] | None = None) -> None:
        columns, before = self.columns, self.generations
        columns["evaluations"].append(self.run.evaluations)
        columns["loss"].append(self.state.loss)
        columns["seconds"].append(time.perf_counter() - self.began)
        columns["rows"].append(self.run.counts["rows"])
        if extra or len(columns) > 4:
            for name, value in (extra or {}).items():
                if name not in columns:
                    columns[name] = [math.nan] * before
                columns[name][before:] = [value]
            for column in columns.values():
                if len(column) == before:
                    column.append(math.nan)

    def result(self) -> Result:
        state = self.state
        return Result(
            network=state.network,
            loss=state.loss,
            evaluations=self.run.evaluations,
            counts=dict(self.run.counts),
            seconds=self.columns["seconds"][-1],
            seed=self.seed,
            status=self.status,
            message=state.message or "No candidate had a finite loss." * (state.loss == math.inf),
            population=state.population,
            front=state.front,
            history=History(self.columns),
        )

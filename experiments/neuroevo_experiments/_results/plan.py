"""What a study was last asked to do, as `study.json` holds it.

A field with a default was added after version 1 of the format. Its default is what a file without
the field means.
"""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from neuroevo_experiments._statistics.contest import Metric, metric_of
from neuroevo_experiments._words import listed, several

Key = tuple[str, str, int]

VERSION = 2
FIRST_TUNING_SEED = 1_000_000


def file_name(digest: str, seed: int) -> str:
    """Return the name of the file in `runs/` that holds the run with this digest and seed."""
    return f"{digest}-{seed}.npz"


class Trial(BaseModel):
    """One setting of options that tuning tries. Its runs' file names begin with `digest`."""

    options: dict[str, object]
    digest: str


class TuningPlan(BaseModel):
    """The tuning of one strategy on one task. `chosen` indexes `trials` once all have run."""

    metric: str
    seeds: int
    trials: list[Trial]
    chosen: int | None = None

    @property
    def seed_range(self) -> range:
        """The seeds on which every setting runs."""
        return range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + self.seeds)


class TaskPlan(BaseModel):
    """A task, and the strategies as they run on it.

    Attributes:
        settings: The task's keys that differ from their defaults.
        defaults: The other keys that apply to this kind of task.
        digests: How each strategy's file names begin. A digest is empty until tuning has chosen.
        metric: The column that strategies are compared by; None for the study's metric.
        axes: The task's values in a grid.
        strategies: A description of each strategy with all its options.
        notes: What was changed or left out when the task's table was read.
    """

    source: str
    sizes: list[int]
    score: str
    budget: int | None
    settings: dict[str, object]
    digests: dict[str, str]
    defaults: dict[str, object] = {}
    metric: str | None = None
    returns: bool = False
    has_fixed_test_rows: bool = False
    output_names: list[str] = []
    axes: dict[str, object] = {}
    strategies: dict[str, str] = {}
    tuning: dict[str, TuningPlan] = {}
    notes: list[str] = []

    @property
    def has_returns(self) -> bool:
        """Whether the task's loss is minus a return, which figures then show in its place."""
        return self.returns or "env" in self.settings

    @property
    def total_steps(self) -> int | None:
        steps = self.settings.get("total_steps")
        return steps if isinstance(steps, int) else None

    @property
    def cost(self) -> str:
        """What the work of a run is counted in: "steps" or "evaluations"."""
        return "steps" if self.total_steps and self.metric != "evaluations" else "evaluations"

    def chosen(self, strategy: str) -> dict[str, object]:
        """Return the options that tuning chose for a strategy; none if it is not tuned."""
        tuning = self.tuning.get(strategy)
        return {} if not tuning or tuning.chosen is None else tuning.trials[tuning.chosen].options


class Plan(BaseModel):
    """The study as a whole.

    Attributes:
        skipped: Why some tasks could not be run.
        axes: Each strategy's values in a grid.
        higher_is_better: The direction of the metric, if the metric is a measure.
        curves: Pairs of a history's column and what to draw it against, beyond the usual ones.
        command: What repeats the study.
        notes: Sentences for the report, such as on stale runs that were reused.
    """

    format: Literal["neuroevo study"] = "neuroevo study"
    version: int = VERSION
    name: str
    description: str
    source: str
    first_seed: int
    seeds: int
    control: str
    metric: str
    paper: str | None
    strategies: dict[str, str]
    tasks: dict[str, TaskPlan]
    skipped: dict[str, str]
    axes: dict[str, dict[str, object]] = {}
    higher_is_better: bool = False
    tune_runs: int = 0
    curves: list[tuple[str, str]] = []
    command: str = ""
    notes: list[str] = []

    @property
    def in_steps(self) -> list[str]:
        """The tasks on which strategies are compared at equal steps."""
        return [name for name, task in self.tasks.items() if task.cost == "steps"]

    @property
    def run_count(self) -> int:
        """The number of reported runs, which leaves out the tuning runs."""
        return self.seeds * len(self.tasks) * len(self.strategies)

    @property
    def tuning_run_count(self) -> int:
        """The number of tuning runs, over all tasks and strategies."""
        tunings = (x for task in self.tasks.values() for x in task.tuning.values())
        return sum(x.seeds * len(x.trials) for x in tunings)

    @property
    def outline(self) -> str:
        """The strategies, tasks and seeds in a few words: "PSO and GA on iris with 6 seeds"."""

        def named(labels: list[str], noun: str) -> str:
            words = listed(labels, 4)
            is_brief = len(labels) <= 4 and len(words) <= 40 and words.isprintable()
            return words if is_brief else several(len(labels), noun)

        strategies, tasks = named(list(self.strategies), "strategy"), named([*self.tasks], "task")
        return f"{strategies} on {tasks} with {several(self.seeds, 'seed')}"

    def run_keys(self) -> Iterator[Key]:
        """Yield the task, strategy and seed of each reported run."""
        for task in self.tasks:
            for seed in range(self.first_seed, self.first_seed + self.seeds):
                yield from ((task, strategy, seed) for strategy in self.strategies)

    def file_name(self, key: Key) -> str:
        """Return the name of a reported run's file."""
        return file_name(self.tasks[key[0]].digests[key[1]], key[2])

    def file_names(self) -> set[str]:
        """Return the file names of all planned runs, including the tuning runs."""
        tunings = (x for task in self.tasks.values() for x in task.tuning.values())
        tried = {file_name(t.digest, k) for x in tunings for t in x.trials for k in x.seed_range}
        return tried | set(map(self.file_name, self.run_keys()))

    def metric_on(self, task: str) -> Metric:
        """Return the metric that the study planned for a task."""
        return metric_of(self.tasks[task].metric or self.metric, self.higher_is_better)

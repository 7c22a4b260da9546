"""A study's settings, checked and made into tasks, strategies and a plan."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from neuroevo import InputError, Network, Strategy, checks
from neuroevo_experiments._code.environments import register
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.sources import Sources, sources_of
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._data.downloaded import DataUnavailable
from neuroevo_experiments._results.kept import metrics_given
from neuroevo_experiments._results.plan import (
    FIRST_TUNING_SEED,
    Plan,
    TaskPlan,
    Trial,
    TuningPlan,
    file_name,
)
from neuroevo_experiments._study.checking import (
    at,
    check_pairing,
    first_setting,
    metric_for,
    tuning_metric,
)
from neuroevo_experiments._study.libraries import libraries_of, libraries_of_environment
from neuroevo_experiments._study.options import described
from neuroevo_experiments._tasks.grid import MAX_CELLS, as_keywords, label_of, shown
from neuroevo_experiments._tasks.outcome import Outcome
from neuroevo_experiments._tasks.sharing import made_for, strategy_on
from neuroevo_experiments._tasks.spec import MAX_RUNS, Entry, StudySpec, TaskSpec
from neuroevo_experiments._tasks.task import Task, task_of
from neuroevo_experiments._workers.jobs import Job, Packer


@dataclass(eq=False)
class Cell:
    """One setting of a strategy on one task. It has a run for each seed.

    Attributes:
        labels: The task's label under "task", and the strategy's under "strategy".
        digest: The digest of the settings, with which the names of the runs' files begin.
        own_libraries: The libraries that the strategy uses, or None if it is all built in.
        libraries: The libraries, beyond the base ones, that the task or the strategy uses.
        changed: The digests of code and variables that have moved since the study was made.
    """

    labels: dict[str, str]
    task: Task
    strategy: Strategy[Any]
    digest: str
    sources: Sources
    own_libraries: frozenset[str] | None
    libraries: frozenset[str] = frozenset()
    changed: dict[str, str] = field(default_factory=dict)

    def job(self, seed: int) -> Job:
        sources = self.sources._replace(digests=self.sources.digests | self.changed)
        work = Outcome(self.labels, self.libraries, self.own_libraries)
        return Job(file_name(self.digest, seed), self.task, self.strategy, seed, sources, work)


Cells = dict[tuple[str, str], list[Cell]]


class Design:
    """The cells of a study, and its plan. Make one only while the workspace is active.

    Attributes:
        cells: By task and strategy: one cell, or one for each setting that tuning may choose.
        trials: For each tuned strategy, the cells of the same settings on the tuning task.
    """

    def __init__(self, spec: StudySpec, workspace: Workspace, callers: frozenset[str]) -> None:
        self.spec, self.workspace, self._callers = spec, workspace, callers
        self.packer = Packer(workspace)
        self.seeds = range(spec.first_seed, spec.first_seed + spec.seeds)
        self.cells: Cells = {}
        self.trials: Cells = {}
        self._by_digest: dict[str, Cell] = {}
        specs, self._entries = spec.tasks_by_label(), spec.strategies_by_label()
        self._tunes = any(entry.candidates for entry in self._entries.values())
        self._check_size(len(specs))
        self.plan = self._empty_plan(next(iter(specs.values()))[0])
        # All digests come first, since a task's function may change the variables that it uses.
        tasks = dict(self._tasks({label: x for label, (x, _) in specs.items()}))
        for label, task in tasks.items():
            with at(f"task {label!r}"):
                self._check(label, task, *specs[label])
        cells = itertools.chain(*self.cells.values(), *self.trials.values())
        self._own_cells = [cell for cell in cells if cell.sources.modules]
        self._as_made = self._code_digests()

    def cell_of(self, job: Job) -> Cell:
        return self._by_digest[job.name.partition("-")[0]]

    def follow_variables(self) -> None:
        """Count the variables that have changed since the study was made, as the runs see them."""
        self.packer.packed.cache_clear()  # The caller may have changed a task or a strategy too.
        register(self.packer.environments)  # Another study may have taken their ids since.
        now = self._code_digests()
        changed = {key: x for key, x in now.items() if self._as_made.get(key) != x}
        for cell in self._own_cells:
            cell.changed = changed

    def _code_digests(self) -> dict[str, str]:
        """Digest all of the user's code and variables that the runs use, as they are now."""
        tasks = dict.fromkeys(cell.task for cell in self._own_cells)
        held = [x.digested_code() for x in tasks], [cell.strategy for cell in self._own_cells]
        digest, sources = self._digested(held)
        return sources.digests | {"name :the options of a task or a strategy": digest}

    def _check_size(self, tasks: int) -> None:
        spec, entries = self.spec, self._entries.values()
        cells = tasks * sum(len(x.candidates) or 1 for x in entries)
        runs = tasks * sum(spec.seeds + (spec.tune_runs if x.candidates else 0) for x in entries)
        if cells > MAX_CELLS or runs > MAX_RUNS:
            raise InputError(
                f"The study has {runs:,} runs of {cells:,} pairs of a task and a "
                f"strategy; the limits are {MAX_RUNS:,} and {MAX_CELLS:,}."
            )
        kept = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + spec.tune_runs)
        if self._tunes and self.seeds.start < kept.stop and kept.start < self.seeds.stop:
            raise InputError(
                f"Tuning has the seeds {kept[0]:,} to {kept[-1]:,}. Give another first_seed."
            )

    def _empty_plan(self, first: TaskSpec) -> Plan:
        spec, strategies = self.spec, {}
        for label, entry in self._entries.items():
            with at(f"strategy {label!r}"):
                options = as_keywords({**entry.axes, **(entry.candidates or [{}])[0]})
                strategies[label] = repr(made_for(first, entry.spec, options))
        return Plan(
            **spec.model_dump(include={"description", "first_seed", "seeds", "metric", "paper"}),
            name="",
            source="",
            control=checks.choice("control", spec.control or next(iter(strategies)), strategies),
            strategies=strategies,
            tasks={},
            skipped={},
            axes={label: _shown(x.axes) for label, x in self._entries.items() if x.axes},
            higher_is_better=spec.higher_is_better,
            curves=[(curve.y, curve.x) for curve in spec.curves],
            tune_runs=spec.tune_runs if self._tunes else 0,
        )

    def _tasks(self, specs: dict[str, TaskSpec]) -> Iterator[tuple[str, Task]]:
        unavailable: dict[str, str] = {}
        for label, spec in specs.items():
            with at(f"task {label!r}"):
                try:
                    if spec.source not in unavailable:
                        task = task_of(spec, self.workspace.folder, self.spec.budget)
                        task = task.with_fixed_test_rows() if self._tunes else task
                        self._add_cells(label, task)
                        yield label, task
                except DataUnavailable as error:
                    unavailable[spec.source] = str(error)
            if spec.source in unavailable:
                self.plan.skipped[label] = unavailable[spec.source]
        if not self.cells:
            raise InputError(" ".join(unavailable.values()))

    def _add_cells(self, name: str, task: Task) -> None:
        stems = [entry.stem for entry in self._entries.values()]
        for label in task.spec.strategy:
            checks.choice("strategy label", label, {*self._entries, *stems})
        self._add_to(self.cells, name, task, self._entries)
        if tuned := {label: x for label, x in self._entries.items() if x.candidates}:
            self._add_to(self.trials, name, task.for_tuning(), tuned)

    def _add_to(self, cells: Cells, name: str, task: Task, entries: dict[str, Entry]) -> None:
        digest, sources = self._digested(task.digested_code())
        digest = task.digest(digest)
        for label, entry in entries.items():
            with at(f"strategy {label!r}"):
                for point in entry.candidates or [{}]:
                    strategy = _strategy(task.spec, label, entry, point)
                    both, more = self._digested(digest, strategy)
                    used, labels = libraries_of(more), {"task": name, "strategy": label}
                    own = used if used or more.modules else None
                    cell = Cell(labels, task, strategy, both[:24], sources | more, own)
                    cells.setdefault((name, label), []).append(cell)
                    self._by_digest[cell.digest] = cell

    def _digested(self, *values: object) -> tuple[str, Sources]:
        """Return the values' digest and the user's code that they reach, and pack that code."""
        reach = Reach(self.workspace, self._callers)
        digest = reach.digest(*values)
        self.packer.include(reach, sources := sources_of(reach, self.workspace))
        return digest, sources

    def _check(self, name: str, task: Task, spec: TaskSpec, axes: dict[str, Any]) -> None:
        """Try the task with each strategy, and enter it in the plan."""
        cells = {label: self.cells[name, label] for label in self._entries}
        is_own = any(own[0].sources.modules for own in cells.values())
        setting = first_setting(task, self.seeds, self.workspace.reads if is_own else None)
        metric, tuning = metric_for(self.spec, task, setting), {}
        has_members = metric in metrics_given(dict(spec))
        self.plan.higher_is_better |= has_members
        of_environment = libraries_of_environment(spec.source if spec.env else "")
        for label, entry in self._entries.items():
            for cell in (*cells[label], *self.trials.get((name, label), ())):
                cell.libraries = libraries_of(cell.sources) | of_environment
            for cell, point in zip(cells[label], entry.candidates or [{}], strict=True):
                with at(f"strategy {label!r} {label_of(point)}".rstrip()):
                    check_pairing(cell.strategy, task, setting)
            if entry.candidates:
                tried = zip(entry.candidates, self.trials[name, label], strict=True)
                tuning[label] = TuningPlan(
                    metric=tuning_metric(metric, bool(task.data or setting.validate), has_members),
                    seeds=self.spec.tune_runs // len(entry.candidates),
                    trials=[Trial(options=_shown(x), digest=cell.digest) for x, cell in tried],
                )
        untuned = {label: x[0] for label, x in cells.items() if label not in tuning}
        given, defaults = spec.keys_shown()
        self.plan.tasks[name] = TaskPlan(
            source=spec.source,
            sizes=list(setting.network.sizes) if isinstance(setting.network, Network) else [],
            score=setting.score_name,
            budget=task.budget,
            settings=given,
            digests={label: untuned[label].digest if label in untuned else "" for label in cells},
            defaults=defaults,
            metric=metric,
            returns=setting.returns,
            has_fixed_test_rows=bool(task.data and task.data.parts),
            output_names=list(map(str, setting.output_names)),
            axes=_shown(axes),
            strategies={label: described(cell.strategy) for label, cell in untuned.items()},
            tuning=tuning,
            notes=list(task.data.notes) if task.data else [],
        )


def _strategy(spec: TaskSpec, label: str, entry: Entry, point: dict[str, Any]) -> Strategy[Any]:
    own = {**spec.strategy.get(entry.stem, {}), **spec.strategy.get(label, {})}
    if fixed := sorted(own.keys() & as_keywords(point).keys()):
        raise InputError(f"The task fixes {fixed[0]}, which is also tuned. Leave one out.")
    options = {
        **spec.options,
        **spec.strategy.get(entry.stem, {}),
        **as_keywords(entry.axes),
        **spec.strategy.get(label, {}),
        **as_keywords(point),
    }
    return strategy_on(spec, entry.spec, options)


def _shown(table: dict[str, Any]) -> dict[str, object]:
    return {name: shown(value) for name, value in table.items()}

"""A study's stored runs as tables, statistics and sentences."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neuroevo import Evolvable, History, checks
from neuroevo_experiments._results import bbob
from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.plan import Key, Plan
from neuroevo_experiments._results.record import Record, restored
from neuroevo_experiments._results.rows import WHOLE, runs_table
from neuroevo_experiments._results.tuning import tuning_table
from neuroevo_experiments._statistics.contest import (
    COSTS,
    METRICS,
    Contest,
    Metric,
    aimed_runs,
    has_failed,
    has_missed_bound,
    metric_of,
)
from neuroevo_experiments._statistics.estimates import expected_running_time, success_rate
from neuroevo_experiments._statistics.leaders import Across, across_tasks, standings
from neuroevo_experiments._statistics.verdict import Verdict, verdict_of
from neuroevo_experiments._words import grouped, listed, several

T = TypeVar("T")

_MAX_HELD_BYTES = 200_000_000
_TARGET_COLUMNS = [f"{name}{end}" for name in ("solved", "ert") for end in ("", "_low", "_high")]
# A run can rank last in these columns of its history.
_RANKED = {
    "loss": metric_of("train_loss"),
    "return": Metric("train_loss", "training return", lower_is_better=False),
    "test_score": metric_of("test_score"),
    "weights": metric_of("weights"),
}


class _Stored(Mapping[Key, T]):
    """A mapping from each finished run to one part of its record, such as its history.

    A record that is too large to hold in memory is read from its file when it is asked for.
    """

    def __init__(
        self, store: Store, keys: dict[Key, Record | None], part: Callable[[Key, Record], T]
    ) -> None:
        self._store, self._keys, self._part = store, keys, part
        #: The study's `last_in`, through which a figure of the histories finds the failed runs.
        self.last_in: Callable[[str], dict[Key, float]] = lambda _: {}

    def __getitem__(self, key: Key) -> T:
        record = self._keys[key] or self._store.get(key)
        if record is None:
            raise KeyError(key)
        return self._part(key, record)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class Findings:
    """The part of `StudyResults` that the report reads.

    Args:
        start: A function from a task's label and a seed to that run's start network.

    Attributes:
        plan: What the study was asked to do.
        contest: The runs together with the metric that decides on each task.
        measures: The columns of `runs` that hold the problems' own measures.
        deciding_measures: The study's metric by its column, if the metric is a measure.
        history_columns: The columns that any history has, as keys in their order.
        records: Each finished run as it is stored.
        versions: The number of runs that were made with each list of libraries' versions.
        strategies_used: For each task and label, the strategy that its stored runs name.
    """

    def __init__(self, store: Store, start: Callable[[str, int], Evolvable] | None = None) -> None:
        self.plan = plan = store.plan
        self.versions: Counter[str] = Counter()
        self.strategies_used: dict[tuple[str, str], str] = {}
        self.history_columns: dict[str, None] = {}
        self._biased = 0
        self.tracebacks: dict[str, str] = {}
        self._measured: dict[str, dict[str, None]] = {}
        rows, finished, absent, size = {}, dict[Key, Record | None](), 0, 0
        archived_keys = []
        for key in plan.run_keys():
            if (record := store.get(key)) is None:
                absent += 1
                continue
            rows[key] = {**record.row, "measures": record.measures}
            self.versions[", ".join(f"{k} {v}" for k, v in record.versions.items())] += 1
            self.strategies_used[key[:2]] = record.settings.get("strategy", "")
            if record.network:
                size += _size_of(record)
                finished[key] = record if size < _MAX_HELD_BYTES else None
                self.history_columns |= dict.fromkeys(_history_of(plan, key, record))
                self._measured.setdefault(key[0], {}).update(dict.fromkeys(record.measures))
                archived_keys += [key] * ("archive" in record.kept)
                self._biased += record.has_biased_history
            else:
                self.tracebacks.setdefault(key[1], record.traceback)
        self.measures = list({name: None for own in self._measured.values() for name in own})
        self.runs, self.tuning = runs_table(plan, rows), tuning_table(store)
        self.histories = _Stored(store, finished, functools.partial(_history_of, plan))
        self.networks = _Stored(store, finished, functools.partial(_network_of, start))
        self.input_names = _Stored(store, finished, lambda _, x: x.input_names)
        self.records = _Stored(store, finished, lambda _, x: x)
        whole = functools.partial(_kept_whole, store, start)
        self.fronts = _Stored(store, finished, functools.partial(whole, "front"))
        archived = {key: finished[key] for key in archived_keys}
        self.archives = _Stored(store, archived, functools.partial(whole, "archive"))
        self.contest = Contest(self.runs, {task: self._metric_of(task) for task in plan.tasks})
        metrics = self.contest.metrics.values()
        self.deciding_measures = {x.column: x for x in metrics if x.column in self.measures}
        self.histories.last_in = self.last_in
        self.omissions = list(self._omissions(absent))

    def _metric_of(self, task: str) -> Metric:
        """Return the planned metric, unless it needs a target or a bound that no run reached."""
        metric, runs = self.plan.metric_on(task), self.runs[self.runs["task"] == task]
        is_moot = Contest(runs, metric).is_last.all() and not has_failed(runs).all()
        if metric.column not in (*COSTS, "weights") or not is_moot:
            return metric
        return metric_of("test_score" if runs["test_score"].notna().any() else "train_loss")

    def _omissions(self, absent: int) -> Iterator[str]:
        for name, x in self.runs[self.runs["error"] != ""].groupby("strategy", sort=False):
            others = x["error"].nunique() - 1
            more = f" (runs.csv has {several(others, 'other cause')})" if others else ""
            yield (
                f"{several(len(x), 'run')} of {name} failed, first on {x['task'].iloc[0]} with "
                f"seed {x['seed'].iloc[0]}: {x['error'].iloc[0]}{more}"
            )
        for task, measures in self._measured.items():
            name, known = self.plan.metric_on(task).column, [*METRICS, *measures]
            if name not in (*known, *COSTS):
                yield f"No run on {task} has the metric. {checks.unknown('metric', name, known)}"
        if absent:
            yield f"{several(absent, 'run', 'is are')} not done yet."
        tunings = [x for task in self.plan.tasks.values() for x in task.tuning.values()]
        if any(x.chosen is None for x in tunings):
            planned = self.plan.tuning_run_count
            yield f"Tuning has done {self.tuning['runs'].sum():,} of its {several(planned, 'run')}."
        for why, tasks in Counter(self.plan.skipped.values()).items():
            yield f"{several(tasks, 'task', 'was were')} skipped. {why}"

    @functools.cached_property
    def finished(self) -> pd.DataFrame:
        """The part of `runs` that did not fail."""
        return self.runs[self.runs["error"] == ""].astype(dict.fromkeys(WHOLE, int))

    def last_in(self, column: str) -> dict[Key, float]:
        """Return the runs that rank last in a history's column, each with its infinite value.

        :meta private:
        """
        if not (metric := (self.deciding_measures | _RANKED).get(column)):
            return {}
        last = self.runs[self.contest.ranks_last(metric.column)][["task", "strategy", "seed"]]
        return dict.fromkeys(last.itertuples(False, None), -metric.sign * np.inf)

    @functools.cached_property
    def standings(self) -> pd.DataFrame:
        """For each task, the strategies in the order of their mean result.

        The column "mark" is "best", "tied" or empty. "ranked_last" counts the runs that failed or
        missed their goal, for which the mean holds stand-ins.
        """
        return standings(self.contest)

    @functools.cached_property
    def across(self) -> Across | None:
        """The comparison across tasks, or None if fewer than two tasks have results.

        :meta private:
        """
        contest, scores = self.contest, {task.score for task in self.plan.tasks.values()}
        is_scored = all(metric.is_score for metric in contest.metrics.values())
        # On a shared scale, a failure on an easy task would outrank a good run on a hard one.
        is_shared = is_scored and not contest.is_last.any()
        is_shared &= scores in ({"accuracy"}, {"R²"}, {bbob.SCORE})
        return across_tasks(contest, scores.pop() if is_shared else None)

    @property
    def across_tasks(self) -> pd.DataFrame:
        """The strategies in the order of their interquartile mean, "iqm". It is empty for one task.

        "beaten" is the probability that a run of the first is better than one of this strategy.
        Columns that end in "_low" and "_high" are the ends of 95% intervals.
        """
        return self.across.table if self.across else pd.DataFrame()

    @functools.cached_property
    def targets(self) -> pd.DataFrame:
        """The share of runs "solved" and the expected running time, "ert", for each target.

        That time is in evaluations, or in steps on a task with `total_steps`.
        """
        aimed, found = aimed_runs(self.runs, self.plan.in_steps), {}
        for (task, strategy), runs in aimed.groupby(["task", "strategy"], sort=False):
            solved, spent = runs["solved"].to_numpy(bool), np.maximum(runs["evaluations"], 1)
            planned = self.plan.tasks[task]
            most = planned.total_steps if planned.cost == "steps" else planned.budget
            cost = expected_running_time(spent, solved, most)
            found[task, strategy] = *success_rate(solved), *cost
        index = pd.MultiIndex.from_tuples(list(found), names=["task", "strategy"])
        return pd.DataFrame(list(found.values()), index, _TARGET_COLUMNS, dtype=float)

    @functools.cached_property
    def verdict(self) -> Verdict:
        """Who is best, the tests against the control, and their findings in words."""
        found = verdict_of(self.contest, self.plan.control, self.standings, self.across)
        first = [bbob.headline(self.runs)] if self.is_bbob and len(self.finished) else []
        return replace(found, sentences=first + found.sentences, headline=first + found.headline)

    @property
    def is_bbob(self) -> bool:
        """Whether every task is one of the BBOB functions.

        :meta private:
        """
        return {(x.source, x.score) for x in self.plan.tasks.values()} == {("bbob", bbob.SCORE)}

    @property
    def messages(self) -> list[str]:
        """Sentences on how tables were read, what runs said, failed tuning runs and old runs."""
        said = self.runs[self.runs["message"] != ""].groupby("strategy", sort=False)["message"]
        sentences = [
            f"{several(len(x), 'run')} of {name} left a message, such as: {x.iloc[0]}"
            for name, x in said
        ]
        for name, x in self.tuning[self.tuning["error"] != ""].groupby("strategy", sort=False):
            sentences.append(
                f"{several(x['failed'].sum(), 'tuning run')} of {name} failed, first on "
                f"{x['task'].iloc[0]} with {x['setting'].iloc[0]}: {x['error'].iloc[0]}"
            )
        metrics = self.contest.metrics
        replaced = [x for x in metrics if metrics[x] != self.plan.metric_on(x)]
        for planned, tasks in grouped(replaced, lambda x: self.plan.metric_on(x).column).items():
            goal = "target" if planned in COSTS else "error bound or the target"
            words = " or ".join(dict.fromkeys(metrics[task].words for task in tasks))
            sentences.append(
                f"No run reached the {goal} on {listed(tasks)}, so the {words} decides."
            )
        if self._biased:
            sentences.append(
                f"{several(self._biased, 'run')} on minibatches or episodes came from neuroevo "
                "0.1.0, whose loss curves are too low there unless the optimizer is an evolution "
                "strategy. Their final scores hold. They are redone when the study next runs."
            )
        read = (f"{x.source}: {note}" for x in self.plan.tasks.values() for note in x.notes)
        return [*dict.fromkeys(read), *sentences, *self.plan.notes]

    def summary(self) -> pd.DataFrame:
        """Return the means of the scores and the measures, for each task and strategy.

        The other numbers are medians over the seeds. Of the "runs", those that "failed" or
        "missed_bound" rank last. A measure that is not the metric is NaN if any run lacks it.
        """
        runs, contest = self.runs, self.contest

        def cells(values: pd.Series) -> Any:
            return values.groupby([runs["task"], runs["strategy"]], sort=False)

        def scores(part: str) -> dict[str, pd.Series]:
            own = cells(contest.for_summary(f"{part}_score"))
            return {f"{part}_score": own.mean(), f"{part}_sd": own.std()}

        # This is the work that was done, whether or not it reached a target.
        spent = Contest(runs, metric_of("train_loss")).for_medians
        costs = COSTS if any(task.total_steps for task in self.plan.tasks.values()) else COSTS[:1]
        columns = {
            "runs": cells(runs["seed"]).size(),
            **{x: cells(spent(x)).median() for x in costs},
            "train_loss": cells(contest.for_medians("train_loss")).median(),
            **scores("test"),
            **{x: cells(contest.for_medians(x)).median() for x in ("weights", "seconds")},
            **(scores("validation") if runs["validation_score"].notna().any() else {}),
            **(self.targets[["solved", "ert"]] if len(self.targets) else {}),
            "failed": cells(has_failed(runs)).sum(),
            "missed_bound": cells(has_missed_bound(runs)).sum(),
        }
        for name in self.measures:
            # Only the metric has a direction, and so a stand-in for a run without a value.
            tasks = [task for task, metric in contest.metrics.items() if metric.column == name]
            values = runs[name]
            if tasks:
                values = values.mask(runs["task"].isin(tasks), contest.for_summary(name))
            columns[name] = cells(values).agg(lambda x: x.mean(skipna=False))
        return pd.DataFrame(columns, columns["runs"].index)


def _size_of(record: Record) -> int:
    """Estimate the bytes that a record takes in memory."""
    kept = (x for members in record.kept.values() for x in members.measures.values())
    return 10_000 + sum(x.nbytes for x in (*record.history.values(), record.network.weights, *kept))


def _history_of(plan: Plan, key: Key, record: Record) -> History:
    """Return a run's history, with the column "return" if the task's loss is minus a return."""
    if plan.tasks[key[0]].has_returns:
        return History({**record.history, "return": -record.history["loss"]})
    return History(record.history)


def _kept_whole(
    store: Store, start: Callable[[str, int], Evolvable] | None, name: str, key: Key, record: Record
) -> Any:
    """Return a run's front or archive with its networks; or the rows of a topology search's."""
    if name not in record.kept:
        return record.front
    like = start(key[0], key[2]) if start and not record.network.is_plain_data() else None
    return record.kept[name].whole(store.folder, like)


def _network_of(start: Callable[[str, int], Evolvable] | None, key: Key, record: Record) -> Any:
    """Return a run's network, rebuilt as the task's own kind if only its genes were stored."""
    if start and record.restorable and not record.network.is_plain_data():
        return restored(record.network, start(key[0], key[2]))
    return record.network

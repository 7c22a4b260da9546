"""What a study measured."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neuroevo import Evolvable, Floats, History
from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.plan import Key, Plan
from neuroevo_experiments._results.record import Record, restored
from neuroevo_experiments._results.rows import WHOLE, runs_table
from neuroevo_experiments._results.tuning import tuning_table
from neuroevo_experiments._statistics.contest import (
    Contest,
    aimed_runs,
    has_failed,
    has_missed_bound,
)
from neuroevo_experiments._statistics.leaders import Across, across_tasks, standings
from neuroevo_experiments._statistics.metrics import Metric, metric_of
from neuroevo_experiments._statistics.targets import expected_running_time, success_rate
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
    """A part of each finished run. One that is not held is read when it is asked for."""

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
    """All of `StudyResults` that the report reads. `start` gives a task's network for a seed."""

    def __init__(self, store: Store, start: Callable[[str, int], Evolvable] | None = None) -> None:
        self.plan = plan = store.plan
        self.versions: Counter[str] = Counter()
        self.strategies_used: dict[tuple[str, str], str] = {}
        self.history_columns: dict[str, None] = {}
        self._biased = 0
        self.tracebacks: dict[str, str] = {}
        rows, finished, absent, size = {}, dict[Key, Record | None](), 0, 0
        for key in plan.keys():  # noqa: SIM118
            if (record := store.get(key)) is None:
                absent += 1
                continue
            rows[key] = record.row
            self.versions[", ".join(f"{k} {v}" for k, v in record.versions.items())] += 1
            self.strategies_used[key[:2]] = record.settings.get("strategy", "")
            if record.network:
                size += _size_of(record)
                finished[key] = record if size < _MAX_HELD_BYTES else None
                self.history_columns |= dict.fromkeys(_history_of(plan, key, record))
                self._biased += record.has_biased_history
            else:
                self.tracebacks.setdefault(key[1], record.traceback)
        self.runs, self.tuning = runs_table(plan, rows), tuning_table(store)
        self.histories = _Stored(store, finished, functools.partial(_history_of, plan))
        self.networks = _Stored(store, finished, functools.partial(_network_of, start))
        self.input_names = _Stored(store, finished, lambda _, x: x.input_names)
        self.fronts: Mapping[Key, Floats] = _Stored(store, finished, lambda _, x: x.front)
        self.contest = Contest(self.runs, {task: self._metric_of(task) for task in plan.tasks})
        self.histories.last_in = self.last_in
        self.omissions = list(self._omissions(absent))

    def _metric_of(self, task: str) -> Metric:
        """Return the planned metric, unless it needs a target or a bound that no run reached."""
        metric, runs = metric_of(self.plan.metric_of(task)), self.runs[self.runs["task"] == task]
        is_moot = Contest(runs, metric).is_last.all() and not has_failed(runs).all()
        if metric.column not in ("evaluations", "weights") or not is_moot:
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
        if absent:
            yield f"{several(absent, 'run', 'is are')} not done yet."
        tunings = [x for task in self.plan.tasks.values() for x in task.tuning.values()]
        if any(x.chosen is None for x in tunings):
            planned = sum(x.seeds * len(x.trials) for x in tunings)
            yield f"Tuning has done {self.tuning['runs'].sum():,} of its {several(planned, 'run')}."
        for why, tasks in Counter(self.plan.skipped.values()).items():
            yield f"{several(tasks, 'task', 'was were')} skipped. {why}"

    @functools.cached_property
    def finished(self) -> pd.DataFrame:
        """The rows of `runs` that did not fail."""
        return self.runs[self.runs["error"] == ""].astype(dict.fromkeys(WHOLE, int))

    def last_in(self, column: str) -> dict[Key, float]:
        """Return the runs that rank last in a history's column, each with its infinite value."""
        if not (metric := _RANKED.get(column)):
            return {}
        last = self.runs[self.contest.ranks_last(metric.column)][["task", "strategy", "seed"]]
        return dict.fromkeys(last.itertuples(False, None), -metric.sign * np.inf)

    @functools.cached_property
    def standings(self) -> pd.DataFrame:
        """For each task, the strategies by their mean result, with a "mark": "best" or "tied".

        "ranked_last" counts the runs that failed or missed, which the mean holds as stand-ins.
        """
        return standings(self.contest)

    @functools.cached_property
    def across(self) -> Across | None:
        is_scored = all(metric.is_score for metric in self.contest.metrics.values())
        scores = {task.score for task in self.plan.tasks.values()}
        # On a shared scale, a failure on an easy task would outrank a good run on a hard one.
        is_shared = (
            is_scored and scores in ({"accuracy"}, {"R²"}) and not self.contest.is_last.any()
        )
        return across_tasks(self.contest, scores.pop() if is_shared else None)

    @property
    def across_tasks(self) -> pd.DataFrame:
        """The strategies by their interquartile mean, "iqm". Empty for one task.

        "beaten" is the probability that a run of the first is better than one of this strategy.
        Columns that end in "_low" and "_high" are the ends of 95% intervals.
        """
        return self.across.table if self.across else pd.DataFrame()

    @functools.cached_property
    def targets(self) -> pd.DataFrame:
        """Where there is a target: the share "solved" and the expected running time, "ert"."""
        aimed, found = aimed_runs(self.runs), {}
        for (task, strategy), runs in aimed.groupby(["task", "strategy"], sort=False):
            solved, spent = runs["solved"].to_numpy(bool), np.maximum(runs["evaluations"], 1)
            cost = expected_running_time(spent, solved, self.plan.tasks[task].budget)
            found[task, strategy] = *success_rate(solved), *cost
        index = pd.MultiIndex.from_tuples(list(found), names=["task", "strategy"])
        return pd.DataFrame(list(found.values()), index, _TARGET_COLUMNS, dtype=float)

    @functools.cached_property
    def verdict(self) -> Verdict:
        """Who is best, the tests against the control, and their findings in words."""
        return verdict_of(self.contest, self.plan.control, self.standings, self.across)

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
        replaced = [x for x in metrics if metrics[x].column != self.plan.metric_of(x)]
        for planned, tasks in grouped(replaced, self.plan.metric_of).items():
            goal = "target" if planned == "evaluations" else "error bound or the target"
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
        """A row for each task and strategy: medians over the seeds, but means of the scores.

        Of its "runs", those that "failed" or "missed_bound" rank last.
        """
        runs, contest = self.runs, self.contest
        columns = {x: contest.for_medians(x) for x in ("train_loss", "weights", "seconds")}
        for name in ("test_score", "validation_score"):
            # Where all of a strategy's runs rank last, their stand-in would pass for a result.
            worst = contest.for_medians(name)
            best = worst.groupby([runs["task"], runs["strategy"]]).transform("max")
            columns[name] = contest.for_means(name).mask(best == -np.inf, worst)
        # These are the evaluations that were spent, whether or not they reached a target.
        columns["evaluations"] = Contest(runs, metric_of("train_loss")).for_medians("evaluations")
        columns |= {"failed": has_failed(runs), "missed_bound": has_missed_bound(runs)}
        cells = runs.assign(**columns).groupby(["task", "strategy"], sort=False)
        table = cells.agg(
            runs=("seed", "size"),
            evaluations=("evaluations", "median"),
            train_loss=("train_loss", "median"),
            test_score=("test_score", "mean"),
            test_sd=("test_score", "std"),
            weights=("weights", "median"),
            seconds=("seconds", "median"),
            validation_score=("validation_score", "mean"),
            validation_sd=("validation_score", "std"),
        )
        if table["validation_score"].isna().all():
            table = table.drop(columns=["validation_score", "validation_sd"])
        if len(self.targets):
            table = table.join(self.targets[["solved", "ert"]])
        return table.join(cells[["failed", "missed_bound"]].sum())


def _size_of(record: Record) -> int:
    """Roughly."""
    return 10_000 + sum(x.nbytes for x in (*record.history.values(), record.network.weights))


def _history_of(plan: Plan, key: Key, record: Record) -> History:
    if plan.tasks[key[0]].has_returns:
        return History({**record.history, "return": -record.history["loss"]})
    return History(record.history)


def _network_of(start: Callable[[str, int], Evolvable] | None, key: Key, record: Record) -> Any:
    if start and record.restorable and not record.network.has_link_list():
        return restored(record.network, start(key[0], key[2]))
    return record.network

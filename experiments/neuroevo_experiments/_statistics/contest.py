"""A study's metrics, and its runs as they judge them, including those that failed or missed."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

#: In the work to a target, a run that ranks last counts as this many times the longest run.
PENALTY = 2
#: As a metric, each of these columns is the work that it took to reach a target.
COSTS = ("evaluations", "steps")


class Metric(NamedTuple):
    """A column of the table of runs, its name in a sentence, and which way is better."""

    column: str
    words: str
    lower_is_better: bool = True

    @property
    def sign(self) -> float:
        """The factor, 1 or -1, that turns a value into a gain, for which higher is better."""
        return -1.0 if self.lower_is_better else 1.0

    @property
    def is_score(self) -> bool:
        """Whether the metric is a task's score on its test or its validation."""
        return self.column in ("test_score", "validation_score")


METRICS = {
    metric.column: metric
    for metric in (
        Metric("test_score", "test score", False),
        Metric("validation_score", "validation score", False),
        Metric("train_loss", "training loss"),
        Metric("weights", "number of links"),
        Metric("evaluations", "evaluations to the target"),
    )
}


# A task's front or archive gives these columns. They are not among `METRICS`, since on
# other tasks a problem's own measure may have such a name.
_WORDS = {
    f"{rows}{column}": f"{rows.replace('_', ' ')}{words}"
    for rows in ("", "test_", "validation_")
    for column, words in (("hypervolume", "hypervolume"), ("qd_score", "QD score"))
}
OF_MEMBERS = (*_WORDS, "coverage")


def metric_of(column: str, higher_is_better: bool = False) -> Metric:
    """Return the metric for a column of the runs. A built-in metric keeps its own direction."""
    if column == "steps":  # A study cannot name this one, since a measure may have that name.
        return Metric(column, "steps to the target")
    return METRICS.get(column) or Metric(column, _WORDS.get(column, column), not higher_is_better)


class Contest:
    """A table of runs and each task's metric. Every table, test and figure takes its values here.

    A method that takes a `column` gives a value for each run: of that column, or by default of
    the metric of the run's task.

    Attributes:
        runs: A row for each run, as in `runs.csv`.
        metrics: The metric of each task. The constructor also takes one metric for all tasks.
    """

    def __init__(self, runs: pd.DataFrame, metrics: Metric | Mapping[str, Metric]) -> None:
        if isinstance(metrics, Metric):
            metrics = dict.fromkeys(runs["task"], metrics)
        self.runs, self.metrics = runs, metrics

    @property
    def words(self) -> str:
        """The metrics' names for a sentence, such as "test score or training loss"."""
        return " or ".join(dict.fromkeys(metric.words for metric in self.metrics.values()))

    def _judged(self, column: str | None) -> pd.DataFrame:
        """Return a row for each run, with whether it is "last", and its "median" and "mean" value.

        - A run that failed, or has no finite value, is last in any column.
        - A run that missed its error bound is last by the metric, unless no run met the bound. It
          is always last in links, since a network that has not learnt the task is small in vain.
          A front or an archive counts for what it holds.
        - A run that missed its target is last if the metric is one of `COSTS`, or the links.
        """
        found = pd.DataFrame({"last": False, "median": np.nan, "mean": np.nan}, self.runs.index)
        for task, own in self.runs.groupby("task", sort=False):
            decides = column in (None, self.metrics[task].column)
            metric = self.metrics[task] if decides else metric_of(str(column))
            values = own.get(metric.column, pd.Series(np.nan, own.index)).astype(float)
            last, missed = has_failed(own) | ~np.isfinite(values), has_missed_bound(own)
            is_bound = decides and metric.column not in OF_MEMBERS
            if metric.column == "weights" or (is_bound and not (last | missed).all()):
                last |= missed
            if decides and metric.column in (*COSTS, "weights"):
                last |= has_missed_target(own)
            if metric.column in COSTS:
                worst = PENALTY * values.max()
            else:
                worst = stand_in(values[~last], metric.lower_is_better)
            found.loc[own.index, "last"] = last
            found.loc[own.index, "mean"] = values.mask(last, worst)
            if values.notna().any():
                found.loc[own.index, "median"] = values.mask(last, -metric.sign * np.inf)
        return found

    def ranks_last(self, column: str | None = None) -> pd.Series:
        """Return whether each run ranks below all sound runs on its task."""
        return self._judged(column)["last"]

    def for_medians(self, column: str | None = None) -> pd.Series:
        """Return each run's value, which is infinitely bad if the run ranks last.

        A task on which no run has a value keeps its NaN, as for a test score without a test.
        """
        return self._judged(column)["median"]

    def for_means(self, column: str | None = None) -> pd.Series:
        """Return each run's value, with a finite `stand_in` if the run ranks last.

        In the work to a target, the stand-in is `PENALTY` times the longest run. In any other
        column, the values are NaN if every run on the task ranks last.
        """
        return self._judged(column)["mean"]

    def for_summary(self, column: str) -> pd.Series:
        """Return `for_means`, but infinitely bad values where all of a strategy's runs rank last.

        A mean of stand-ins alone would pass for a result.
        """
        runs = self._judged(column)
        cells = runs["last"].groupby([self.runs["task"], self.runs["strategy"]])
        return runs["mean"].mask(cells.transform("all"), runs["median"])

    @cached_property
    def is_last(self) -> pd.Series:
        """Whether each run ranks last by its task's metric."""
        return self.ranks_last()

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """The results, with a row for each (task, seed) and a column for each strategy.

        A run that ranks last has its stand-in, and a run that is not done yet is NaN.
        """
        runs = self.runs[["task", "strategy", "seed"]].assign(value=self.for_means())
        table = runs.pivot(index=["task", "seed"], columns="strategy", values="value")
        if table.empty:  # pandas cannot reindex a level of an empty index.
            return table
        return table.reindex(index=runs["task"].unique(), level="task")[runs["strategy"].unique()]

    @cached_property
    def gains(self) -> pd.DataFrame:
        """The table `by_seed`, with each task's sign chosen so that higher is better."""
        tasks = self.by_seed.index.get_level_values("task")
        return self.by_seed.mul([self.metrics[task].sign for task in tasks], axis=0)

    @cached_property
    def mean_gains(self) -> pd.DataFrame:
        """The mean gains, (tasks, strategies), over the seeds that all strategies have."""
        complete = self.gains.dropna(axis=1, how="all").dropna()
        return complete.groupby("task", sort=False).mean().map(rounded)


def has_failed(runs: pd.DataFrame) -> pd.Series:
    """Return whether each run raised, crashed or timed out."""
    return runs["error"].fillna("") != "" if "error" in runs else pd.Series(False, runs.index)


def has_missed_bound(runs: pd.DataFrame) -> pd.Series:
    """Return whether each run missed its error bound. A run that its target ended is excused."""
    return _equals(runs, "missed_bound", True) & ~_equals(runs, "solved", True)


def has_missed_target(runs: pd.DataFrame) -> pd.Series:
    """Return whether each run had a target and did not reach it."""
    return _equals(runs, "solved", False)


def _equals(runs: pd.DataFrame, column: str, value: bool) -> pd.Series:
    if column not in runs:
        return pd.Series(False, runs.index)
    return runs[column].astype("boolean").eq(value).fillna(False).astype(bool)


def stand_in(values: pd.Series, lower_is_better: bool) -> float:
    """Return a value that lies beyond the worst of these values by their whole range.

    One failure then costs at least as much as any one run can gain, in a mean and in signed ranks.

    >>> stand_in(pd.Series([10, 12, 15]), lower_is_better=True)
    20.0
    """
    low, high = values.min(), values.max()
    gap = (high - low) if rounded(high) > rounded(low) else (abs(high) or 1.0)
    return float(high + gap if lower_is_better else low - gap)


def aimed_runs(runs: pd.DataFrame, in_steps: Collection[str] = ()) -> pd.DataFrame:
    """Return the runs on tasks with a target. A failed run is a miss as long as the longest run.

    On the tasks that `in_steps` names, the column "evaluations" holds the steps.
    """
    aimed = runs[runs["solved"].notna().groupby(runs["task"]).transform("any").astype(bool)]
    spent = aimed["evaluations"].astype(float)
    if in_steps:
        spent = spent.mask(aimed["task"].isin(in_steps), aimed["steps"].astype(float))
    longest = spent.groupby(aimed["task"]).transform("max")
    return aimed.assign(solved=_equals(aimed, "solved", True), evaluations=spent.fillna(longest))


def rounded(mean: float) -> float:
    """Round to 12 digits, so that means tie if they differ only by the order of their sums."""
    return float(f"{mean:.12g}")

"""Finding the best strategy on each task, and across the tasks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.contest import METRICS, Contest, Metric, rounded
from neuroevo_experiments._statistics.estimates import (
    interquartile_mean,
    probability_of_improvement,
)
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, signed_rank_p

ALPHA = 0.05


def standings(contest: Contest) -> pd.DataFrame:
    """Return a row for each task and strategy, with each task's best mean first.

    "mark" is "best", "tied" or "". A strategy is tied unless Wilcoxon's test puts it below the
    best, with Holm's correction within the task. That test's adjusted p is "p_holm".
    "ranked_last" counts the strategy's runs that rank last.
    """
    rows, runs = [], contest.runs
    last = contest.is_last.groupby([runs["task"], runs["strategy"]]).sum()
    for task, gains in contest.gains.groupby("task", sort=False):
        if (gains := gains.dropna(axis=1, how="all")).empty:
            continue
        means = gains.mean().map(rounded).sort_values(ascending=False, kind="stable")
        best, *rivals = means.index
        p_values = [np.nan, *holm([_p_below(gains[x], gains[best]) for x in rivals])]
        for label, p in zip(means.index, p_values, strict=True):
            own = contest.by_seed.loc[task][label]
            mark = "best" if means[label] == means[best] else "" if p <= ALPHA else "tied"
            numbers = own.count(), own.mean(), own.std(), p
            rows.append((task, label, *numbers, mark, last[task, label]))
    columns = ["task", "strategy", "runs", "mean", "sd", "p_holm", "mark", "ranked_last"]
    return pd.DataFrame(rows, columns=columns)


def _p_below(rival: pd.Series, best: pd.Series) -> float:
    """Return Wilcoxon's p that the rival's gains lie below the best's, or 1 if they do not."""
    both = (rival.notna() & best.notna()).to_numpy()
    p, direction = signed_rank_p(rival.to_numpy()[both], best.to_numpy()[both])
    return p if direction < 0 else 1.0


@dataclass(frozen=True)
class Across:
    """A comparison of the strategies that have results on every task.

    Attributes:
        scores: Each strategy's results, (seeds, tasks), on one scale where higher is better.
        scale: The name of that scale.
        table: A row for each strategy, the best first. "iqm" is the interquartile mean, and
            "beaten" is the probability that a run of the best is better. Each has an interval
            in the columns that end in "_low" and "_high".
        seeds: The fewest results that any strategy has on any task.
    """

    scores: dict[str, np.ndarray]
    scale: str
    table: pd.DataFrame
    seeds: int

    @property
    def has_intervals(self) -> bool:
        """Whether there are enough seeds for the table to have intervals."""
        return self.seeds >= MIN_PAIRS

    @property
    def tied(self) -> list[str]:
        """The strategies that the best is not shown to improve on."""
        rivals = self.table.iloc[1:]
        return list(rivals.index[~(rivals["beaten_low"] > 0.5)])


NORMALISED = "normalised score"


def across_tasks(contest: Contest, scale: str | None) -> Across | None:
    """Compare the strategies across the tasks, or return None for fewer than two tasks.

    `scale` names a score that all tasks share. Without one, each task's results are normalised.
    """
    by_seed = contest.by_seed.dropna(how="all")
    is_whole = by_seed.groupby("task").count().min() > 0
    tasks = by_seed.index.unique("task")
    if len(tasks) < 2 or not is_whole.any():
        return None
    by_seed = by_seed.loc[:, is_whole]
    if scale is None:
        is_built_in = all(metric.column in METRICS for metric in contest.metrics.values())
        scale = NORMALISED if is_built_in else f"normalised {contest.words}"
        parts = by_seed.groupby("task", sort=False)
        by_seed = pd.concat(_normalised(x, contest.metrics[task]) for task, x in parts)
    scores = {name: by_seed[name].unstack("task")[tasks].to_numpy() for name in by_seed}
    iqm = pd.DataFrame({name: interquartile_mean(x) for name, x in scores.items()}).T
    iqm = iqm.round(12).sort_values(0, ascending=False, kind="stable")
    beaten = [probability_of_improvement(scores[iqm.index[0]], scores[x]) for x in iqm.index]
    names = [f"{name}{end}" for name in ("iqm", "beaten") for end in ("", "_low", "_high")]
    table = pd.DataFrame(np.hstack([iqm, beaten]), iqm.index.rename("strategy"), names)
    table.iloc[0, 3:] = np.nan
    seeds = int(by_seed.groupby("task").count().min(axis=None))
    if seeds < MIN_PAIRS:  # The intervals would be too narrow.
        table[[name for name in names if "_" in name]] = np.nan
    return Across(scores, scale, table, seeds)


def _normalised(results: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Scale a task's results from 0 for its worst run to 1 for its best.

    Losses and counts span orders of magnitude, so they are scaled by their logarithms.
    """
    if metric.column in METRICS and metric.lower_is_better and results.min(axis=None) > 0:
        results = np.log(results)
    results = metric.sign * results
    low, high = results.min(axis=None), results.max(axis=None)
    return (results - low) / (high - low) if high > low else results * 0 + 1

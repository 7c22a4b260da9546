"""What strategies are compared by."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd


class Metric(NamedTuple):
    words: str
    lower_is_better: bool


METRICS = {
    "test_score": Metric("test score", False),
    "validation_score": Metric("validation score", False),
    "train_loss": Metric("training loss", True),
    "weights": Metric("number of links", True),
    "evaluations": Metric("evaluations to the target", True),
}
#: A run that misses its target counts as this many times the task's longest run.
PENALTY = 2

Metrics = str | Mapping[str, str]


def metric_of(task: str, metrics: Metrics) -> str:
    return metrics if isinstance(metrics, str) else metrics[task]


def values_of(runs: pd.DataFrame, metrics: Metrics) -> pd.Series:
    """Each run's result by its task's metric."""
    values = pd.Series(np.nan, runs.index)
    for task, own in runs.groupby("task", sort=False):
        metric = metric_of(task, metrics)
        found = own[metric].astype(float)
        if metric == "evaluations":
            found = found.where(own["solved"].fillna(False).astype(bool), PENALTY * found.max())
        values[own.index] = found
    return values


def results_by_seed(runs: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """Rows of (task, seed) and a column for each strategy; NaN where a run gave no finite value."""
    values = runs.assign(value=values_of(runs, metrics).replace([np.inf, -np.inf], np.nan))
    table = values.pivot(index=["task", "seed"], columns="strategy", values="value")
    return table.reindex(index=runs["task"].unique(), level="task")[runs["strategy"].unique()]


def gains_of(by_seed: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """The same table with signs such that higher is better."""
    tasks = by_seed.index.get_level_values("task")
    signs = [-1.0 if METRICS[metric_of(x, metrics)].lower_is_better else 1.0 for x in tasks]
    return by_seed.mul(signs, axis=0)


def rounded(mean: float) -> float:
    """So that means tie which differ only by the order of their sums."""
    return float(f"{mean:.12g}")


def task_means(by_seed: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds that all strategies have."""
    complete = by_seed.dropna(axis=1, how="all").dropna()
    return complete.groupby("task", sort=False).mean().map(rounded)


def metric_words(metrics: Metrics) -> str:
    names = [metrics] if isinstance(metrics, str) else dict.fromkeys(metrics.values())
    return " or ".join(METRICS[name].words for name in names)

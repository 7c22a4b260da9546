"""Statistics of a strategy's runs, each with its 95% interval.

Those across tasks have stratified bootstrap intervals (Agarwal and others, 2021). Their scores are
(runs, tasks), higher is better, and NaN stands for a run that is missing. Each task has the same
weight. The plain percentile bootstrap is too narrow at ten runs, so a resample takes one run fewer
than a task has, and the percentiles are widened to Student's.

Those on how often and how soon runs reach a target are the measures of COCO.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from neuroevo import Floats, InputError, Mask, checks

_RESAMPLES = 2000
# A resample holds a weight for every run, so fewer are drawn for very many runs.
_MAX_WEIGHTS = 20_000_000
_DRAWS = 4000


class Estimate(NamedTuple):
    """A statistic with its 95% interval.

    Attributes:
        value: The statistic.
        low, high: The ends of the interval. They are NaN if the runs are too few for one.
    """

    value: float
    low: float
    high: float


def interquartile_mean(scores: ArrayLike) -> Estimate:
    """Estimate the mean of the middle half of all scores, which outliers do not move.

    Args:
        scores: The runs' scores, (runs, tasks), on a scale that all tasks share. NaN stands for
            a missing run, and each task has the same weight.

    Returns:
        An `Estimate`, whose interval comes from a bootstrap within each task.

    >>> interquartile_mean([[0.0, 0.4], [0.6, 100.0]]).value
    0.5
    """
    table = _table("scores", scores)
    values, weights = _pooled(table)
    cut = (len(values) // 4) / len(values)  # As scipy.stats.trim_mean rounds it.
    above = np.cumsum(weights, axis=1)
    kept = np.clip(above, cut, 1 - cut) - np.clip(above - weights, cut, 1 - cut)
    kept[kept < 1e-12] = 0
    return Estimate(*map(float, _with_interval(kept @ values / kept.sum(axis=1), table)))


def performance_profile(scores: ArrayLike, thresholds: ArrayLike) -> Floats:
    """Estimate the share of runs that score above each threshold.

    Args:
        scores: The runs' scores, (runs, tasks), on a scale that all tasks share. NaN stands for
            a missing run, and each task has the same weight.
        thresholds: The scores at which to count, (thresholds,).

    Returns:
        An array (3, thresholds) of the shares, and the low and high ends of their 95% intervals.

    >>> performance_profile([[0.1, 0.4], [0.6, 0.9]], [0.0, 0.5])[0]
    array([1. , 0.5])
    """
    table = _table("scores", scores)
    values, weights = _pooled(table)
    is_above = values[:, None] > np.asarray(thresholds, dtype=float).ravel()
    return np.asarray(_with_interval(weights @ is_above, table).clip(0, 1))


def probability_of_improvement(scores: ArrayLike, rival_scores: ArrayLike) -> Estimate:
    """Estimate the chance that a run beats a run of a rival strategy, on a random task.

    A tie counts half. Runs with the same index, such as those of one seed, are resampled together.

    Args:
        scores: One strategy's scores, (runs, tasks), where higher is better. Each task may have
            its own scale. NaN stands for a missing run.
        rival_scores: The rival's scores on the same tasks. The number of runs may differ.

    Returns:
        An `Estimate`, whose interval comes from a bootstrap within each task.

    >>> probability_of_improvement([[3, 1], [4, 1]], [[1, 1], [2, 1]]).value
    0.75
    """
    own, rival = _table("scores", scores), _table("rival_scores", rival_scores)
    if own.shape[1] != rival.shape[1]:
        raise InputError(f"The scores have {own.shape[1]} and {rival.shape[1]} tasks.")
    rows = max(len(own), len(rival))
    own, rival = (
        np.pad(x, [(0, rows - len(x)), (0, 0)], constant_values=np.nan) for x in (own, rival)
    )
    either, chances = np.fmax(own, rival), []
    for task, (present, weights) in enumerate(_resampled(either)):
        x, y = own[present, task], rival[present, task]
        order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
        up_to = np.pad(np.cumsum(weights[:, order], axis=1), [(0, 0), (1, 0)])
        beaten = sum(up_to[:, np.searchsorted(y[order], x, side)] for side in ("left", "right")) / 2
        mine = weights * ~np.isnan(x)
        with np.errstate(invalid="ignore"):  # A resample may hold no run of one of the two.
            chances.append((mine * beaten).sum(axis=1) / mine.sum(axis=1) / up_to[:, -1])
    found = _with_interval(np.mean(chances, axis=0), either)
    return Estimate(*map(float, found.clip(0, 1)))


def _table(name: str, scores: ArrayLike) -> Floats:
    try:
        table = np.array(scores, dtype=float)
    except (ValueError, TypeError):
        table = np.empty(0)
    if table.ndim not in (1, 2) or not table.size or np.isinf(table).any():
        raise InputError(
            f"{name} must be finite numbers, with a row for each run and a column for each task."
        )
    table = table.reshape(len(table), -1)
    if (is_empty := np.isnan(table).all(axis=0)).any():
        raise InputError(f"{name} has no run in column {is_empty.argmax() + 1}.")
    return table


def _resampled(table: Floats) -> Iterator[tuple[Mask, Floats]]:
    """Yield the rows that each task has, and their weights: as they are, and then resampled."""
    resamples = max(200, min(_RESAMPLES, _MAX_WEIGHTS // table.size))
    for task, present in enumerate(~np.isnan(table.T)):
        yield present, _weights(int(present.sum()), resamples, task)


@functools.lru_cache(maxsize=32)
def _weights(runs: int, resamples: int, task: int) -> Floats:
    even, drawn = np.full(runs, 1 / runs), max(runs - 1, 1)
    return np.vstack(
        [even, np.random.default_rng(task).multinomial(drawn, even, resamples) / drawn]
    )


def _pooled(table: Floats) -> tuple[Floats, Floats]:
    """Return all scores in order, (scores,), and their weights, (1 + resamples, scores)."""
    values = table.T[~np.isnan(table.T)]
    weights = np.hstack([x for _, x in _resampled(table)]) / table.shape[1]
    return np.sort(values), weights[:, np.argsort(values)]


def _with_interval(estimates: Floats, table: Floats) -> Floats:
    """Return the first estimate, and an interval from the percentiles of the resampled ones."""
    runs = np.count_nonzero(~np.isnan(table), axis=0)
    if runs.min() < 2:
        return np.array([estimates[0], estimates[0] * np.nan, estimates[0] * np.nan])
    tail = stats.norm.sf(stats.t.ppf(0.975, np.sum(runs - 1)))
    quantile = np.nanquantile if np.isnan(estimates).any() else np.quantile
    return np.array([estimates[0], *quantile(estimates[1:], [tail, 1 - tail], axis=0)])


def success_rate(solved: ArrayLike) -> Estimate:
    """Estimate the share of runs that reach the target.

    Args:
        solved: Whether each run reached the target, (runs,).

    Returns:
        An `Estimate` with Wilson's interval. Poisson's bound widens the interval if there are
        only one or two successes or failures.

    >>> [round(x, 2) for x in success_rate([True] * 7 + [False] * 3)]
    [0.7, 0.4, 0.89]
    """
    flags = _flags(solved)
    wins, runs = int(flags.sum()), len(flags)
    low, high = stats.binomtest(wins, runs).proportion_ci(method="wilson")
    # Wilson's interval covers as little as 83% near 0 and 1. Poisson's bound for so few events
    # mends that.
    if 0 < wins <= 2:
        low = min(low, stats.gamma.ppf(0.05, wins) / runs)
    if 0 < runs - wins <= 2:
        high = max(high, 1 - stats.gamma.ppf(0.05, runs - wins) / runs)
    return Estimate(wins / runs, float(low), float(high))


def expected_running_time(
    evaluations: ArrayLike, solved: ArrayLike, budget: float | None = None
) -> Estimate:
    """Estimate the evaluations that it takes to reach the target, if failed runs are restarted.

    The estimate is all runs' evaluations divided by the number of solved runs. The interval
    draws the chance of success from Jeffreys' posterior, and the mean costs from Student's
    distribution. A bootstrap would not do, since it never draws a failure if no run had one.

    Args:
        evaluations: The evaluations that each run used, (runs,), whether it was solved or not.
        solved: Whether each run reached the target, (runs,).
        budget: What a failure would cost, if no run failed. None takes the longest run.

    Returns:
        An `Estimate`, whose value is infinite if no run was solved.

    >>> expected_running_time([100, 300, 1000], [True, True, False]).value
    700.0
    """
    flags, costs = _flags(solved), np.asarray(evaluations, dtype=float)
    if costs.shape != flags.shape or not np.all(np.isfinite(costs) & (costs > 0)):
        raise InputError("evaluations must hold a positive number for each entry of solved.")
    if budget is not None:
        budget = checks.number("budget", budget, above=0)
    wins, losses, rng = costs[flags], costs[~flags], np.random.default_rng(0)
    odds = rng.gamma(len(losses) + 0.5, size=_DRAWS) / rng.gamma(len(wins) + 0.5, size=_DRAWS)
    most = max(costs.max(), budget or 0)
    winning = np.minimum(_mean_draws(wins, rng), most) if len(wins) else 0.0
    losing = np.minimum(_mean_draws(losses, rng), most) if len(losses) else most
    low, high = np.quantile(winning + odds * losing, [0.025, 0.975])
    if not len(wins):
        return Estimate(math.inf, float(low), math.inf)
    if not len(losses):  # Failures may never come.
        low = np.quantile(winning, 0.025)
    return Estimate(float(costs.sum() / len(wins)), float(low), float(high))


def _mean_draws(costs: Floats, rng: np.random.Generator) -> Floats:
    """Draw likely values of the mean cost, on a log scale since costs are positive and skewed."""
    count, mean = len(costs), costs.mean()
    spread = costs.std(ddof=1) / mean / math.sqrt(count) if count > 1 else 0.0
    logs = np.minimum(spread * rng.standard_t(max(count - 1, 1), _DRAWS), 50)
    return np.asarray(mean * np.exp(logs))


def share_solved(evaluations: Floats, solved: Mask, at: Floats) -> Floats:
    """Return the share of all runs that had reached the target, at each number of evaluations."""
    return np.asarray(np.searchsorted(np.sort(evaluations[solved]), at, side="right") / len(solved))


def _flags(solved: ArrayLike) -> Mask:
    flags = np.asarray(solved)
    if flags.ndim != 1 or not flags.size or not set(flags.tolist()) <= {False, True}:
        raise InputError("solved must hold True or False for each run.")
    return flags.astype(bool)

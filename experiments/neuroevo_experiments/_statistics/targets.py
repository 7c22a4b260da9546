"""How often and how soon runs reach a target, by the measures of COCO."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from neuroevo import Floats, InputError, Mask, checks
from neuroevo_experiments._statistics.estimate import Estimate

_DRAWS = 4000


def success_rate(solved: ArrayLike) -> Estimate:
    """The share of the runs that reached the target, with Wilson's interval.

    >>> [round(x, 2) for x in success_rate([True] * 7 + [False] * 3)]
    [0.7, 0.4, 0.89]
    """
    flags = _flags(solved)
    wins, runs = int(flags.sum()), len(flags)
    low, high = stats.binomtest(wins, runs).proportion_ci(method="wilson")
    # Wilson's covers as little as 83% near 0 and 1. Poisson's bound for so few events mends that.
    if 0 < wins <= 2:
        low = min(low, stats.gamma.ppf(0.05, wins) / runs)
    if 0 < runs - wins <= 2:
        high = max(high, 1 - stats.gamma.ppf(0.05, runs - wins) / runs)
    return Estimate(wins / runs, float(low), float(high))


def expected_running_time(
    evaluations: ArrayLike, solved: ArrayLike, budget: float | None = None
) -> Estimate:
    """All runs' evaluations for each run that was solved: the cost of restarting until one is.

    It is infinite if none was solved. The interval draws the chance of success from Jeffreys'
    posterior and the mean costs from Student's distribution. A bootstrap cannot do this: ten runs
    without a failure would never show it one.

    Args:
        evaluations: What each run used, whether it reached the target or not.
        budget: What a failure would cost, if there was none; by default the longest run.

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
    """On a log scale, since costs are positive and skewed."""
    count, mean = len(costs), costs.mean()
    spread = costs.std(ddof=1) / mean / math.sqrt(count) if count > 1 else 0.0
    logs = np.minimum(spread * rng.standard_t(max(count - 1, 1), _DRAWS), 50)
    return np.asarray(mean * np.exp(logs))


def share_solved(evaluations: Floats, solved: Mask, at: Floats) -> Floats:
    """For each number of evaluations, the share of all runs that had reached the target by then."""
    return np.asarray(np.searchsorted(np.sort(evaluations[solved]), at, side="right") / len(solved))


def _flags(solved: ArrayLike) -> Mask:
    flags = np.asarray(solved)
    if flags.ndim != 1 or not flags.size or not set(flags.tolist()) <= {False, True}:
        raise InputError("solved must hold True or False for each run.")
    return flags.astype(bool)

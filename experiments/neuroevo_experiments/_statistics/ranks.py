"""Friedman's test and the aligned-ranks test over a table of tasks by methods."""

import functools
import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neuroevo import Floats, InputError, checks
from neuroevo_experiments._statistics.adjustments import adjusted

MIN_TASKS, MAX_METHODS = 4, 1_000
PERMUTATIONS, _MAX_EXACT_CASES = 9_999, 200_000


@dataclass(frozen=True)
class Comparison:
    """The results of the rank tests of `compare`. Rank 1 is the best.

    Attributes:
        tests: A data frame with the "statistic" and the "p" of the tests "friedman",
            "iman_davenport" and "aligned_friedman". Each asks whether any methods differ.
        ranks: A data frame with each method's mean "friedman" rank and mean "aligned" rank.
        posthoc: A data frame that tests each other method against the control, by aligned
            ranks. Its "z" is above 0 if the method beats the control. Beside "p", it has a
            column of adjusted p-values for each procedure.
        friedman_posthoc: The same tests by Friedman's ranks.
        critical_difference: The gap between two mean Friedman ranks that Nemenyi's test calls
            significant.
    """

    tests: pd.DataFrame
    ranks: pd.DataFrame
    posthoc: pd.DataFrame
    friedman_posthoc: pd.DataFrame
    critical_difference: float


def too_few(tasks: int, methods: int) -> str:
    """Return the reason why a table of this size cannot be tested, or "" if it can."""
    if methods < 2:
        return "A comparison needs at least two methods."
    if tasks < MIN_TASKS:
        return f"Tests across tasks need at least {MIN_TASKS} tasks, not {tasks}."
    return ""


def compare(
    table: Any,
    control: str,
    *,
    lower_is_better: bool = False,
    se: str = "conditional",
    alpha: float = 0.05,
) -> Comparison:
    """Test whether methods differ across tasks, by Friedman's ranks and by aligned ranks.

    Args:
        table: A data frame, or a dictionary of columns, with a line for each task and a column
            for each method. It needs at least four tasks, and a number in every cell.
        control: The name of the method that the others are tested against.
        lower_is_better: Whether the results are errors or costs.
        se: The standard error of the aligned ranks. "conditional" holds the level `alpha`.
            "standard" repeats the literature's figures, and rejects two to three times as often
            as it should.
        alpha: The significance level, for the critical difference and for Rom's adjustment.

    Returns:
        A `Comparison` with the tests and the ranks.

    >>> results = {"ours": [0.9, 0.8, 0.7, 0.95], "theirs": [0.8, 0.7, 0.6, 0.9]}
    >>> compare(results, "theirs").ranks["friedman"].tolist()
    [1.0, 2.0]
    """
    frame, control = pd.DataFrame(table).rename(columns=str), str(control)
    checks.choice("control", control, frame.columns)
    checks.choice("se", se, ("standard", "conditional"))
    alpha = checks.number("alpha", alpha, above=0, at_most=0.5)
    n, k = frame.shape
    checks.integer("The number of methods", k, at_least=1, at_most=MAX_METHODS)
    if reason := too_few(n, k):
        raise InputError(reason)
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"{frame.columns[column]!r} has no result in row {row + 1}. Every cell needs one."
        )
    losses = values if lower_is_better else -values
    within, aligned = stats.rankdata(losses, axis=1), _aligned_ranks(losses)
    errors = {
        "standard": math.sqrt(k * (n * k + 1) / 6),
        "conditional": math.sqrt(2 * k * aligned.var(axis=1).sum() / (k - 1)) / n,
    }
    friedman_se = math.sqrt(k * (k + 1) / (6 * n))
    ranks = pd.DataFrame(
        {"friedman": within.mean(axis=0), "aligned": aligned.mean(axis=0)}, frame.columns
    )
    return Comparison(
        pd.DataFrame(_overall(within, aligned), ["statistic", "p"]).T,
        ranks,
        _against(control, ranks["aligned"], errors[se], alpha),
        _against(control, ranks["friedman"], friedman_se, alpha),
        _nemenyi_quantile(k, alpha) * friedman_se,
    )


@functools.cache
def _nemenyi_quantile(methods: int, alpha: float) -> float:
    return float(stats.studentized_range.ppf(1 - alpha, methods, np.inf) / math.sqrt(2))


def _aligned_ranks(losses: Floats) -> Floats:
    """Rank all values less their row's mean. Exact decimals keep true ties, which floats split."""
    rows = [[Fraction(repr(value)) for value in row] for row in losses.tolist()]
    aligned = [x - mean for row in rows for mean in [sum(row) / len(row)] for x in row]
    places = {value: place for place, value in enumerate(sorted(set(aligned)))}
    return np.asarray(stats.rankdata([places[value] for value in aligned])).reshape(losses.shape)


def _overall(within: Floats, aligned: Floats) -> dict[str, tuple[float, float]]:
    """Return each test's statistic and p, without a correction for ties, as in the literature."""
    (n, k), size, m = within.shape, within.size, within.shape[1] - 1
    chi = 12 * n / (k * (k + 1)) * float(np.sum((within.mean(axis=0) - (k + 1) / 2) ** 2))
    f = math.inf if math.isclose(chi, n * m) else (n - 1) * chi / (n * m - chi)
    between = np.sum(aligned.sum(axis=0) ** 2) - k * n**2 * (size + 1) ** 2 / 4
    spread = size * (size + 1) * (2 * size + 1) / 6 - np.sum(aligned.sum(axis=1) ** 2) / k
    t = m * between / spread
    return {
        "friedman": (chi, stats.chi2.sf(chi, m)),
        "iman_davenport": (f, stats.f.sf(f, m, m * (n - 1))),
        "aligned_friedman": (float(t), stats.chi2.sf(t, m)),
    }


def _against(control: str, ranks: pd.Series, se: float, alpha: float) -> pd.DataFrame:
    z = (ranks[control] - ranks.drop(control)) / (se or 1.0)
    p = 2 * stats.norm.sf(z.abs())
    return pd.DataFrame({"z": z, "p": p, **adjusted(p, alpha)})


def permutation_tests(table: pd.DataFrame) -> pd.DataFrame:
    """Return the p of each of `Comparison.tests` from permuting each row, and whether it is exact.

    The table is (tasks, methods). It does not matter whether lower or higher is better.
    """
    values = table.to_numpy(float)
    within, aligned = _permuted(stats.rankdata(values, axis=1)), _permuted(_aligned_ranks(values))
    tests = ["friedman", "iman_davenport", "aligned_friedman"]
    return pd.DataFrame([within, within, aligned], tests, ["p", "is_exact"])


def _permuted(ranks: Floats) -> tuple[float, bool]:
    """Return the permutation p of ranks, (tasks, methods), and whether all orders were counted.

    Both statistics grow with the sum of the columns' squared totals, so that sum is compared.
    """
    rows = np.rint(2 * ranks).astype(int)
    seen, methods = np.sum(rows.sum(axis=0) ** 2), rows.shape[1]
    totals = np.zeros((1, methods), int)
    chances: Any = np.ones(1)
    for row in rows:
        if len(totals) * math.factorial(methods) > _MAX_EXACT_CASES:
            break
        orders = np.array(list(itertools.permutations(row)))
        cases = np.sort((totals[:, None] + orders).reshape(-1, methods), axis=1)
        totals, which = np.unique(cases, axis=0, return_inverse=True)
        chances = np.bincount(which.ravel(), np.repeat(chances, len(orders)) / len(orders))
    else:
        return float(chances[np.sum(totals**2, axis=1) >= seen].sum()), True
    rng, drawn = np.random.default_rng(0), np.zeros((PERMUTATIONS, methods), int)
    for row in rows:
        drawn += rng.permuted(np.tile(row, (PERMUTATIONS, 1)), axis=1)
    return float((np.sum(np.sum(drawn**2, axis=1) >= seen) + 1) / (PERMUTATIONS + 1)), False

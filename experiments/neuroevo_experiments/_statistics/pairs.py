"""One strategy against another, on runs that are paired by seed."""

import math

import numpy as np
from scipy import stats

from neuroevo import Floats

#: With fewer pairs than this, Wilcoxon's test cannot reach 0.05.
MIN_PAIRS = 6
#: With more pairs than this, Wilcoxon's p-value is the normal approximation.
MAX_EXACT_PAIRS = 300


def signed_rank_p(rival: Floats, control: Floats) -> tuple[float, float]:
    """Return Wilcoxon's two-sided p and the sign of the signed ranks' sum, without equal pairs."""
    # The differences are rounded, so that float noise neither splits ties nor makes a difference
    # out of zero.
    differences = np.array([float(f"{x:.9g}") for x in rival - control])
    differences = differences[
        np.abs(differences) > 1e-12 * np.maximum(np.abs(rival), np.abs(control))
    ]
    if not len(differences):
        return 1.0, 0.0
    signed = np.sign(differences) * stats.rankdata(np.abs(differences))
    direction = float(np.sign(signed.sum()))
    if len(signed) > MAX_EXACT_PAIRS:
        return float(stats.wilcoxon(signed).pvalue), direction
    # SciPy's test is exact with ties only up to 13 pairs. Doubling makes tied ranks whole numbers
    # too.
    ranks = np.rint(2 * np.abs(signed)).astype(int)
    smaller = min(ranks[signed > 0].sum(), ranks[signed < 0].sum())
    ways = np.zeros(smaller + 1)  # For each sum, the subsets of the ranks that have it.
    ways[0] = 1
    for rank in ranks[ranks <= smaller]:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return min(1.0, float(2 * ways.sum() / 2.0 ** len(ranks))), direction


def folds_p(differences: Floats, folds: int) -> float:
    """Return the two-sided p of Nadeau and Bengio's (2003) t-test, for overlapping folds.

    The test allows for the training rows that the folds share.
    """
    count, mean = len(differences), abs(differences.mean())
    error = differences.std(ddof=1) * math.sqrt(1 / count + 1 / (folds - 1))
    return float(2 * stats.t.sf(mean / error, count - 1)) if error else float(not mean)


def seeds_needed(tests: int, level: float) -> int:
    """Return the fewest pairs with which one of so many tests can pass Holm's correction."""
    return math.ceil(math.log2(2 * tests / level))


def a12(rival: Floats, control: Floats) -> float:
    """Return the chance that a run of the rival has the higher value; ties count half."""
    ranks = stats.rankdata(np.concatenate([rival, control]))[: rival.size]
    return float((ranks.mean() - (rival.size + 1) / 2) / control.size)


def mean_interval(values: Floats) -> tuple[float, float]:
    """Return Student's 95% interval. At ten values, a percentile bootstrap's covers only 90%."""
    if len(values) < 2:
        return math.nan, math.nan
    half = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)

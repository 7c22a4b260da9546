"""One strategy against another, on runs that are paired by seed."""

import numpy as np
from scipy import stats

from neuroevo import Floats

#: With fewer pairs, Wilcoxon's test cannot reach 0.05.
MIN_PAIRS = 6


def signed_rank_p(rival: Floats, control: Floats) -> tuple[float, float]:
    """Wilcoxon's two-sided p, and the sign of the signed ranks' sum. Equal pairs are dropped."""
    # Rounded, so that float noise neither splits tied differences nor makes one out of zero.
    differences = np.array([float(f"{x:.9g}") for x in rival - control])
    differences = differences[
        np.abs(differences) > 1e-12 * np.maximum(np.abs(rival), np.abs(control))
    ]
    if not len(differences):
        return 1.0, 0.0
    signed = np.sign(differences) * stats.rankdata(np.abs(differences))
    if len(signed) > 13:
        return float(stats.wilcoxon(signed).pvalue), float(np.sign(signed.sum()))
    # What wilcoxon does for so few pairs, but vectorised, which is a hundred times as fast.
    signs = 1 - 2 * (np.arange(2 ** len(signed))[:, None] >> np.arange(len(signed)) & 1)
    return float(np.mean(np.abs(signs @ signed) >= abs(signed.sum()))), float(np.sign(signed.sum()))


def a12(rival: Floats, control: Floats) -> float:
    """The chance that a run of the rival has the higher value; ties count half."""
    return float(
        stats.mannwhitneyu(rival, control, method="asymptotic").statistic
        / rival.size
        / control.size
    )


def mean_interval(values: Floats) -> tuple[float, float]:
    """A 95% percentile bootstrap interval of the mean."""
    found = stats.bootstrap(
        (values,), np.mean, n_resamples=2000, method="percentile", rng=0, batch=200
    )
    return float(found.confidence_interval.low), float(found.confidence_interval.high)

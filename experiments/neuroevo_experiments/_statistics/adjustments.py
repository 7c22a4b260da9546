"""p-values adjusted for several comparisons with one control (Garcia and others, 2010)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.stats.multitest import multipletests

from neuroevo import Floats


def holm(p_values: ArrayLike) -> Floats:
    """Return Holm's p-values. statsmodels would collect garbage for a tenth of a second."""
    p = np.asarray(p_values, dtype=float)
    steps = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(steps, 1.0)[p.argsort().argsort()])


def rom_constants(count: int, alpha: float) -> list[float]:
    """Return Rom's critical values c(1) to c(count)."""
    c = [alpha]
    for i in range(2, count + 1):
        lower = sum(math.comb(i, j) * c[j] ** (i - j) for j in range(1, i - 1))
        c.append((sum(alpha**j for j in range(1, i)) - lower) / i)
    return c


def adjusted(p_values: ArrayLike, alpha: float = 0.05) -> dict[str, Floats]:
    """Return each method's adjusted p-values, in the order given. Only Rom's depend on `alpha`."""
    given = np.asarray(p_values, dtype=float)
    order, m = given.argsort(), len(given)
    p, i = given[order], np.arange(1, m + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rom = p[::-1] * alpha / np.array(rom_constants(m, alpha))
        found = {
            "bonferroni": multipletests(p, method="bonferroni")[1],
            "holm": holm(p),
            "holland": multipletests(p, method="holm-sidak")[1],
            "hochberg": multipletests(p, method="simes-hochberg")[1],
            "rom": np.minimum.accumulate(rom)[::-1],
            "finner": np.maximum.accumulate(-np.expm1(m / i * np.log1p(-p))),
            "li": np.nan_to_num(p / (p + (1 - p[-1]))),
        }
    return {name: np.minimum(x, 1.0)[order.argsort()] for name, x in found.items()}

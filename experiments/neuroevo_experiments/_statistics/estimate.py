"""A value with its interval."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A statistic and the ends of its 95% interval, which are NaN where the runs are too few."""

    value: float
    low: float
    high: float

"""The statistics by which a network's inputs are standardised."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo import checks
from neuroevo.base.arrays import as_floats
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError

# An input that varies by less than this share of its size is only centred.
_CONSTANT = 1e-7


@stored("Scaling", options=("mean", "variance", "count"))
@dataclass(frozen=True)
class Scaling:
    """The statistics by which a network's inputs are standardised.

    An input that does not vary is only centred.

    Attributes:
        mean, variance: Each input's mean and variance, (inputs,).
        count: The number of observations from which they were computed.

    >>> Scaling([1.0, 5.0], [4.0, 0.0]).apply(np.array([[3.0, 5.5]]))
    array([[1. , 0.5]])
    """

    mean: Sequence[float]
    variance: Sequence[float]
    count: int = 1

    def __post_init__(self) -> None:
        mean, variance = (
            tuple(as_floats("A Scaling", x).ravel().tolist()) for x in (self.mean, self.variance)
        )
        is_finite = all(map(math.isfinite, mean + variance))
        if len(mean) != len(variance) or not is_finite or min(variance, default=0) < 0:
            raise InputError("A Scaling needs a finite mean and variance for each input.")
        count = checks.integer("count", self.count, at_least=1)
        vars(self).update(mean=mean, variance=variance, count=count)

    @property
    def gain(self) -> Floats:
        """The factor by which each centred input is multiplied, (inputs,)."""
        deviation = np.sqrt(self.variance)
        varies = deviation > _CONSTANT * np.maximum(np.abs(self.mean), _CONSTANT)
        return np.asarray(1 / np.where(varies, deviation, 1.0))

    def apply(self, X: Floats) -> Floats:
        """Return the inputs less their means and divided by their standard deviations.

        Args:
            X: The raw inputs, (rows, inputs).
        """
        return np.asarray((X - np.array(self.mean)) * self.gain)


def pooled(parts: Sequence[Scaling]) -> Scaling:
    """Combine several scalings into the statistics of all their observations."""
    counts = np.array([part.count for part in parts])
    means, shares = np.array([part.mean for part in parts]), counts / counts.sum()
    mean = shares @ means
    variance = shares @ (np.array([part.variance for part in parts]) + (means - mean) ** 2)
    return Scaling(mean, variance, int(counts.sum()))


def check_scaling(scaling: object, n_inputs: int) -> Scaling | None:
    if scaling is None or (isinstance(scaling, Scaling) and len(scaling.mean) == n_inputs):
        return scaling
    raise InputError(f"scaling must be None or a Scaling of {n_inputs} inputs, not {scaling!r}.")


def as_table(scaling: Scaling | None, n_inputs: int) -> Floats:
    """Return the means and the gains, (2, inputs), as the kernels and the exports read them."""
    if scaling is None:
        return np.array([np.zeros(n_inputs), np.ones(n_inputs)])
    return np.array([scaling.mean, scaling.gain])

"""The `cmaes` package's distributions, which are the state of a running CMA-ES.

The package sets the rates, and adapts a full covariance. It samples one vector at a time from a
generator of its own, so `cma.py` samples instead. That needs the step size and the covariance,
which the package keeps private. Only this file touches them, and the package's version is pinned.
"""

import math
from typing import Any

import cmaes
import numpy as np

from neuroevo import Floats, InputError

# The method's own quantities, which a checkpoint holds, and where the package keeps each. The axes
# and their lengths are the covariance's decomposition, known only between `ask` and `tell`.
FIELDS = {
    "population": "_popsize",
    "generation": "_g",
    "mean": "_mean",
    "step_size": "_sigma",
    "covariance": "_C",
    "step_size_path": "_p_sigma",
    "covariance_path": "_pc",
    "axes": "_B",
    "lengths": "_D",
}


class _Opened:
    """Gives one of the package's classes, which follows it as a base, the members that we need."""

    def __init__(self: Any, mean: Floats, sigma: float, size: int) -> None:
        super().__init__(mean, sigma, population_size=size, seed=0)  # type: ignore[call-arg]
        # Equation 58. The package's separable form omits this cap, and a large population then
        # makes variances negative.
        self._cmu = min(self._cmu, 1 - self._c1)

    @property
    def sigma(self) -> float:
        """The step size."""
        return self._sigma

    @sigma.setter
    def sigma(self, value: float) -> None:
        self._sigma = value

    def axes_and_lengths(self: Any) -> tuple[Floats | None, Floats]:
        """Return the covariance's eigenvectors (None if diagonal) and its eigenvalues' roots."""
        found = self._eigen_decomposition()
        return found if isinstance(found, tuple) else (None, found)


class Full(_Opened, cmaes.CMA):  # type: ignore[misc]
    """A normal distribution with a full covariance matrix."""

    def update(self, genes: Floats, losses: Floats) -> None:
        """Move the mean, the step size and the covariance towards the genes with low losses."""
        self.tell(list(zip(genes, losses.tolist(), strict=True)))


class Separable(_Opened, cmaes.SepCMA):  # type: ignore[misc]
    """A normal distribution with a diagonal covariance."""

    def update(self: Any, genes: Floats, losses: Floats) -> None:
        """Move the mean, the step size and the variances towards the genes with low losses.

        The package's own update loops over the rows, which is slow. The arithmetic here is in its
        order, so that its checkpoints go on to the same bits.
        """
        if len(genes) != self._popsize:
            raise InputError(f"tell() needs all {self._popsize} candidates, and a loss for each.")
        weights, lengths = self._weights[:, None], self._eigen_decomposition()
        steps = (genes[losses.argsort(kind="stable")[: len(weights)]] - self._mean) / self._sigma
        step, slow, fast = (steps * weights).sum(axis=0), self._cc, self._c_sigma
        self._mean += self._sigma * step
        self._g, self._D = self._g + 1, None
        gain = math.sqrt(fast * (2 - fast) * self._mu_eff)
        path = self._p_sigma = (1 - fast) * self._p_sigma + gain * (step / lengths)
        travelled = math.sqrt(path @ path)
        factor = np.exp(fast / self._d_sigma * (travelled / self._chi_n - 1))
        self._sigma = min(self._sigma * factor, 1e32)
        usual = (1.4 + 2 / (self._n_dim + 1)) * self._chi_n
        is_calm = travelled / math.sqrt(1 - (1 - fast) ** (2 * (self._g + 1))) < usual
        gain = is_calm * math.sqrt(slow * (2 - slow) * self._mu_eff)
        self._pc = (1 - slow) * self._pc + gain * step
        lost = self._c1 * ((not is_calm) * slow * (2 - slow))
        decay = 1 + lost - self._c1 - self._cmu * self._weights.sum()
        spread = (weights * steps**2).sum(axis=0)
        self._C = decay * self._C + self._c1 * self._pc**2 + self._cmu * spread

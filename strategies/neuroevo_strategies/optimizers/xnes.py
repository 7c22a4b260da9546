"""The exponential natural evolution strategy (Glasmachers and others)."""

from __future__ import annotations

import math

import numpy as np

from neuroevo import Floats, InputError
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.nes import NES

__all__ = ["XNES"]

_MAX_GENES, _MAX_UPDATE_VALUES = 1_500, 100_000_000


@stored("XNES", options="all")
class XNES(NES):
    """A natural evolution strategy with a full covariance, for blocks of up to some tens of genes.

    This is the exponential NES of Glasmachers, Schaul, Sun, Wierstra and Schmidhuber (2010),
    doi:10.1145/1830483.1830557. It refuses more than 1,500 genes. The history gains the column
    "sigma", the step size.

    Args:
        population, sigma, bounds: These are as for `SNES`. So are the slots `sample` and `shape`,
            the scoring of the mean, and the handling of ties and of a collapse.

    >>> search = XNES(sigma=1.0).start([3.0, -2.0], rng=0)
    >>> for _ in range(200):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 1e-3)
    True
    """

    # In a running copy, the paper's B and its inverse, (genes, genes).
    factor: Floats
    inverse: Floats

    slot_names = NES.slot_names

    def _reset(self, genes: int) -> None:
        if genes > _MAX_GENES or self.size * genes**2 > _MAX_UPDATE_VALUES:
            raise InputError(
                f"xNES would update a {genes:,} x {genes:,} matrix in every generation of "
                f"{self.size:,}; the limits are {_MAX_GENES:,} genes, and {_MAX_UPDATE_VALUES:,} "
                "for population x genes^2. Use 'cr-fm-nes', or Layered with smaller blocks."
            )
        self.factor, self.inverse = np.eye(genes), np.eye(genes)

    def _steps(self, draws: Floats) -> Floats:
        return draws @ self.factor.T

    def _adapt(self, steps: Floats, weights: Floats, losses: Floats) -> Floats:
        size, genes = steps.shape
        utilities, rate = weights - 1 / size, 0.6 * (3 + math.log(genes)) / genes**1.5
        # G_M is the sum of u (z z' - I), and the u sum to 0. It is zero outside the span of the
        # draws, so its eigenvectors come from a matrix no larger than the population.
        span, draws = np.linalg.qr(self.inverse @ steps.T)
        values, vectors = np.linalg.eigh(np.nan_to_num(draws * utilities @ draws.T))
        axes, stretch = span @ vectors, np.exp(rate / 2 * values)
        # G_sigma = tr(G_M) / d moves the step size, and B becomes B exp(rate / 2 (G_M - G_sigma)).
        growth = float(np.exp(rate / 2 * values.sum() / genes))
        self.step_size *= growth
        self.factor = (self.factor + self.factor @ axes * (stretch - 1) @ axes.T) / growth
        self.inverse = (self.inverse + axes * (1 / stretch - 1) @ (axes.T @ self.inverse)) * growth
        return np.asarray(utilities @ steps)

    def _extent(self) -> tuple[float, float]:
        return float(1 / np.linalg.norm(self.inverse)), float(np.linalg.norm(self.factor))

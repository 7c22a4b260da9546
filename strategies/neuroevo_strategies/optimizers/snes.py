"""The separable natural evolution strategy (Schaul, Glasmachers and Schmidhuber)."""

from __future__ import annotations

import math

import numpy as np

from neuroevo import Floats
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.nes import NES

__all__ = ["SNES"]


@stored("SNES", options="all")
class SNES(NES):
    """A natural evolution strategy with a deviation for each gene, for blocks of any size.

    This is the separable NES of Schaul, Glasmachers and Schmidhuber (2011),
    doi:10.1145/2001576.2001692. A run scores the mean beside the samples, for one more evaluation.
    The history gains the column "sigma", the geometric mean of the deviations.

    Equal losses, infinite ones included, get equal weights. If a whole generation ties, the mean
    stays and the step size grows, up to 20 times `sigma`. If the distribution collapses or
    explodes, the search begins again at its mean.

    Args:
        population: The number of samples in each generation. None gives 4 + 3 ln(genes).
        sigma: The first step size. None gives 2 / sqrt(genes), and at most 0.2.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A smooth map folds
            the samples into the box.

    Slots:
        sample(size, genes, rng): Draws numbers with mean 0 and variance 1, (size, genes).
        shape(losses): Gives each sample a weight. The best gets the highest, and the weights sum to
            1.

    >>> search = SNES(sigma=1.0).start([3.0, -2.0], rng=0)
    >>> for _ in range(200):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 1e-3)
    True
    """

    scales: Floats  # In a running copy, each gene's deviation divided by the step size.

    slot_names = NES.slot_names

    def _reset(self, genes: int) -> None:
        self.scales = np.ones(genes)

    def _steps(self, draws: Floats) -> Floats:
        return draws * self.scales

    def _adapt(self, steps: Floats, weights: Floats, losses: Floats) -> Floats:
        size, genes = steps.shape
        utilities, rate = weights - 1 / size, (3 + math.log(genes)) / (5 * math.sqrt(genes))
        # The natural gradient of the deviations is the sum of u (z^2 - 1), and the u sum to 0.
        growth = rate / 2 * (utilities @ steps**2) / self.scales**2
        self.step_size *= float(np.exp(common := growth.mean()))
        self.scales = self.scales * np.exp(growth - common)
        return np.asarray(utilities @ steps)

    def _extent(self) -> tuple[float, float]:
        return self.scales.min(), self.scales.max()

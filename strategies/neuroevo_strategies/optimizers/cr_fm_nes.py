"""The cost-reduced fast-moving natural evolution strategy (Nomura and Ono)."""

from __future__ import annotations

import functools
import math

import numpy as np

from neuroevo import Floats
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.nes import NES, log_ranks
from neuroevo_strategies.optimizers.openai_es import mirrored_normal
from neuroevo_strategies.optimizers.population import even_population

__all__ = ["CRFMNES"]


@functools.cache
def _h_inverse(genes: int) -> float:
    """Solve (1 + a^2) exp(a^2 / 2) / 0.24 = 10 + genes for a, by Newton's method on a^2."""
    square = 0.0
    for _ in range(20):
        error = math.log((1 + square) / 0.24 / (10 + genes)) + square / 2
        square -= error / (1 / (1 + square) + 0.5)
    return math.sqrt(square)


@functools.cache
def _effective_size(size: int) -> float:
    return float(1 / (log_ranks(np.arange(size, dtype=float)) ** 2).sum())


@stored("CRFMNES", options="all")
class CRFMNES(NES):
    """A natural evolution strategy that learns each gene's scale and one long direction.

    This is the CR-FM-NES of Nomura and Ono (2022), arXiv:2201.11422. The covariance is sigma^2 D (I
    + v v') D with a diagonal D, so time and memory are linear in the genes. A run scores the mean
    beside the samples, for one more evaluation. The history gains the column "sigma", the step
    size.

    It departs from the paper in these ways. Below five genes, where the paper's rate is negative,
    it does not learn from its evolution path. A gene's scale falls by at most a factor of ten in a
    generation, so it never crosses zero. Equal losses, infinite ones included, get equal weights.
    If a whole generation ties, the mean stays and the step size grows, up to 20 times `sigma`. If
    the distribution collapses or explodes, the search begins again at its mean.

    Args:
        population: The number of samples in each generation, which must be even. None gives about 4
            + 3 ln(genes).
        sigma: The first step size. None gives 2 / sqrt(genes), and at most 0.2.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A smooth map folds
            the samples into the box.

    Slots:
        sample(size, genes, rng): Draws standard normal vectors, followed by their negatives.
        shape(losses): Gives each sample a weight. The best gets the highest, and the weights sum to
            1.

    >>> search = CRFMNES(sigma=1.0).start([3.0, -2.0], rng=0)
    >>> for _ in range(200):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 1e-3)
    True
    """

    # In a running copy, the paper's D, v, p_sigma and p_c. Each is (genes,).
    scales: Floats
    direction: Floats
    step_size_path: Floats
    covariance_path: Floats

    slot_names = NES.slot_names

    def __init__(
        self,
        population: int | None = None,
        *,
        sigma: float | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        super().__init__(population, sigma=sigma, bounds=bounds)
        even_population(self.population or 2)
        self.register("sample", mirrored_normal)

    def _reset(self, genes: int) -> None:
        self.size += self.size % 2
        self.scales, self.direction = np.ones(genes), self.rng.normal(0, genes**-0.5, genes)
        self.step_size_path, self.covariance_path = np.zeros(genes), np.zeros(genes)

    def _steps(self, draws: Floats) -> Floats:
        v, y = self.direction, draws.astype(float)
        y += np.outer(y @ v / (1 + math.sqrt(1 + v @ v)), v)  # This is (I + v v')^(1/2) z.
        y *= self.scales
        return y

    def _adapt(self, steps: Floats, weights: Floats, losses: Floats) -> Floats:
        (size, d), v, y = steps.shape, self.direction, steps / self.scales
        feasible, mu = np.count_nonzero(losses < np.inf), _effective_size(size)
        c_s, c_c = (mu + 2) / (d + mu + 5), (4 + mu / d) / (d + 4 + 2 * mu / d)
        # The draws z need not be formed: their lengths and their weighted sum follow from y.
        along, gamma, w = y @ v, 1 + v @ v, weights - 1 / size
        squares = (np.einsum("ij,ij->i", y, y) - along**2 / gamma).clip(0)
        drift = w @ y - w @ along / (gamma + math.sqrt(gamma)) * v
        path = (1 - c_s) * self.step_size_path + math.sqrt(c_s * (2 - c_s) * mu) * drift
        speed = math.sqrt(path @ path / d) / (1 - 1 / (4 * d) + 1 / (21 * d**2))
        if speed >= 1:  # It is moving: favour the good samples that lie far out.
            alpha, far = _h_inverse(d) * math.sqrt(min(1, size / d) * feasible / size), squares**0.5
            w = weights * np.exp(alpha * (far - far[weights > 0].max()).clip(None, 0))
            w, rate = w / w.sum() - 1 / size, 1.0
        elif speed >= 0.1:  # It is stagnating.
            rate = math.tanh((0.024 * feasible + 0.7 * d + 20) / (d + 12))
        else:  # It is converging.
            rate = 2 * math.tanh((0.025 * feasible + 0.75 * d + 10) / (d + 4))
        move: Floats = w @ steps
        trail = (1 - c_c) * self.covariance_path + math.sqrt(c_c * (2 - c_c) * mu) * move
        self.step_size_path, self.covariance_path = path, trail
        self.step_size *= float(np.exp(rate / 2 * (w @ squares) / d))
        eta = math.tanh((min(0.02 * feasible, 3 * math.log(d)) + 5) / (0.23 * d + 25))
        # Below five genes, the paper's rate for the path would be negative.
        c_1 = 2 / ((d + 1.3) ** 2 + mu) * max(d - 5, 0) / 6 * feasible / size
        self._reshape(np.vstack([y, trail / self.scales]), np.append(eta * w, c_1))
        return move

    def _reshape(self, y: Floats, rates: Floats) -> None:
        """Move D and v along their natural gradients s and t (Akimoto, Auger and Hansen, 2014).

        Both are linear in a few sums over the rows of y, so those are taken first.
        """
        v, v2 = self.direction, self.direction @ self.direction
        unit, gamma, total = v / np.sqrt(v2), 1 + v2, rates.sum()
        along, unit2 = y @ unit, unit**2
        pull = rates * along @ y
        alpha = min(1, np.sqrt(v2**2 + (2 * gamma - gamma**0.5) / unit2.max()) / (2 + v2))
        b = 2 * alpha**2 - (1 - alpha**2) * v2**2 / gamma
        h = 2 - (b + 2 * alpha**2) * unit2
        t = pull - (rates @ along**2 + gamma * total) / 2 * unit
        s = rates @ np.square(y, out=y) - v2 / gamma * pull * unit - total
        s = (s - alpha / gamma * ((2 + v2) * t * unit - v2 * (unit @ t) * unit2)) / h
        s -= b * (unit2 @ s) / (1 + b * (unit2 @ (unit2 / h))) * unit2 / h
        t -= alpha * ((2 + v2) * s - s @ unit2) * unit
        v = self.direction = v + t / np.sqrt(v2)
        scales = self.scales * np.maximum(1 + s, 0.1)  # The paper's step could cross zero.
        self.scales = scales / np.exp(np.log(scales).mean() + np.log1p(v @ v) / (2 * len(v)))

    def _extent(self) -> tuple[float, float]:
        return self.scales.min(), self.scales.max() * np.sqrt(1 + self.direction @ self.direction)

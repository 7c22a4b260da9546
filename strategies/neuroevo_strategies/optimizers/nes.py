"""What the natural evolution strategies share (Wierstra and others, 2014, arXiv:1106.4487)."""

from __future__ import annotations

import math
from abc import abstractmethod

import numpy as np

from neuroevo import Floats, InputError, checks
from neuroevo_strategies.optimizers.bounds import Bounded, Bounds, Folding
from neuroevo_strategies.optimizers.cma import standard_normal
from neuroevo_strategies.optimizers.population import check_size

__all__ = ["log_ranks"]


def log_ranks(losses: Floats) -> Floats:
    """Turn losses into weights that favour the better half of the samples.

    Rank k of n gets max(0, ln(n/2 + 1) - ln k). Samples with equal losses share their weights
    evenly.

    Args:
        losses: Each sample's loss, (samples,).

    Returns:
        The weights, (samples,), scaled to sum to 1.
    """
    order = losses.argsort()
    by_rank = np.log((len(order) / 2 + 1) / np.arange(1, len(order) + 1)).clip(0)
    level = losses[order].searchsorted(losses)  # The first rank that has the same loss.
    shared = np.bincount(level[order], by_rank)[level] / np.bincount(level)[level]
    return np.asarray(shared / by_rank.sum())


class NES(Bounded):
    """A normal distribution that follows the natural gradient of its samples' ranks.

    A sample is `mean + step_size * A z`, where z is a standard draw and A has determinant 1.
    A subclass keeps A in a form of its own, and adapts it and the step size.

    Attributes:
        mean, step_size: The state of a running copy. With bounds, the mean lies in the space that
            `Folding` maps onto the box.
        size, first_sigma: A running copy's `population` and `sigma`, with the defaults filled in.
    """

    mean: Floats
    step_size: float
    size: int
    first_sigma: float
    # With bounds, between `ask` and `tell`: the samples, and the genes that they became.
    _asked: tuple[Floats, Floats] | None = None

    slot_names = ("sample", "shape")

    def __init__(
        self,
        population: int | None = None,
        *,
        sigma: float | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        if population is not None:
            population = checks.integer("population", population, at_least=4)
        self.population = population
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0, at_most=1e6)
        self.keep_within(bounds)
        self.register("sample", standard_normal)
        self.register("shape", log_ranks)

    @abstractmethod
    def _reset(self, genes: int) -> None:
        """Begin with an A that prefers no direction."""

    @abstractmethod
    def _steps(self, draws: Floats) -> Floats:
        """Return A z for each draw z, as a new float64 array (size, genes)."""

    @abstractmethod
    def _adapt(self, steps: Floats, weights: Floats, losses: Floats) -> Floats:
        """Adapt A and the step size to scored steps, and return the mean's step, (genes,)."""

    @abstractmethod
    def _extent(self) -> tuple[float, float]:
        """Return limits on the shortest and the longest axis of A."""

    def setup(self, x0: Floats) -> None:
        self.size = self.population or 4 + math.floor(3 * math.log(len(x0)))
        check_size(self.size, len(x0))
        # With many genes the step size adapts slowly, so it must begin near the right value.
        self.step_size = self.first_sigma = self.sigma or min(0.2, 2 / math.sqrt(len(x0)))
        self.mean = self._points(x0).astype(float).clip(-1e30, 1e30)
        self._reset(len(x0))

    def resume(self, x0: Floats, keep: float) -> None:
        """Unless `keep` is 0, keep the shape, and that share of the change in step size."""
        if not keep:
            self.setup(x0)
            return
        self.mean = self._points(x0, self.mean).astype(float)
        self.step_size = self.step_size**keep * self.first_sigma ** (1 - keep)

    def ask(self) -> Floats:
        self.check_started()
        samples = self._steps(self.sample(self.size, len(self.mean), rng=self.rng))
        samples *= self.step_size
        samples += self.mean
        if self._box is None:
            return samples
        self._asked = samples, self._genes(samples)
        return self._asked[1].copy()

    def tell(self, genes: Floats, losses: Floats) -> None:
        if np.shape(genes) != (self.size, len(self.mean)) or np.shape(losses) != (self.size,):
            raise InputError(f"tell() needs all {self.size} candidates, and a loss for each.")
        asked, self._asked, losses = self._asked, None, np.asarray(losses)
        if losses.min() == losses.max():  # There is no direction to follow, so look further.
            self.step_size = max(self.step_size, min(1.5 * self.step_size, 20 * self.first_sigma))
            return
        # The caller may have changed or reordered the candidates.
        is_asked = asked and np.array_equal(genes, asked[1])
        steps = (asked[0] if asked and is_asked else self._points(genes, self.mean)) - self.mean
        steps *= 1 / (before := self.step_size)
        with np.errstate(all="ignore"):
            mean = self.mean + before * self._adapt(steps, self.shape(losses), losses)
            shortest, longest = (self.step_size * x for x in self._extent())
        if (reach := np.abs(mean).max()) < 1e30:
            self.mean = mean
        floor = max(1e-14 * reach, 1e-24, 1e-7 * longest)
        if (
            not floor < shortest <= longest < 1e6 * self.first_sigma
        ):  # It has collapsed or exploded.
            self.setup(self.recommend())

    def recommend(self) -> Floats:
        return self._genes(self.mean.copy())

    def remembered(self) -> Floats:
        return np.empty((0, len(self.mean)))

    def history_row(self) -> dict[str, float]:
        return {"sigma": self.step_size}

    def _genes(self, points: Floats) -> Floats:
        return Folding(self._box, self.first_sigma).genes(points) if self._box else points

    def _points(self, genes: Floats, near: Floats | None = None) -> Floats:
        return Folding(self._box, self.first_sigma).points(genes, near) if self._box else genes

"""Augmented random search: steps along the best of some random directions."""

from __future__ import annotations

import numpy as np

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.openai_es import mirrored_normal
from neuroevo_strategies.optimizers.population import Sampler, check_size, even_population, widened
from neuroevo_strategies.optimizers.pso import select_best

__all__ = ["ARS", "scaled_differences"]


def scaled_differences(plus: Floats, minus: Floats, directions: Floats) -> Floats:
    """Line 7: the directions, each weighted by its difference in loss, over b sigma_R.

    The losses are (kept,), and the directions (kept, genes).
    """
    spread = np.concatenate([plus, minus]).std()
    return np.asarray((plus - minus) @ directions / (len(directions) * (spread or 1.0)))


@stored(
    "ARS",
    options=(
        "population",
        "elite",
        "sigma",
        "learning_rate",
        "final_sigma",
        "final_rate",
        "zero_start",
    ),
)
class ARS(Sampler):
    """Random search along mirrored directions. It suits linear policies for continuous control.

    Mania, Guy and Recht (2018), arXiv:1803.07055, Algorithm 2. With a problem's `normalize=True`,
    it is their V2-t. It recommends its centre, and widens its samples while their losses are
    equal.

    Args:
        population: Samples in each generation: twice the directions, their N.
        elite: The directions that make the step, their b; by default half of them.
        sigma: The samples' standard deviation, their nu.
        learning_rate: The step size, their alpha.
        final_sigma, final_rate: What those two shrink to, geometrically, as the budget is spent; by
            default a fifth. In the paper they stay as they are.
        zero_start: Whether a network without hidden units or weights starts from zeros.

    Slots:
        sample(size, genes, rng): Directions, and then their negatives.
        select(losses, k, rng): The directions to keep, by the lower loss of each.
        direction(plus, minus, directions): What to subtract, before the learning rate.

    >>> search = ARS().start([1.0, -1.0], rng=0)
    >>> for _ in range(30):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 0.2)
    True
    """

    # The state of a running copy.
    widening: float

    slot_names = ("sample", "select", "direction")

    def __init__(
        self,
        population: int = 16,
        *,
        elite: int | None = None,
        sigma: float = 0.2,
        learning_rate: float = 0.1,
        final_sigma: float | None = None,
        final_rate: float | None = None,
        zero_start: bool = True,
    ) -> None:
        self.population = even_population(population)
        if elite is not None:
            elite = checks.integer("elite", elite, at_least=1, at_most=population // 2)
        self.elite = elite
        self.sigma = checks.number("sigma", sigma, above=0)
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.final_sigma = _optional("final_sigma", final_sigma)
        self.final_rate = _optional("final_rate", final_rate)
        self.zero_start = checks.flag("zero_start", zero_start)
        self.register("sample", mirrored_normal)
        self.register("select", select_best)
        self.register("direction", scaled_differences)

    def starts_from_zeros(self) -> bool:
        return self.zero_start

    def setup(self, x0: Floats) -> None:
        check_size(self.population, len(x0))
        self.mean, self.widening = x0, 1.0

    def _now(self, first: float, final: float | None) -> float:
        return float(first * (final / first if final else 0.2) ** self.budget_share)

    @property
    def _noise(self) -> float:
        return self.widening * self._now(self.sigma, self.final_sigma)

    def ask(self) -> Floats:
        self.check_started()
        draws = self.sample(self.population, len(self.mean), rng=self.rng)
        genes: Floats = self.mean + self._noise * draws
        return genes

    def tell(self, genes: Floats, losses: Floats) -> None:
        half = len(genes) // 2
        plus, minus = _bounded(losses).reshape(2, half)
        directions = (genes[:half] - genes[half:]) / (2 * self._noise)
        kept = self.apply_select(directions, np.minimum(plus, minus), self.elite or -(-half // 2))
        step = self.direction(plus[kept], minus[kept], directions[kept])
        rate = self._now(self.learning_rate, self.final_rate)
        self.mean = (self.mean - rate * step).astype(self.mean.dtype)
        self.widening = widened(self.widening, losses)


def _optional(name: str, value: float | None) -> float | None:
    return None if value is None else checks.number(name, value, above=0)


def _bounded(losses: Floats) -> Floats:
    """Within 1, which the step ignores; an infinite loss lies just beyond all the others."""
    largest = np.abs(losses[np.isfinite(losses)]).max(initial=0.0) or 1.0
    scaled = losses / largest
    finite = scaled[np.isfinite(scaled)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = (high - low) or 1.0
    return np.asarray(np.clip(scaled, low - margin, high + margin))

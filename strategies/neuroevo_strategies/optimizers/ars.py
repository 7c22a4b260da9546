"""Augmented random search: steps along the best of some random directions."""

from __future__ import annotations

import numpy as np

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.openai_es import mirrored_normal
from neuroevo_strategies.optimizers.population import Sampler, even_population, widened
from neuroevo_strategies.optimizers.pso import select_best

__all__ = ["ARS", "scaled_differences"]


def scaled_differences(plus: Floats, minus: Floats, directions: Floats) -> Floats:
    """Average the directions, each weighted by its difference in loss (Algorithm 2, line 7).

    Args:
        plus, minus: The losses along and against each direction, (kept,).
        directions: The directions that were selected, (kept, genes).

    Returns:
        The average, (genes,), divided by the losses' standard deviation (the paper's sigma_R).
    """
    spread = np.concatenate([plus, minus]).std()
    return np.asarray((plus - minus) @ directions / (len(directions) * (spread or 1.0)))


@stored("ARS", options="all")
class ARS(Sampler):
    """Augmented random search, which suits linear policies for continuous control.

    Each generation tries random directions from a centre, both forwards and backwards, and then
    steps along the best of them. This is Algorithm 2 of Mania, Guy and Recht (2018),
    arXiv:1803.07055. With a problem's `normalize=True`, it is their variant V2-t.

    A run scores the centre beside the samples, for one more evaluation. While all samples have the
    same loss, the search widens them. The defaults differ from the paper's. They were chosen on the
    five classic control tasks, the double pole, Iris and Friedman's function.

    Args:
        population: The number of samples in each generation. There are two for each direction, so
            this is twice the paper's N.
        elite: The number of directions that make the step, the paper's b. None takes the better
            half.
        sigma: The samples' first standard deviation, the paper's nu.
        learning_rate: The first step size, the paper's alpha.
        final_sigma, final_rate: The values to which sigma and the learning rate shrink,
            geometrically, as the budget is spent. None gives a fifth of the first value. The paper
            keeps both fixed.
        zero_start: Whether to start from zeros if the network has no hidden units and was given no
            weights. From random weights, ARS often stalls on Swimmer.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. The samples and
            the centre are clipped.

    Slots:
        sample(size, genes, rng): Draws directions, followed by their negatives.
        select(losses, k, rng): Chooses the directions to keep, given the lower loss of each.
        direction(plus, minus, directions): Returns the step to subtract, before the learning rate
            scales it.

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
        bounds: Bounds | None = None,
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
        self.keep_within(bounds)
        self.register("sample", mirrored_normal)
        self.register("select", select_best)
        self.register("direction", scaled_differences)

    def starts_from_zeros(self) -> bool:
        return self.zero_start

    def setup(self, x0: Floats) -> None:
        super().setup(x0)
        self.widening = 1.0

    def _now(self, first: float, final: float | None) -> float:
        """Return the present value of a schedule that shrinks as the budget is spent."""
        return float(first * (final / first if final else 0.2) ** self.budget_share)

    def _deviation(self) -> float:
        return self.widening * self._now(self.sigma, self.final_sigma)

    def tell(self, genes: Floats, losses: Floats) -> None:
        half = len(genes) // 2
        plus, minus = _made_finite(losses).reshape(2, half)
        directions = (genes[:half] - genes[half:]) / (2 * self._deviation())
        kept = self.apply_select(directions, np.minimum(plus, minus), self.elite or -(-half // 2))
        step = self.direction(plus[kept], minus[kept], directions[kept])
        rate = self._now(self.learning_rate, self.final_rate)
        self.mean = self.within_bounds((self.mean - rate * step).astype(self.mean.dtype))
        self.widening = widened(self.widening, losses)


def _optional(name: str, value: float | None) -> float | None:
    return None if value is None else checks.number(name, value, above=0)


def _made_finite(losses: Floats) -> Floats:
    """Scale the losses to a size of 1, and put infinite ones just beyond all the others.

    The step does not depend on the scale, and large losses would overflow when squared.
    """
    largest = np.abs(losses[np.isfinite(losses)]).max(initial=0.0) or 1.0
    scaled = losses / largest
    finite = scaled[np.isfinite(scaled)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = (high - low) or 1.0
    return np.asarray(np.clip(scaled, low - margin, high + margin))

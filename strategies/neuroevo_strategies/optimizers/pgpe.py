"""Policy gradients with parameter-based exploration, with the ClipUp step."""

from __future__ import annotations

import math

import numpy as np

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.openai_es import centred_ranks, mirrored_normal
from neuroevo_strategies.optimizers.population import Sampler, even_population, widened

__all__ = ["PGPE", "clip_up"]

# The most that a deviation may change in a generation, as a share of it.
_MAX_CHANGE = 0.2
# The paper's rule is for large networks. It would drown a small one's weights in noise.
_MAX_FIRST_SIGMA = 0.2


def clip_up(gradient: Floats, velocity: Floats, *, max_speed: float, momentum: float) -> Floats:
    """Return the next velocity by ClipUp, which uses only the gradient's direction.

    A step of half `max_speed` along the gradient is added to what is kept of the last velocity.

    Args:
        gradient: The estimate of the loss's gradient, (genes,).
        velocity: The last velocity, (genes,).
        max_speed: The greatest length that the new velocity may have.
        momentum: The share of the last velocity that is kept.
    """
    velocity = momentum * velocity + max_speed / 2 * gradient / (_length(gradient) or 1.0)
    return np.asarray(velocity * (max_speed / max(max_speed, _length(velocity))))


def _length(vector: Floats) -> float:
    return float(np.linalg.norm(vector))


@stored("PGPE", options="all")
class PGPE(Sampler):
    """Follow the gradient of a Gaussian's centre, and of its deviation in each gene.

    This is the policy gradient with parameter-based exploration of Sehnke and others (2010),
    doi:10.1016/j.neunet.2009.12.004, with symmetric sampling. The centre moves by the ClipUp of
    Toklu, Liskowski and Srivastava (2020), arXiv:2008.02387.

    A run scores the centre beside the samples, for one more evaluation. While all samples have the
    same loss, the search widens them. The history gains the column "sigma", the mean deviation. The
    defaults differ from the papers', and were chosen on the same tasks as those of `ARS`.

    Args:
        population: The number of samples in each generation, which must be even.
        max_speed: The longest move of the centre in one generation.
        sigma: Each gene's first deviation. None gives 15 x `max_speed` / sqrt(genes), and at most
            0.2.
        sigma_rate: The learning rate of the deviations. The paper's is 0.1.
        momentum: The share of the last move that is kept. The paper's is 0.9.
        zero_start: Whether to start from zeros if the network has no hidden units and was given no
            weights.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. The samples and
            the centre are clipped.

    Slots:
        sample(size, genes, rng): Draws standard normal vectors, followed by their negatives.
        shape(losses): Returns the numbers that replace the losses in both gradients, such as ranks.
        velocity(gradient, velocity): Returns the next move, which is subtracted from the centre.

    >>> search = PGPE().start([1.0, -1.0], rng=0)
    >>> for _ in range(100):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 0.3)
    True
    """

    # The state of a running copy; each array is (genes,).
    deviations: Floats
    last_move: Floats
    widening: float

    slot_names = ("sample", "shape", "velocity")

    def __init__(
        self,
        population: int = 24,
        *,
        max_speed: float = 0.3,
        sigma: float | None = None,
        sigma_rate: float = 0.3,
        momentum: float = 0.7,
        zero_start: bool = True,
        bounds: Bounds | None = None,
    ) -> None:
        self.population = even_population(population)
        self.max_speed = checks.number("max_speed", max_speed, above=0)
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0)
        self.sigma_rate = checks.number("sigma_rate", sigma_rate, at_least=0)
        self.momentum = checks.share("momentum", momentum)
        self.zero_start = checks.flag("zero_start", zero_start)
        self.keep_within(bounds)
        self.register("sample", mirrored_normal)
        self.register("shape", centred_ranks)
        self.register("velocity", clip_up, max_speed=self.max_speed, momentum=self.momentum)

    def starts_from_zeros(self) -> bool:
        return self.zero_start

    def setup(self, x0: Floats) -> None:
        super().setup(x0)
        self.last_move, self.widening = np.zeros_like(x0), 1.0
        sigma = self.sigma or min(_MAX_FIRST_SIGMA, 15 * self.max_speed / math.sqrt(len(x0)))
        self.deviations = np.full_like(x0, sigma)

    def resume(self, x0: Floats, keep: float) -> None:
        """Unless `keep` is 0, keep the deviations, and that share of the momentum."""
        if not keep:
            self.setup(x0)
        self.mean, self.last_move = self.within_bounds(x0), keep * self.last_move

    def _deviation(self) -> Floats:
        return self.widening * self.deviations

    def tell(self, genes: Floats, losses: Floats) -> None:
        half, sigma = len(genes) // 2, self.deviations
        plus, minus = self.shape(losses).astype(genes.dtype).reshape(2, half)
        offsets, both = (genes[:half] - genes[half:]) / (2 * self.widening), (plus + minus) / 2
        # A pair's difference in loss moves the centre. Its mean loss moves the deviations.
        self.last_move = self.velocity((plus - minus) @ offsets / (2 * half), self.last_move)
        self.mean = self.within_bounds(self.mean - self.last_move)
        slope = (both - both.mean()) @ ((offsets**2 - sigma**2) / sigma) / half
        change = np.clip(self.sigma_rate * slope, -_MAX_CHANGE * sigma, _MAX_CHANGE * sigma)
        self.deviations = np.clip(sigma - change, 1e-12, 1e12)
        self.widening = widened(self.widening, losses)

    def history_row(self) -> dict[str, float]:
        return {"sigma": float(self.deviations.mean())}

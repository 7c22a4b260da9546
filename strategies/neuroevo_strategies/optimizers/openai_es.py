"""The evolution strategy of Salimans and others: a gradient estimated from mirrored samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import fill_normal
from neuroevo_strategies.optimizers.population import Sampler, even_population

__all__ = ["Moments", "OpenAIES", "adam", "centred_ranks", "mirrored_normal"]


@stored("Moments")
@dataclass
class Moments:
    """The running means that Adam keeps from step to step.

    Attributes:
        first: The running mean of the gradient, (genes,).
        second: The running mean of the gradient's square, (genes,).
        steps: The number of steps taken so far.
    """

    first: Floats
    second: Floats
    steps: int = 0


def mirrored_normal(size: int, genes: int, *, rng: Generator) -> Floats:
    """Draw standard normal vectors, whose second half is the negative of the first.

    Args:
        size: The number of vectors, which must be even.
        genes: The length of each vector.
        rng: The generator that supplies the random numbers.

    Returns:
        A float32 array, (size, genes).
    """
    draws = np.empty((2, size // 2, genes), np.float32)
    fill_normal(rng, draws[0])
    np.negative(draws[0], out=draws[1])
    return draws.reshape(-1, genes)


def centred_ranks(losses: Floats) -> Floats:
    """Return each sample's rank, from -0.5 for the best to 0.5 for the worst.

    Args:
        losses: Each sample's loss, (samples,). Equal losses share their mean rank.
    """
    ordered = np.sort(losses)
    doubled = ordered.searchsorted(losses) + ordered.searchsorted(losses, side="right") - 1
    return doubled / (2 * len(losses) - 2) - 0.5


def adam(gradient: Floats, moments: Moments, *, beta1: float, beta2: float) -> Floats:
    """Update the moments, and return Adam's direction (Kingma and Ba, 2015).

    Args:
        gradient: The estimate of the loss's gradient, (genes,).
        moments: The running means, which are changed in place.
        beta1, beta2: The shares of the first and of the second moment that outlast a step.

    Returns:
        The step to subtract, (genes,). Each of its values has a size of about 1 or less.
    """
    moments.steps += 1
    moments.first += (1 - beta1) * (gradient - moments.first)
    moments.second += (1 - beta2) * (gradient**2 - moments.second)
    first, second = moments.first / (1 - beta1**moments.steps), moments.second
    direction: Floats = first / (np.sqrt(second / (1 - beta2**moments.steps)) + 1e-8)
    return direction


@stored("OpenAIES", options="all")
class OpenAIES(Sampler):
    """OpenAI's evolution strategy, which suits large, noisy problems.

    Each generation estimates the gradient from the ranks of mirrored random samples, and Adam moves
    the mean against it. This is Algorithm 1 of Salimans and others (2017), arXiv:1703.03864. A run
    scores the mean beside the samples, for one more evaluation.

    Args:
        population: The number of samples in each generation, which must be even.
        sigma: The samples' standard deviation.
        learning_rate: The step size, which is about the largest move of a gene in one generation.
        decay: The weight decay. Each generation shrinks the genes by the share decay x learning
            rate.
        annealing: The factor by which each generation multiplies sigma and the learning rate.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. The samples and
            the mean are clipped.

    Slots:
        sample(size, genes, rng): Draws numbers with mean 0 and variance 1, (size, genes).
        shape(losses): Returns the numbers that replace the losses in the estimate, such as ranks.
        direction(gradient, moments): Returns the step to subtract, before the learning rate scales
            it.

    >>> OpenAIES(population=6).start(np.zeros(8), rng=0).ask().sum(axis=0).round(6).any()
    np.False_
    """

    # The state of a running copy. `scale` is the product of the annealing so far.
    moments: Moments
    scale: float

    slot_names = ("sample", "shape", "direction")

    def __init__(
        self,
        population: int = 32,
        *,
        sigma: float = 0.02,
        learning_rate: float = 0.02,
        decay: float = 0.0,
        annealing: float = 1.0,
        bounds: Bounds | None = None,
    ) -> None:
        self.population = even_population(population)
        self.sigma = checks.number("sigma", sigma, above=0)
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.decay = checks.number("decay", decay, at_least=0, at_most=1 / self.learning_rate)
        self.annealing = checks.number("annealing", annealing, above=0, at_most=1)
        self.keep_within(bounds)
        self.register("sample", mirrored_normal)
        self.register("shape", centred_ranks)
        self.register("direction", adam, beta1=0.9, beta2=0.999)

    def setup(self, x0: Floats) -> None:
        super().setup(x0)
        self.moments, self.scale = Moments(np.zeros_like(x0), np.zeros_like(x0)), 1.0

    def resume(self, x0: Floats, keep: float) -> None:
        """Unless `keep` is 0, keep the annealing, Adam's scales and that share of its momentum."""
        if not keep:
            self.setup(x0)
        self.mean = self.within_bounds(x0)
        self.moments.first *= keep

    def _deviation(self) -> float:
        return self.scale * self.sigma

    def tell(self, genes: Floats, losses: Floats) -> None:
        utilities = self.shape(losses).astype(genes.dtype)
        # The gradient estimate: the sum of utility x draw, over population x sigma.
        gradient = utilities @ (genes - self.mean) / (len(genes) * self.scale * self.sigma)
        step = self.direction(gradient, self.moments) + self.decay * self.mean
        self.mean = self.within_bounds(self.mean - self.scale * self.learning_rate * step)
        self.scale = max(self.scale * self.annealing, 1e-6)

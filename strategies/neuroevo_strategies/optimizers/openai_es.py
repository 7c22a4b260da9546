"""The evolution strategy of Salimans and others: a gradient estimated from mirrored samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.draws import fill_normal
from neuroevo_strategies.optimizers.population import Sampler, check_size, even_population

__all__ = ["Moments", "OpenAIES", "adam", "centred_ranks", "mirrored_normal"]


@stored("Moments")
@dataclass
class Moments:
    """Running means of the gradient and of its square, (genes,), over `steps` generations."""

    first: Floats
    second: Floats
    steps: int = 0


def mirrored_normal(size: int, genes: int, *, rng: Generator) -> Floats:
    """Standard normal draws, then their negatives; (size, genes)."""
    draws = np.empty((2, size // 2, genes), np.float32)
    fill_normal(rng, draws[0])
    np.negative(draws[0], out=draws[1])
    return draws.reshape(-1, genes)


def centred_ranks(losses: Floats) -> Floats:
    """Ranks from -0.5 for the best to 0.5. Equal losses share theirs, and so pull nowhere."""
    ordered = np.sort(losses)
    doubled = ordered.searchsorted(losses) + ordered.searchsorted(losses, side="right") - 1
    return doubled / (2 * len(losses) - 2) - 0.5


def adam(gradient: Floats, moments: Moments, *, beta1: float, beta2: float) -> Floats:
    """Adam's direction (Kingma and Ba, 2015), about 1 in each gene. It updates the moments."""
    moments.steps += 1
    moments.first += (1 - beta1) * (gradient - moments.first)
    moments.second += (1 - beta2) * (gradient**2 - moments.second)
    first, second = moments.first / (1 - beta1**moments.steps), moments.second
    direction: Floats = first / (np.sqrt(second / (1 - beta2**moments.steps)) + 1e-8)
    return direction


@stored("OpenAIES", options=("population", "sigma", "learning_rate", "decay", "annealing"))
class OpenAIES(Sampler):
    """Descend a gradient that is estimated from random changes. It suits large, noisy problems.

    Salimans and others (2017), arXiv:1703.03864, Algorithm 1. It recommends its mean.

    Args:
        population: Samples in each generation; an even number.
        sigma: Their standard deviation.
        learning_rate: About the largest move of a gene in one generation.
        decay: Each generation shrinks the genes by this share of the learning rate.
        annealing: Each generation multiplies sigma and the learning rate by this.

    Slots:
        sample(size, genes, rng): Draws with mean 0 and variance 1.
        shape(losses): What stands for the losses in the estimate.
        direction(gradient, moments): What to subtract, before the learning rate.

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
    ) -> None:
        self.population = even_population(population)
        self.sigma = checks.number("sigma", sigma, above=0)
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.decay = checks.number("decay", decay, at_least=0, at_most=1 / self.learning_rate)
        self.annealing = checks.number("annealing", annealing, above=0, at_most=1)
        self.register("sample", mirrored_normal)
        self.register("shape", centred_ranks)
        self.register("direction", adam, beta1=0.9, beta2=0.999)

    def setup(self, x0: Floats) -> None:
        check_size(self.population, len(x0))
        self.mean, self.moments = x0, Moments(np.zeros_like(x0), np.zeros_like(x0))
        self.scale = 1.0

    def resume(self, x0: Floats, keep: float) -> None:
        """Unless `keep` is 0, keep the annealing, Adam's scales and that share of its momentum."""
        if not keep:
            self.setup(x0)
        self.mean = x0
        self.moments.first *= keep

    def ask(self) -> Floats:
        self.check_started()
        draws = self.sample(self.population, len(self.mean), rng=self.rng)
        genes: Floats = self.mean + self.scale * self.sigma * draws
        return genes

    def tell(self, genes: Floats, losses: Floats) -> None:
        utilities = self.shape(losses).astype(genes.dtype)
        # The gradient estimate: the sum of utility x draw, over population x sigma.
        gradient = utilities @ (genes - self.mean) / (len(genes) * self.scale * self.sigma)
        step = self.direction(gradient, self.moments) + self.decay * self.mean
        self.mean = self.mean - self.scale * self.learning_rate * step
        self.scale = max(self.scale * self.annealing, 1e-6)

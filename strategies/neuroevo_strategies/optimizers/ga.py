"""A real-valued, generational genetic algorithm with elitism."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import LEVELS, levels, normal, uniform
from neuroevo_strategies.optimizers.population import Breeder, uniform_population

__all__ = ["GA", "blend_crossover", "gaussian_mutation", "tournament"]


def tournament(losses: Floats, k: int, *, rng: Generator, size: int) -> Indices:
    """Choose parents by tournaments, each of which the entrant with the lowest loss wins.

    Args:
        losses: Each member's loss, (members,).
        k: The number of tournaments, and so of parents.
        rng: The generator that supplies the random numbers.
        size: The number of entrants in a tournament. They are drawn with replacement.

    Returns:
        The winners' indices, (k,).
    """
    entrants = rng.integers(len(losses), size=(k, size))
    winners: Indices = entrants[np.arange(k), losses[entrants].argmin(axis=1)]
    return winners


def blend_crossover(
    first: Floats, second: Floats, *, rng: Generator, alpha: float
) -> tuple[Floats, Floats]:
    """Cross pairs of parents by BLX-alpha, which draws each gene on the line through both parents.

    Args:
        first, second: The two parents of each pair, (pairs, genes).
        rng: The generator that supplies the random numbers.
        alpha: How far a child's gene may lie beyond its parents' genes, as a share of their gap.

    Returns:
        Two arrays of children, each (pairs, genes).
    """
    shift = uniform(rng, first.shape, -alpha, 1 + alpha) * (second - first)
    return first + shift, second - shift


def gaussian_mutation(genes: Floats, *, rng: Generator, sigma: float, rate: float) -> Floats:
    """Return a copy of the children in which some genes have normal noise added.

    Args:
        genes: The children to mutate, (children, genes).
        rng: The generator that supplies the random numbers.
        sigma: The standard deviation of the noise.
        rate: The probability that a gene mutates. It is raised to 1 / genes if that is more.
    """
    chosen = levels(rng, genes.shape) < math.ceil(LEVELS * max(rate, 1 / genes.shape[1]))
    mutants: Floats = genes + sigma * normal(rng, genes.shape) * chosen
    return mutants


@stored("GA", options="all")
class GA(Breeder):
    """A genetic algorithm: tournaments, blend crossover, Gaussian mutation and elitism.

    The genes are real numbers, and each generation's children replace their parents. The crossover
    is Eshelman and Schaffer's (1993).

    Args:
        population: The number of children that each generation scores.
        elites: The number of best members that survive, in place of the worst children. On an exact
            problem they are not scored again.
        tournament_size: The number of entrants in each tournament.
        crossover_rate: The chance that a pair of parents is crossed.
        mutation_rate: The chance that a gene mutates.
        sigma: The standard deviation of a mutation.
        spread: The greatest distance, in each gene, between a first member and the start vector.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A child that
            leaves them is clipped.

    Slots:
        populate(x0, size, rng): Draws the first members around the start vector.
        select, mate, mutate: These choose parents, cross pairs of parents and mutate children, as
            in DEAP.

    >>> from deap import tools
    >>> ga = GA(population=50)
    >>> ga.register("mate", tools.cxTwoPoint)
    >>> ga.start(np.zeros(8), rng=0).ask().shape
    (50, 8)
    """

    slot_names = ("populate", "select", "mate", "mutate")

    def __init__(
        self,
        population: int = 20,
        *,
        elites: int = 1,
        tournament_size: int = 3,
        crossover_rate: float = 0.9,
        mutation_rate: float = 0.3,
        sigma: float = 0.1,
        spread: float = 0.25,
        bounds: Bounds | None = None,
    ) -> None:
        self.population = checks.integer("population", population, at_least=2)
        self.elites = checks.integer("elites", elites, at_least=0, at_most=self.population - 1)
        self.tournament_size = checks.integer("tournament_size", tournament_size, at_least=1)
        self.crossover_rate = checks.share("crossover_rate", crossover_rate)
        self.mutation_rate = checks.number("mutation_rate", mutation_rate, above=0, at_most=1)
        self.sigma = checks.number("sigma", sigma, at_least=0)
        self.spread = checks.number("spread", spread, above=0)
        self.keep_within(bounds)
        self.register("populate", uniform_population, spread=self.spread)
        self.register("select", tournament, size=self.tournament_size)
        self.register("mate", blend_crossover, alpha=0.5)
        self.register("mutate", gaussian_mutation, sigma=self.sigma, rate=self.mutation_rate)

    def ask(self) -> Floats:
        self.check_started()
        if not self._scored:
            return self.members
        parents = self.apply_select(self.members, self.losses, self.population)
        # Shuffled, since a selection such as selBest returns its choice in order.
        children = self.members[self.rng.permutation(parents)]
        pairs = 2 * np.flatnonzero(self.rng.random(self.population // 2) < self.crossover_rate)
        if len(pairs):
            children[pairs], children[pairs + 1] = self.apply_mate(
                children[pairs], children[pairs + 1]
            )
        return self.within_bounds(self.apply_mutate(children))

    def _elites(self) -> Indices:
        return self.losses.argsort(kind="stable")[: self.elites * self._scored]

    def remembered(self) -> Floats:
        return self.members[self._elites()]

    def rescored(self, losses: Floats) -> None:
        self.members, self.losses = self.remembered(), losses.copy()

    def tell(self, genes: Floats, losses: Floats) -> None:
        members, losses = genes.astype(self.members.dtype), np.fmin(losses, np.inf)
        if self._scored:
            elites = self._elites()
            worst = losses.argsort(kind="stable")[::-1][: self.elites]
            members[worst], losses[worst] = self.members[elites], self.losses[elites]
        self.members, self.losses, self._scored = members, losses, True

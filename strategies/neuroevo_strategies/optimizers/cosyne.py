"""Cooperative synapse neuroevolution (Gomez, Schmidhuber and Miikkulainen)."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, InputError, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import uniform
from neuroevo_strategies.optimizers.population import Breeder, uniform_population

__all__ = ["CoSyNE", "cauchy_mutation", "one_point_crossover", "permute_synapses", "top_quarter"]


def top_quarter(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """Draw parents, with replacement, from the quarter of the members with the lowest losses.

    Args:
        losses: Each member's loss, (members,).
        k: The number of parents to draw.
        rng: The generator that supplies the random numbers.

    Returns:
        The parents' indices, (k,).
    """
    return losses.argsort(kind="stable")[rng.integers(len(losses) // 4, size=k)]


def one_point_crossover(first: Floats, second: Floats, *, rng: Generator) -> tuple[Floats, Floats]:
    """Cut each pair of parents at one random place, and exchange their tails.

    Args:
        first, second: The two parents of each pair, (pairs, genes).
        rng: The generator that supplies the random numbers.

    Returns:
        Two arrays of children, each (pairs, genes).
    """
    pairs, genes = first.shape
    is_head = np.arange(genes) < rng.integers(1, max(2, genes), size=(pairs, 1))
    return np.where(is_head, first, second), np.where(is_head, second, first)


def cauchy_mutation(genes: Floats, *, rng: Generator, scale: float, rate: float) -> Floats:
    """Return a copy of the children in which some genes have Cauchy noise added.

    Args:
        genes: The children to mutate, (children, genes).
        rng: The generator that supplies the random numbers.
        scale: The scale of the Cauchy distribution, which is the median size of a change.
        rate: The probability that a gene mutates. It is raised to 1 / genes if that is more.
    """
    chosen = uniform(rng, genes.shape) < max(rate, 1 / genes.shape[1])
    return np.asarray(genes + scale * np.tan(uniform(rng, genes.shape, -1.57, 1.57)) * chosen)


def permute_synapses(members: Floats, losses: Floats, *, rng: Generator) -> Floats:
    """Mark some values of each gene, and shuffle the marked ones among the members.

    With n genes, the chance of a mark is 1 - fitness^(1/n). The fitness is the member's rank, from
    0 for the worst to 1 for the best. The best member therefore stays whole.

    Args:
        members: The population, (members, genes).
        losses: Each member's loss, (members,).
        rng: The generator that supplies the random numbers.

    Returns:
        A shuffled copy of the population, (members, genes).
    """
    size, genes = members.shape
    fitness = 1 - losses.argsort(kind="stable").argsort() / (size - 1)
    marked = uniform(rng, (genes, size)) < 1 - fitness ** (1 / genes)
    gene, member = marked.nonzero()
    permuted = members.copy()
    permuted[member, gene] = members[member[(gene + rng.random(len(gene))).argsort()], gene]
    return permuted


@stored("CoSyNE", options="all")
class CoSyNE(Breeder):
    """A genetic algorithm that shuffles each weight's values among its networks.

    Cooperative synapse neuroevolution treats the values of each weight as a subpopulation. See
    Gomez, Schmidhuber and Miikkulainen (2008), JMLR 9, 937-965.

    It departs from the paper in two ways. As in Gomez's own code and in EvoTorch, a generation
    scores the permuted members and half as many children, and the best of both stay. As in
    EvoTorch, the chance of a permutation follows a member's rank and not its fitness.

    Args:
        population: The number of members, and so the size of each weight's subpopulation.
        mutation_rate: The chance that a child's gene mutates.
        scale: The scale of a mutation's Cauchy distribution. Gomez's code has 0.3.
        spread: The greatest distance, in each gene, between a first member and the start vector.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A child that
            leaves them is clipped.

    Slots:
        populate(x0, size, rng): Draws the first members around the start vector.
        select, mate, mutate: These choose parents, cross pairs of parents and mutate children, as
            in DEAP.
        permute(members, losses, rng): Returns the members, with each gene's values in another
            order.

    >>> search = CoSyNE().start([3.0, -2.0], rng=0)
    >>> for _ in range(100):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(search.losses.min() < 0.01)
    True
    """

    slot_names = ("populate", "select", "mate", "mutate", "permute")

    def __init__(
        self,
        population: int = 20,
        *,
        mutation_rate: float = 0.3,
        scale: float = 0.1,
        spread: float = 0.5,
        bounds: Bounds | None = None,
    ) -> None:
        self.population = checks.integer("population", population, at_least=4)
        self.mutation_rate = checks.number("mutation_rate", mutation_rate, above=0, at_most=1)
        self.scale = checks.number("scale", scale, at_least=0, at_most=1e6)
        self.spread = checks.number("spread", spread, above=0)
        self.keep_within(bounds)
        self.register("populate", uniform_population, spread=self.spread)
        self.register("select", top_quarter)
        self.register("mate", one_point_crossover)
        self.register("mutate", cauchy_mutation, scale=self.scale, rate=self.mutation_rate)
        self.register("permute", permute_synapses)

    def ask(self) -> Floats:
        self.check_started()
        if not self._scored:
            return self.members.copy()
        parents = self.apply_select(self.members, self.losses, self.population // 4 * 2)
        # Shuffled, since a selection such as selBest returns its choice in order.
        first, second = np.split(self.members[self.rng.permutation(parents)], 2)
        children = self.apply_mutate(np.concatenate(self.apply_mate(first, second)))
        permuted = self.permute(self.members, self.losses, rng=self.rng)
        # Children come first and so win ties, which lets the search drift across a plateau.
        return self.within_bounds(np.concatenate([children, permuted]))

    def remembered(self) -> Floats:
        return self.members[:0]

    def tell(self, genes: Floats, losses: Floats) -> None:
        if not len(genes) == len(losses) >= self.population:
            raise InputError("tell() needs all the candidates, and a loss for each.")
        kept = losses.argsort(kind="stable")[: self.population]
        self.members, self.losses = genes[kept].astype(self.members.dtype), losses[kept]
        self._scored = True

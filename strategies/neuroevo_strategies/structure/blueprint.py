"""A graph's links, activations and weights as one vector of real genes, and how that is scored."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import Evolvable, Floats, Graph, Graphs, Indices, Mask, Problem, Scores
from neuroevo.storage import stored

# A link's weight is _SLOPE sign(g) max(|g| - _GAP, 0), so that a whole range of genes means none.
_GAP, _SLOPE = 0.5, 2.0
# How far the gene of the activation that a unit was given begins above the others.
_LEAD = 0.2


@stored("GILTStructure.blueprint")
@dataclass(frozen=True, eq=False, repr=False)
class Blueprint(Evolvable):
    """A network whose genes stand for a graph, so that any optimizer can search its structure.

    It has a gene for each link and bias of the frame, and then for each hidden unit a gene for each
    activation. A unit takes the activation whose gene is largest. With only one activation to
    choose from, the units have no genes.

    Attributes:
        frame: The graph that has every possible link.
        names: The activations that hidden units may have.
    """

    frame: Graph
    names: tuple[str, ...]
    genes: Floats

    @classmethod
    def of(cls, graph: Graph, names: Sequence[str]) -> Blueprint:
        """Return the blueprint of a graph. A unit whose activation is not named gets the first."""
        gaps = _GAP * np.sign(graph.weights) * (graph.sources >= 0)
        leads = [_LEAD * (name == own) for own in graph.hidden for name in names if len(names) > 1]
        return cls(graph, tuple(names), np.concatenate([graph.weights / _SLOPE + gaps, leads]))

    @property
    def weights(self) -> Floats:
        return self.genes

    @property
    def n_weights(self) -> int:
        """The number of links that are present."""
        return int(self.link_counts(self.genes))

    def link_counts(self, population: Floats) -> Any:
        """Count the links that are present in each genome of a population."""
        return (np.abs(population[..., self.frame.links]) > _GAP).sum(axis=-1)

    def rows(self, block: Indices, genes: Floats) -> Floats:
        """Return whole genomes, given their values for one block, (population, block)."""
        population = np.tile(self.genes, (len(genes), 1))
        population[:, block] = genes
        return population

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        return replace(self, genes=self.rows(block, np.array([genes]))[0])

    def genes_by_layer(self) -> list[Indices]:
        return self._grouped(self.frame.depths[self._owners])

    def genes_by_unit(self) -> list[Indices]:
        return self._grouped(self._owners)

    @staticmethod
    def _grouped(groups: Indices) -> list[Indices]:
        return [np.flatnonzero(groups == group) for group in np.unique(groups)]

    @functools.cached_property
    def _owners(self) -> Indices:
        """The unit that each gene belongs to."""
        choices = np.arange(len(self.genes) - self.frame.n_genes) // len(self.names)
        return np.concatenate([self.frame.targets, self.frame.n_inputs + choices])

    def graphs(self, population: Floats) -> Graphs:
        """Return each genome's graph, with all the frame's units and the links that are present."""
        frame, count = self.frame, len(population)
        genes, choices = np.split(population, [frame.n_genes], axis=1)
        is_bias: Mask = frame.sources < 0
        sizes = np.abs(genes) - _GAP * ~is_bias
        owners, kept = np.nonzero((sizes > 0) | is_bias)
        hidden = np.zeros(count * len(frame.hidden), dtype=np.intp)
        if choices.size:
            hidden = choices.reshape(-1, len(self.names)).argmax(axis=1)
        return Graphs(
            frame,
            n_genes=np.bincount(owners, minlength=count),
            n_hidden=np.full(count, len(frame.hidden)),
            sources=frame.sources[kept],
            targets=frame.targets[kept],
            delayed=frame.delayed[kept],
            weights=np.copysign(_SLOPE * sizes, genes)[owners, kept],
            hidden=hidden,
            names=self.names,
        )

    def graph(self) -> Graph:
        """Return the graph that the blueprint's own genes stand for."""
        return self.graphs(self.genes[None])[0]

    def pack(self) -> dict[str, Any]:
        return {"frame": self.frame, "names": self.names, "genes": self.genes}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None) -> Self:
        return cls(**packed)


class Priced(Problem):
    """Scores a blueprint by its graph's loss plus the price of its links.

    The problem's measures, work and observations pass through. A ranking could not take this place,
    since the search must also keep the blueprint with the lowest sum, not the lowest loss.
    """

    def __init__(self, problem: Problem, price: float) -> None:
        self.problem, self.price = problem, price
        self.rows, self.noisy = problem.rows, problem.noisy
        self.may_be_chaotic = problem.may_be_chaotic

    def sample(self, rng: Generator) -> Problem:
        return Priced(self.problem.sample(rng), self.price)

    def block_scorer(self, network: Blueprint, block: Indices) -> Callable[[Floats], Scores]:
        def score(genes: Floats) -> Scores:
            graphs = network.graphs(network.rows(block, genes))
            scores = self.problem.network_scores(graphs)
            losses = scores.losses + self.price * graphs.n_weights
            return scores._replace(losses=np.where(np.isfinite(genes).all(axis=1), losses, np.inf))

        return score

    def __repr__(self) -> str:
        return repr(self.problem)

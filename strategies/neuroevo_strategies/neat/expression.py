"""Turns a graph into its genome, and genomes into their graphs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import Floats, Graph, Graphs
from neuroevo.storage import stored
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes

__all__: list[str] = []

# The share of the steepness that each takes, as tanh(s / 2) is the logistic of s from -1 to 1.
_STEEPENED = {"logistic": 1.0, "tanh": 0.5}
# These outputs bound no loss, so the steps that suit other units would be too large for them.
_OUTPUT_GAINS = {"softmax": 0.4, "identity": 0.2}


@stored("NEAT.expression")
@dataclass(frozen=True)
class Expression:
    """Turns genomes into graphs. A weight is its gene times the gain of the unit that it feeds.

    The gain stands for the paper's steepened logistic function, which a `Graph` does not have.

    Attributes:
        founder: The network that the run began with.
        names: The activations that units may have.
    """

    founder: Graph
    names: tuple[str, ...]
    steepness: float

    @property
    def has_damped_outputs(self) -> bool:
        """Whether the outputs are unbounded, so that their weights have a small gain."""
        return self.founder.output in _OUTPUT_GAINS

    def first_genome(self) -> Genomes:
        """Return the founder's genome. Its units and then its links take the first numbers."""
        graph, hidden = self.founder, len(self.founder.hidden)
        activations = np.array([self.names.index(name) for name in graph.hidden], dtype=np.intp)
        units = UnitGenes(np.zeros(hidden, np.intp), np.arange(hidden), activations)
        links = LinkGenes(
            np.zeros(graph.n_genes, np.intp),
            hidden + np.arange(graph.n_genes),
            graph.sources.copy(),
            graph.targets.copy(),
            graph.delayed.copy(),
            np.ones(graph.n_genes, dtype=bool),
            graph.weights,
        )
        genome = Genomes(1, graph.n_inputs, graph.n_outputs, links, units)
        return genome.with_links(weights=graph.weights / self._gains(genome))

    def graphs(self, genomes: Genomes) -> Graphs:
        """Return each genome's graph of enabled links, without the units that reach no output."""
        links = genomes.links
        # An output's disabled bias stays, as 0, so that a later search can still move it.
        is_kept = links.enabled | (genomes.into_outputs & (links.sources < 0))
        weights = np.where(links.enabled, links.weights * self._gains(genomes), 0.0)
        is_dead = ~genomes.feeding_outputs(links.enabled)
        live = genomes.with_links(weights=weights).without(~is_kept, is_dead)
        return Graphs(
            self.founder,
            n_genes=live.n_links,
            n_hidden=live.n_hidden,
            sources=live.links.sources,
            targets=live.links.targets,
            delayed=live.links.delayed,
            weights=live.links.weights,
            hidden=live.units.activations,
            names=self.names,
        )

    def _gains(self, genomes: Genomes) -> Floats:
        """Return the factor between each link's gene and its weight."""
        names = (*self.names, self.founder.output)
        gains = np.array(
            [self.steepness * _STEEPENED[x] if x in _STEEPENED else 1.0 for x in names]
        )
        gains[-1] = _OUTPUT_GAINS.get(str(self.founder.output), gains[-1])
        of_units = np.concatenate([gains[genomes.units.activations], gains[-1:]])
        return np.asarray(of_units[genomes.hidden_ends[1]])


@stored("NEAT.population")
class Population(Sequence[Graph]):
    """The graphs of a generation's genomes, which are built only when they are first read."""

    def __init__(self, expression: Expression, genomes: Genomes) -> None:
        self._expression, self._genomes = expression, genomes

    @functools.cached_property
    def _graphs(self) -> Graphs:
        return self._expression.graphs(self._genomes)

    def __len__(self) -> int:
        return len(self._genomes)

    def __getitem__(self, index: Any) -> Any:
        return self._graphs[index]

    def __eq__(self, other: object) -> bool:
        return self._graphs == other

    def __getstate__(self) -> dict[str, Any]:
        return {"_expression": self._expression, "_genomes": self._genomes}

    def __repr__(self) -> str:
        return f"<{len(self)} Graphs>"

"""From a graph to its genome, and from genomes to their graphs."""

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

# Of the steepness, the share that each takes: tanh(s / 2) is the logistic of s, from -1 to 1.
_STEEPENED = {"logistic": 1.0, "tanh": 0.5}
# These outputs bound no loss, so the steps that suit other units would be too large for them.
_OUTPUT_GAINS = {"softmax": 0.4, "identity": 0.2}


@stored("NEAT.expression")
@dataclass(frozen=True)
class Expression:
    """A graph has no steepness of its own, so its weights are the genes' times their unit's gain.

    Attributes:
        founder: The network that the run began with.
        names: The activations that units may have.
    """

    founder: Graph
    names: tuple[str, ...]
    steepness: float

    @property
    def has_damped_outputs(self) -> bool:
        return self.founder.output in _OUTPUT_GAINS

    def first_genome(self) -> Genomes:
        """The founder's. Its units and then its links take the first innovation numbers."""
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
        """Of the enabled links, and of the units that reach an output through those."""
        live = live_part(genomes)
        return Graphs(
            self.founder,
            n_genes=live.n_links,
            n_hidden=live.n_hidden,
            sources=live.links.sources,
            targets=live.links.targets,
            delayed=live.links.delayed,
            weights=live.links.weights * self._gains(live),
            hidden=live.units.activations,
            names=self.names,
        )

    def _gains(self, genomes: Genomes) -> Floats:
        """For each link."""
        names = (*self.names, self.founder.output)
        gains = np.array(
            [self.steepness * _STEEPENED[x] if x in _STEEPENED else 1.0 for x in names]
        )
        gains[-1] = _OUTPUT_GAINS.get(str(self.founder.output), gains[-1])
        owners, places = genomes.links.owners, genomes.links.targets - genomes.n_inputs
        rows = np.where(genomes.into_outputs, -1, genomes.first_units[owners] + places)
        return np.asarray(gains[np.append(genomes.units.activations, -1)][rows])


@stored("NEAT.population")
class Population(Sequence[Graph]):
    """The genomes' graphs, which are built only if somebody looks at them."""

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


def live_part(genomes: Genomes) -> Genomes:
    """An output's disabled bias stays, as 0, so that a later search can still move it."""
    links = genomes.links
    is_kept = links.enabled | (genomes.into_outputs & (links.sources < 0))
    zeroed = genomes.with_links(weights=np.where(links.enabled, links.weights, 0.0))
    return zeroed.without(~is_kept, ~zeroed.feeding_outputs(links.enabled))

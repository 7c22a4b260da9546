"""Turns graphs into genomes, and genomes into their graphs."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import Floats, Graph, Graphs
from neuroevo.storage import stored
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes, stacked

# The share of the steepness that each activation takes. tanh(s / 2) is the logistic function of s,
# scaled to run from -1 to 1.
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

    def genomes(self, graphs: Sequence[Graph]) -> Genomes:
        """Return a genome for each graph. Genes that are alike get the same innovation number."""
        numbers: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
        ends, links, units = (self.founder.n_inputs, self.founder.n_outputs), [], []
        for k, graph in enumerate(graphs):
            names, wiring = _unit_names(graph), (graph.sources, graph.targets, graph.delayed)
            for name, activation in zip(names[graph.n_inputs :], graph.hidden, strict=False):
                units.append((k, numbers[name], self.names.index(activation)))
            own = [
                numbers[names[a], names[b], late] for a, b, late in np.transpose(wiring).tolist()
            ]
            owners, enabled = np.full(graph.n_genes, k), np.ones(graph.n_genes, dtype=bool)
            links.append((owners, np.array(own, np.intp), *wiring, enabled, graph.weights))
        hidden = UnitGenes(*np.array(units, np.intp).reshape(-1, 3).T.copy())
        genomes = Genomes(len(graphs), *ends, LinkGenes(*stacked(links)), hidden).with_new_links()
        return genomes.with_links(weights=genomes.links.weights / self._gains(genomes))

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


def _unit_names(graph: Graph) -> list[Any]:
    """Name a graph's units, and last its bias, so that like units of other graphs get the same.

    A graph keeps no innovation numbers, so a hidden unit is known by its first link in and its
    first link out. In NEAT's graphs those are the oldest. Units that agree in both are counted off
    in their order, which lines up layered networks unit by unit.
    """
    inputs, hidden, seen = graph.n_inputs, len(graph.hidden), Counter[Any]()
    names: list[Any] = [*range(inputs), *[None] * hidden, *range(-1 - graph.n_outputs, 0)]
    backwards = np.transpose([graph.sources, graph.targets])[::-1].tolist()
    first_in = {target: names[source] for source, target in backwards}
    first_out = {source: names[target] for source, target in backwards}
    for unit in range(inputs, inputs + hidden):
        seen[ends := (first_in.get(unit), first_out.get(unit))] += 1
        names[unit] = ends, seen[ends]
    return names

"""A graph's links, activations and weights as one vector of real genes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import Evolvable, Floats, Graph, Graphs, Indices, Mask
from neuroevo.storage import stored

__all__: list[str] = []

# A link's weight is _SLOPE sign(g) max(|g| - _GAP, 0), so that a whole range of genes means none.
_GAP, _SLOPE = 0.5, 2.0
# How far the gene of the activation that a unit was given begins above the others.
_LEAD = 0.2


@stored("GILTStructure.blueprint")
@dataclass(frozen=True, eq=False, repr=False)
class Blueprint(Evolvable):
    """A gene for each of the frame's, and then for each hidden unit a gene for each activation.

    A unit takes the activation whose gene is largest. Where there is one, it needs no gene.

    Attributes:
        frame: The graph that has every link that there may be.
    """

    frame: Graph
    names: tuple[str, ...]
    genes: Floats

    @classmethod
    def of(cls, graph: Graph, names: Sequence[str]) -> Blueprint:
        """The genes that give this graph, as far as its activations are among the names."""
        gaps = _GAP * np.sign(graph.weights) * (graph.sources >= 0)
        leads = [_LEAD * (name == own) for own in graph.hidden for name in names if len(names) > 1]
        return cls(graph, tuple(names), np.concatenate([graph.weights / _SLOPE + gaps, leads]))

    @property
    def weights(self) -> Floats:
        return self.genes

    @property
    def n_weights(self) -> int:
        """The links that are present."""
        return int(np.count_nonzero(np.abs(self.genes[self.frame.links]) > _GAP))

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        changed = self.genes.copy()
        changed[block] = genes
        return replace(self, genes=changed)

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
        """What rows of genes stand for: all of the frame's units, and the links present."""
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
        return self.graphs(self.genes[None])[0]

    def pack(self) -> dict[str, Any]:
        return {"frame": self.frame, "names": self.names, "genes": self.genes}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None) -> Self:
        return cls(**packed)

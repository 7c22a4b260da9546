"""Many graphs in a few arrays, so that a whole generation is built and scored at once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.tags import stored
from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks import wiring
from neuroevo.networks.activations import CODES, IDENTITY, SOFTMAX
from neuroevo.networks.graph import Graph
from neuroevo.networks.links import LinkLists
from neuroevo.networks.parts import checked_hidden, whole_numbers

_NAMES = list(CODES)


@stored("Graphs")
class Graphs(Sequence[Graph]):
    """An immutable sequence of graphs, each of which is built only when it is asked for.

    `Run.score` scores the whole sequence in one compiled call, on the problems that have a kernel.

    Args:
        like: The graph whose inputs, outputs, output function and scaling they all have.
        n_genes, n_hidden: Each graph's numbers of genes and of hidden units, (graphs,).
        sources, targets, delayed, weights: The arrays that `Graph` takes, of all the graphs joined
            end to end.
        hidden: The activation of each hidden unit of each graph in turn, as an index into `names`.
        names: The names of the activations that occur, such as "tanh".

    >>> like = Graph(1, 1, [0], [1])
    >>> two = Graphs(
    ...     like, n_genes=[1, 2], n_hidden=[0, 1], sources=[0, 0, 1], targets=[1, 1, 2],
    ...     delayed=[False] * 3, weights=[2.0, 3.0, 1.0], hidden=[0], names=["square"],
    ... )
    >>> [graph([[1.0]]).item() for graph in two]
    [2.0, 9.0]
    """

    def __init__(
        self,
        like: Graph,
        *,
        n_genes: ArrayLike,
        n_hidden: ArrayLike,
        sources: ArrayLike,
        targets: ArrayLike,
        delayed: ArrayLike,
        weights: ArrayLike,
        hidden: ArrayLike,
        names: Sequence[str],
    ) -> None:
        if not isinstance(like, Graph):
            raise InputError(f"like must be a Graph, not a {type(like).__name__}. Use as_graph.")
        self.like = like
        self._n_genes, self._n_hidden = _counts("n_genes", n_genes), _counts("n_hidden", n_hidden)
        self._sources = whole_numbers("sources", sources)
        self._targets = whole_numbers("targets", targets)
        self._delayed, self._weights = np.array(delayed, bool), np.array(weights, np.float64)
        places, genes = _counts("hidden", hidden), (self._n_genes.sum(),)
        columns = self._sources, self._targets, self._delayed, self._weights
        if len(self._n_genes) != len(self._n_hidden) or any(x.shape != genes for x in columns):
            raise InputError(
                "n_genes and n_hidden must have a number for each graph; and sources, targets, "
                f"delayed and weights a value for each of the {genes[0]} genes."
            )
        if len(places) != self._n_hidden.sum() or places.max(initial=-1) >= len(names):
            raise InputError("hidden must have a place among the names for each hidden unit.")
        codes = [CODES[str(checked_hidden(str(name)))] for name in names]
        self._hidden = np.array(codes, dtype=np.intp)[places]
        self._first_genes, self._first_hidden = _firsts(self._n_genes), _firsts(self._n_hidden)
        self.link_lists = self._listed()

    def _listed(self) -> LinkLists:
        """Check the links, and list them for the kernels, which check no index themselves."""
        like, sources, targets, delayed = self.like, self._sources, self._targets, self._delayed
        owners = np.arange(len(self)).repeat(self._n_genes)
        n_units = like.n_inputs + self._n_hidden + like.n_outputs
        first_units, units = _firsts(n_units), n_units[owners]
        offsets, ends = first_units[owners], (like.n_inputs, like.n_outputs)
        if found := wiring.first_fault(ends, units, sources, targets, delayed, offsets):
            (gene, fault), owner = found, owners[found[0]]
            raise InputError(f"In graph {owner}, link {gene - self._first_genes[owner]}, {fault}.")

        is_remembered = np.zeros(first_units[-1], dtype=bool)
        is_remembered[(offsets + sources)[delayed]] = True
        remembered = is_remembered.nonzero()[0]
        first_remembered = remembered.searchsorted(first_units)
        reads, late = np.where(sources < 0, units, sources), delayed.nonzero()[0]
        slots = remembered.searchsorted(offsets[late] + sources[late])
        reads[late] = units[late] + 1 + slots - first_remembered[owners[late]]
        remembered -= first_units[first_units.searchsorted(remembered, side="right") - 1]

        activations = np.full(first_units[-1], IDENTITY, dtype=np.intp)
        shifts = first_units[:-1] + like.n_inputs - self._first_hidden[:-1]
        activations[np.arange(len(self._hidden)) + shifts.repeat(self._n_hidden)] = self._hidden
        if (output := CODES[like.output or "identity"]) != SOFTMAX:
            activations[first_units[1:, None] - 1 - np.arange(like.n_outputs)] = output

        order = (fed := offsets + targets).argsort(kind="stable")
        starts = _firsts(np.bincount(fed, minlength=first_units[-1]))
        links = self._weights[order], reads[order], starts
        return LinkLists(*links, activations, remembered, first_units, first_remembered)

    @property
    def n_weights(self) -> Indices:
        """The number of each graph's links, without its biases, (graphs,)."""
        firsts = (self._sources >= 0).nonzero()[0].searchsorted(self._first_genes)
        return firsts[1:] - firsts[:-1]

    def __len__(self) -> int:
        return len(self._n_genes)

    @overload
    def __getitem__(self, index: int) -> Graph: ...
    @overload
    def __getitem__(self, index: slice) -> list[Graph]: ...
    def __getitem__(self, index: int | slice) -> Graph | list[Graph]:
        chosen = range(len(self))[index]
        return list(map(self._graph, chosen)) if isinstance(chosen, range) else self._graph(chosen)

    def __iter__(self) -> Iterator[Graph]:
        return map(self._graph, range(len(self)))

    def _graph(self, k: int) -> Graph:
        genes = slice(*self._first_genes[k : k + 2].tolist())
        codes = self._hidden[self._first_hidden[k] : self._first_hidden[k + 1]].tolist()
        sources, targets = self._sources[genes].copy(), self._targets[genes].copy()
        counts = self.like.n_inputs, len(codes), self.like.n_outputs
        layout = wiring.Wiring(counts, sources, targets, self._delayed[genes].copy())
        hidden = tuple(_NAMES[x] for x in codes)
        return self.like.with_wiring(layout, hidden, self._weights[genes].copy())

    def with_like(self, like: Graph) -> Graphs:
        """Return the same graphs with the output function and scaling of `like`.

        :meta private:
        """
        if like is self.like:
            return self
        return Graphs(**{**self.__getstate__(), "like": like})

    def __getstate__(self) -> dict[str, Any]:
        own = ("n_genes", "n_hidden", "sources", "targets", "delayed", "weights", "hidden")
        arrays = {name: getattr(self, f"_{name}") for name in own}
        return {"like": self.like, **arrays, "names": _NAMES[:SOFTMAX]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Graphs.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} Graphs>"


def together(networks: Sequence[object]) -> Graphs | None:
    """Return the networks as `Graphs`, or None unless all are graphs with the same ends."""
    if isinstance(networks, Graphs):
        return networks if len(networks) else None
    graphs: list[Any] = list(itertools.takewhile(lambda x: type(x) is Graph, networks))
    ends = {(x.n_inputs, x.n_outputs, x.output, x.scaling) for x in graphs}
    if len(graphs) < len(networks) or len(ends) != 1:
        return None
    own = ("sources", "targets", "delayed", "weights")
    return Graphs(
        graphs[0],
        n_genes=[x.n_genes for x in graphs],
        n_hidden=[len(x.hidden) for x in graphs],
        **{name: np.concatenate([getattr(x, name) for x in graphs]) for name in own},
        hidden=[CODES[name] for x in graphs for name in x.hidden],
        names=_NAMES[:SOFTMAX],
    )


def _counts(name: str, values: ArrayLike) -> Indices:
    counts = whole_numbers(name, values)
    if counts.min(initial=0) < 0:
        raise InputError(f"{name} must hold no number below 0, but has {counts.min()}.")
    return counts


def _firsts(counts: Indices) -> Indices:
    firsts = np.zeros(len(counts) + 1, dtype=np.intp)
    counts.cumsum(out=firsts[1:])
    return firsts

"""A network of units and links, any of which may be delayed by one step."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy import array
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks import parts, wiring
from neuroevo.networks.activations import activate
from neuroevo.networks.layout import MAX_GENES
from neuroevo.networks.links import Linked, Links
from neuroevo.networks.network import Network, bits_of
from neuroevo.networks.one_row import checked_memory, read_inputs
from neuroevo.networks.scalar_step import ScalarStep
from neuroevo.networks.scaling import Scaling, as_table, check_scaling

_SHAPE = ("n_inputs", "n_outputs", "sources", "targets", "delayed", "hidden", "output")
_KEPT = ("n_inputs", "n_outputs", "output", "init", "init_scale", "scaling")
# For one row, NumPy takes as long over a group of units as plain Python does over so many links.
_LINKS_PER_GROUP = 100
# The memory of a graph without delayed links, for a table of one row and for a flat row.
_NO_MEMORY = np.empty((1, 0)), np.empty(0)
_RawStep = Callable[[Floats, Floats | None], tuple[Floats, Floats]]


@stored(
    "Graph", options=(*_SHAPE, "weights", "init", "init_scale", "scaling"), derived=["_row_step"]
)
class Graph(Linked):
    """An immutable network of any wiring, with memory. `Recurrent` builds the usual one.

    Units are numbered in the order in which they are computed: inputs, hidden units, outputs. Gene
    k is the weight of the link from unit `sources[k]` to unit `targets[k]`.

    An undelayed link leads from an input or a hidden unit to a later unit. A delayed link reads any
    unit's value from the step before, which is 0 at first. Under a softmax, a delayed link reads an
    output's sum.

    Args:
        n_inputs, n_outputs: The numbers of input units and of output units.
        sources, targets: The unit that each link reads and the unit that it feeds, (genes,). The
            source -1 always has the value 1, so its links are biases.
        delayed: True for each delayed link, (genes,). With None, no link is delayed.
        hidden: Each hidden unit's activation, by one of the names that `Network` takes. The length
            of this list is the number of hidden units.
        output: The outputs' activation, which may also be "softmax". None lets the problem choose.
        weights: Each link's weight, (genes,). None lets the run's seed draw them.
        init, init_scale, scaling: These are as for `Network`.

    >>> total = Graph(1, 1, [0, 1], [1, 1], delayed=[False, True], weights=[1.0, 1.0])
    >>> total.run([[1.0], [2.0], [4.0]]).ravel()
    array([1., 3., 7.])
    """

    n_inputs: int
    n_outputs: int
    sources: Indices
    targets: Indices
    delayed: Mask
    hidden: tuple[str, ...]
    output: str | None
    _layout: wiring.Wiring

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        sources: ArrayLike,
        targets: ArrayLike,
        *,
        delayed: ArrayLike | None = None,
        hidden: Sequence[str] = (),
        output: str | None = None,
        weights: ArrayLike | None = None,
        init: str = "glorot",
        init_scale: float = 1.0,
        scaling: Scaling | None = None,
    ) -> None:
        n_inputs = checks.integer("n_inputs", n_inputs, at_least=1, at_most=MAX_GENES)
        n_outputs = checks.integer("n_outputs", n_outputs, at_least=1, at_most=MAX_GENES)
        if isinstance(hidden, str) or not np.iterable(hidden):
            raise InputError(f"hidden lists activations, as in ['tanh', 'relu']; not {hidden!r}.")
        if any(map(callable, (*hidden, output))):
            raise InputError("A Graph takes only built-in activations, by name.")
        layout = wiring.checked((n_inputs, len(hidden), n_outputs), sources, targets, delayed)
        if weights is not None:
            weights = parts.gene_vector("weights", weights, len(layout.sources)).copy()
        self.__setstate__(
            {
                "n_inputs": n_inputs,
                "n_outputs": n_outputs,
                **{name: getattr(layout, name) for name in ("sources", "targets", "delayed")},
                "hidden": tuple(str(parts.checked_hidden(name)) for name in hidden),
                "output": parts.checked_output(output, n_outputs),
                "init": checks.choice("init", init, parts.INITS),
                "init_scale": checks.number("init_scale", init_scale, above=0),
                "scaling": check_scaling(scaling, n_inputs),
                "_weights": weights,
                "_layout": layout,
            }
        )

    @property
    def n_genes(self) -> int:
        """The genome's length, which counts links and biases."""
        return len(self.sources)

    @property
    def links(self) -> Indices:
        """The indices of the genes that are links, and not biases."""
        return np.flatnonzero(self.sources >= 0)

    @property
    def remembered(self) -> Indices:
        """The units that a delayed link reads, in order. Their last values are the memory."""
        return self._layout.remembered

    @property
    def depths(self) -> Indices:
        """Each unit's layer, which is the longest undelayed path to it. Outputs share the last."""
        return self._layout.depths

    def genes_by_layer(self) -> list[Indices]:
        """Return each layer's incoming weights, delayed ones too, and its biases."""
        return wiring.grouped(self.depths[self.targets])

    def genes_by_unit(self) -> list[Indices]:
        """Return each unit's incoming weights, delayed ones too, and its bias."""
        return wiring.grouped(self.targets)

    def __call__(self, X: ArrayLike) -> Floats:
        """Return the outputs, (rows, outputs), for X, (rows, inputs). Each row has no memory.

        One flat row, (inputs,), gives flat outputs, (outputs,).
        """
        if type(self) is not Graph:  # A subclass may have a `step` of its own.
            return self.step(X)[0]
        inputs, is_flat = read_inputs(X, self.n_inputs)
        if type(inputs) is not list:
            return self._step_rows(inputs, None)[0]
        outputs = array(self._row_step.advance(inputs, None)[0])
        return outputs if is_flat else outputs[None]

    def step(self, X: ArrayLike, memory: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """Take one step, and return the outputs and the memory to give to the next step.

        `X` is one flat row, (inputs,), or has a row for each of several sequences, (rows, inputs).
        `memory` is None at the first step. It is (remembered units,) or (rows, remembered units).
        """
        inputs, is_flat = read_inputs(X, self.n_inputs)
        if type(inputs) is not list:
            return self._step_rows(inputs, memory)
        held: Any = None
        size = len(self._layout.remembered)
        if memory is not None and (size or memory is not _NO_MEMORY[is_flat]):
            held = checked_memory(memory, (size,) if is_flat else (1, size)).tolist()
            held = held if is_flat else held[0]
        outputs, held = self._row_step.advance(inputs, held)
        if is_flat:
            return array(outputs), array(held) if size else _NO_MEMORY[True]
        return array(outputs)[None], array(held)[None] if size else _NO_MEMORY[False]

    def _step_rows(self, X: ArrayLike, memory: ArrayLike | None) -> tuple[Floats, Floats]:
        inputs = parts.input_rows(X, self.n_inputs, self.scaling)
        shape = len(inputs), len(self.remembered)
        held = np.zeros(shape) if memory is None else checked_memory(memory, shape)
        sums, held = self.raw_step(inputs, held)
        return activate(self.output, sums), held

    @functools.cached_property
    def _row_step(self) -> ScalarStep | _MatrixStep:
        if type(self) is not Graph:
            return _MatrixStep(self.raw_step, self.scaling, self.output)
        links = len(self.weights)  # This refuses a graph that has no weights.
        if links > 2 * _LINKS_PER_GROUP and links > _LINKS_PER_GROUP * len(self._layout.groups):
            return _MatrixStep(self._stepper(), self.scaling, self.output)
        return ScalarStep(self.link_list(), self.scaling)

    def run(self, sequence: ArrayLike) -> Floats:
        """Run one sequence from an empty memory, and return the outputs, (steps, outputs).

        Args:
            sequence: The inputs at each step, (steps, inputs).
        """
        steps = parts.input_rows(sequence, self.n_inputs, self.scaling)
        return activate(self.output, self.sums_for_sequences(steps, array([len(steps)])))

    def raw_step(self, inputs: Floats, memory: Floats | None = None) -> tuple[Floats, Floats]:
        return self._stepper()(inputs, memory)

    def sums_for_sequences(self, steps: Floats, lengths: Indices) -> Floats:
        # With the longest first, the sequences that still run are always the leading rows.
        order = np.argsort(-lengths, kind="stable")
        firsts, sums = (lengths.cumsum() - lengths)[order], np.empty((len(steps), self.n_outputs))
        memory: Floats = np.zeros((len(lengths), len(self.remembered)))
        advance = self._stepper()
        for step in range(lengths.max()):
            rows = firsts[: np.count_nonzero(lengths > step)] + step
            sums[rows], memory = advance(steps[rows], memory[: len(rows)])
        return sums

    def _stepper(self) -> _RawStep:
        """Do once the work that all steps share, and return a function like `raw_step`."""
        layout, n_inputs, weights = self._layout, self.n_inputs, self.weights[self._layout.order]
        first_output = n_inputs + len(self.hidden)
        bias, layers, output = first_output + self.n_outputs, [], self.output
        for units, read in layout.groups:
            own = weights[layout.starts[units.start] : layout.starts[units.stop]]
            # A group of output units has no names here.
            names = self.hidden[units.start - n_inputs : units.stop - n_inputs]
            matrix = own.reshape(units.stop - units.start, len(read)).T
            layers.append((units, read, matrix, names[:1] if len(set(names)) == 1 else names))

        def step(inputs: Floats, memory: Floats | None) -> tuple[Floats, Floats]:
            values = np.ones((len(inputs), bias + 1 + len(layout.remembered)))
            values[:, :n_inputs], values[:, bias + 1 :] = inputs, 0.0 if memory is None else memory
            for units, read, matrix, names in layers:
                sums: Floats = values.take(read, axis=1) @ matrix
                if len(names) == 1:
                    sums = activate(names[0], sums)
                else:
                    for column, name in enumerate(names):
                        sums[:, column] = activate(name, sums[:, column])
                values[:, units] = sums
            sums = values[:, first_output:bias].copy()
            if output != "softmax":
                values[:, first_output:bias] = activate(output, sums)
            return sums, values.take(layout.remembered, axis=1)

        return step

    def carries_memory(self) -> bool:
        return len(self.remembered) > 0

    def has_link_list(self) -> bool:
        return True

    def link_list(self) -> Links:
        layout = self._layout
        links = layout.order, layout.reads, layout.starts
        return self._link_list(*links, list(self.hidden), layout.remembered.copy())

    def initialized(self, rng: Generator | int | None = None) -> Self:
        """Return a copy with freshly drawn weights."""
        fan_in = np.bincount(self.targets[self.links], minlength=len(self.depths))
        fans = (fan_in + np.bincount(self.depths)[self.depths])[self.targets]
        return self._with(parts.drawn_weights(self.init, self.init_scale, fans, rng).astype(float))

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        """Return a copy in which the genes at the indices `block` have new values."""
        weights = self.weights.copy()
        weights[block] = genes
        return self._with(weights)

    def with_wiring(self, layout: wiring.Wiring, hidden: tuple[str, ...], weights: Floats) -> Graph:
        """Return a graph with the same inputs and outputs, but with other links.

        `Graphs` has checked those links already.

        :meta private:
        """
        links = {"sources": layout.sources, "targets": layout.targets, "delayed": layout.delayed}
        other = object.__new__(Graph)
        vars(other).update({name: getattr(self, name) for name in _KEPT}, hidden=hidden)
        other.__setstate__({**links, "_weights": weights, "_layout": layout})
        return other

    def _identity(self) -> tuple[object, ...]:
        links = (x.tobytes() for x in (self.sources, self.targets, self.delayed))
        return self.n_inputs, self.n_outputs, *links, self.hidden, *super()._identity()

    def __repr__(self) -> str:
        return f"<Graph {self.topology}, {self.n_weights} links, output={self.output!r}>"


class _MatrixStep:
    """Does what `ScalarStep` does with NumPy, which is faster for a graph with wide layers."""

    def __init__(self, raw_step: _RawStep, scaling: Scaling | None, output: str | None) -> None:
        self._raw_step, self._output = raw_step, output
        self._table = as_table(scaling, len(scaling.mean)) if scaling else None

    def advance(self, row: list[float], memory: list[float] | None) -> tuple[Floats, Floats]:
        inputs = array([row])
        if self._table is not None:
            inputs = (inputs - self._table[0]) * self._table[1]
        sums, held = self._raw_step(inputs, None if memory is None else array([memory]))
        return activate(self._output, sums)[0], held[0]


def as_graph(network: Network | Graph) -> Graph:
    """Return a `Graph` that computes what the network does.

    The graph's genes are the network's live genes, in their order.

    Args:
        network: A `Network` with built-in activations and without `bits`. A `Graph` is returned as
            it is.

    >>> as_graph(Network([2, 3, 1], bias=False))
    <Graph 2-3-1, 9 links, output=None>
    """
    if isinstance(network, Graph):
        return network
    if bits_of(network):
        raise InputError(
            "A network with bits cannot become a Graph, which computes in floating point. Leave "
            "bits out, or use a strategy that searches only weights, such as 'cma-es' or "
            "NSGA2(variation='weights')."
        )
    if not (isinstance(network, Network) and network.has_link_list()):
        raise InputError(
            "Only a Network with built-in activations, by name, can become a Graph. Use those."
        )
    live = network.mask
    return Graph(
        network.n_inputs,
        network.n_outputs,
        network.sources[live],
        network.targets[live],
        hidden=[str(network.activation)] * sum(network.sizes[1:-1]),
        output=None if network.output is None else str(network.output),
        weights=network.weights[live] if network.has_weights else None,
        init=network.init,
        init_scale=network.init_scale,
        scaling=network.scaling,
    )

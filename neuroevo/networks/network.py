"""The layered network, which every strategy takes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks import parts
from neuroevo.networks.activations import ACTIVATIONS, Activation, activate
from neuroevo.networks.fixed_point import input_scaler
from neuroevo.networks.layout import Layer, Layout, layout_of
from neuroevo.networks.links import Linked, Links
from neuroevo.networks.one_row import read_inputs
from neuroevo.networks.scaling import Scaling, as_table, check_scaling
from neuroevo.networks.whole import propagate_whole, rounded_inputs, rounded_weights, whole_step


@stored(
    "Network",
    options=("sizes", "activation", "output", "shortcuts", "weights", "mask", "init", "init_scale"),
    added={"bias": True, "scaling": None, "bits": None},
    derived=["_row_step"],
)
class Network(Linked):
    """An immutable feed-forward network: layer sizes, one flat weight vector and a mask.

    Call a network on a table of inputs, or on one flat row, to get its outputs. To change an
    argument, make a copy, as in `network.replace(activation="relu")`.

    Args:
        sizes: The number of units in each layer, from the inputs to the outputs.
        activation: The hidden units' function: "tanh", "logistic", "relu" or "identity". Strategies
            without gradients also take "sine", "gaussian", "square", "abs", "step" or a function on
            (rows, units) arrays.
        output: The outputs' activation, which may also be "softmax". None lets the problem choose.
        shortcuts: Whether a layer reads every earlier layer, and not only the one before it.
        weights: The weights and biases, (genes,), laid out as `Layer` says. None lets the run's
            seed draw them.
        mask: False for each link or bias that is absent, (genes,). Such a weight is always 0. With
            None, all are present.
        init: How weights are drawn. "glorot" is uniform within sqrt(6 / (fan in + fan out)) of
            zero, "uniform" is uniform from -1 to 1, and "zeros" sets them all to 0.
        init_scale: A factor on the range from which weights are drawn.
        bias: Whether the units have biases. False masks every bias.
        scaling: A `Scaling` that standardises the inputs, or None. A run with `normalize=True`
            gives its networks one.
        bits: The bits of a weight, from 2 to 8, for a network that computes in whole numbers. None
            computes in floating point. The genome stays real, and every call rounds it. With 2
            bits, a weight is -1, 0 or 1 times a scale.

    >>> network = Network([2, 1], weights=[1.0, -1.0, 0.5])
    >>> network([[3.0, 1.0]])
    array([[2.5]])
    >>> network([3.0, 1.0])
    array([2.5])
    >>> Network([16, 16, 1], shortcuts=True).n_weights
    288
    """

    sizes: tuple[int, ...]
    activation: Activation
    shortcuts: bool
    mask: Mask
    bias: bool
    bits: int | None = None
    _layout: Layout
    may_keep_tallies = False

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation = "tanh",
        output: Activation | None = None,
        *,
        shortcuts: bool = False,
        weights: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        init: str = "glorot",
        init_scale: float = 1.0,
        bias: bool = True,
        scaling: Scaling | None = None,
        bits: int | None = None,
    ) -> None:
        sizes = parts.checked_sizes(sizes)
        layout = layout_of(sizes, checks.flag("shortcuts", shortcuts))
        count = layout.n_genes
        present = np.ones(count) if mask is None else parts.gene_vector("mask", mask, count)
        if not np.all((present == 0) | (present == 1)):
            raise InputError("mask must hold only True and False: one value for each gene.")
        live = present == 1
        if not checks.flag("bias", bias):
            live &= layout.sources >= 0
        if bits is not None:
            bits = checks.integer("bits", bits, at_least=2, at_most=8)
        if weights is not None:
            weights = np.where(live, parts.gene_vector("weights", weights, count), 0)
        self.__setstate__(
            {
                "sizes": sizes,
                "activation": parts.checked_hidden(activation),
                "output": parts.checked_output(output, sizes[-1]),
                "shortcuts": bool(shortcuts),
                "mask": live,
                "init": checks.choice("init", init, parts.INITS),
                "init_scale": checks.number("init_scale", init_scale, above=0),
                "bias": bool(bias),
                "scaling": check_scaling(scaling, sizes[0]),
                "bits": bits,
                "_weights": weights,
                "_layout": layout,
            }
        )

    @property
    def n_inputs(self) -> int:
        """The number of input units."""
        return self.sizes[0]

    @property
    def n_outputs(self) -> int:
        """The number of output units."""
        return self.sizes[-1]

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The layers after the inputs."""
        return self._layout.layers

    @property
    def sources(self) -> Indices:
        """The unit that each gene's link reads, (genes,); -1 for a bias."""
        return self._layout.sources

    @property
    def targets(self) -> Indices:
        """The unit that each gene feeds, (genes,)."""
        return self._layout.targets

    @property
    def links(self) -> Indices:
        """The indices of the genes that are live links, and not biases."""
        return np.flatnonzero(self.mask & (self.sources >= 0))

    @property
    def n_genes(self) -> int:
        """The genome's length, which counts every possible link and bias, live or not."""
        return self._layout.n_genes

    @property
    def depths(self) -> Indices:
        """Each unit's layer, (units,). The inputs are layer 0."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @property
    def rounded_weights(self) -> Floats:
        """The weights after rounding to `bits`, (genes,). Without `bits`, they are `weights`."""
        return rounded_weights(self, self.weights) if self.bits else self.weights

    def genes_by_layer(self) -> list[Indices]:
        """Return each layer's live incoming weights and biases, from input to output."""
        return [layer.genes.start + np.flatnonzero(self.mask[layer.genes]) for layer in self.layers]

    def genes_by_unit(self) -> list[Indices]:
        """Return each unit's live incoming weights and its bias."""
        live = np.flatnonzero(self.mask)
        return np.split(live, np.flatnonzero(np.diff(self.targets[live])) + 1)

    def gene_shapes(self) -> list[tuple[int, ...]]:
        """Return each layer's shape, (units, sources + 1)."""
        return [(layer.width, layer.fan_in + 1) for layer in self.layers]

    def first_layer_of(self, block: Indices) -> int:
        """Return the place in `layers` of the first layer that has one of these genes.

        :meta private:
        """
        start = int(block.min(initial=self.n_genes - 1))
        return sum(layer.genes.stop <= start for layer in self.layers)

    def matrices(self) -> list[Floats]:
        """Return each layer's genes as a (units, sources + 1) matrix, with the biases last."""
        return [self.weights[layer.genes].reshape(layer.width, -1) for layer in self.layers]

    def __call__(self, X: ArrayLike) -> Floats:
        """Return the outputs, (rows, outputs), for inputs X, (rows, inputs).

        One flat row, (inputs,), gives flat outputs, (outputs,).
        """
        inputs, is_flat = read_inputs(X, self.sizes[0])
        if type(inputs) is not list:
            return self.unit_values(inputs)[:, self.layers[-1].units].copy()
        outputs = self._row_step(np.array(inputs))
        return outputs if is_flat else outputs[None]

    @functools.cached_property
    def _row_step(self) -> Callable[[Floats], Floats]:
        """A function from one checked row to its outputs, with the bits of `unit_values`."""
        if type(self) is Network and self.bits:
            scaler, sums_of = input_scaler(self.scaling, self.n_inputs), whole_step(self)
            inputs_of, last_function = scaler.apply if self.scaling else rounded_inputs, self.output
            return lambda row: activate(last_function, sums_of(inputs_of(row))[None])[0]
        if type(self) is not Network or not self.has_link_list():
            return lambda row: self.unit_values(row[None])[0, self.layers[-1].units].copy()
        *hidden, (last, last_biases) = [(x[:, :-1].copy(), x[:, -1]) for x in self.matrices()]
        table = as_table(self.scaling, self.n_inputs) if self.scaling else None
        function, shortcuts = ACTIVATIONS[str(self.activation)].value, self.shortcuts
        output = self.output

        def outputs_of(values: Floats) -> Floats:
            if table is not None:
                values = (values - table[0]) * table[1]
            for matrix, biases in hidden:
                units = function(matrix.dot(values) + biases)
                values = np.concatenate((values, units)) if shortcuts else units
            sums: Floats = last.dot(values) + last_biases
            return sums if output is None else activate(output, sums[None])[0]

        return outputs_of

    def unit_values(self, X: ArrayLike) -> Floats:
        """Return the value of every unit, inputs included, (rows, units).

        Args:
            X: The inputs before any scaling, (rows, inputs).
        """
        inputs = parts.input_rows(X, self.sizes[0], None if self.bits else self.scaling)
        if self.bits and self.scaling:
            inputs = input_scaler(self.scaling, self.n_inputs).apply(inputs)
        values = np.empty((len(inputs), sum(self.sizes)))
        values[:, : self.sizes[0]] = inputs
        values[:, self.layers[-1].units] = activate(self.output, propagate(self, values))
        return values

    def raw_step(self, inputs: Floats, memory: Any = None) -> tuple[Floats, None]:
        values = np.empty((len(inputs), sum(self.sizes)))
        values[:, : self.sizes[0]] = inputs
        return propagate(self, values), None

    def carries_memory(self) -> bool:
        return False

    def has_link_list(self) -> bool:
        return not self.bits and self.is_plain_data()

    def is_plain_data(self) -> bool:
        return not (callable(self.activation) or callable(self.output))

    def link_list(self) -> Links:
        if self.bits:
            raise InputError("A list of links cannot hold bits. Use network.replace(bits=None).")
        genes, units = np.flatnonzero(self.mask), sum(self.sizes)
        sources = self.sources[genes] % (units + 1)
        starts = np.searchsorted(self.targets[genes], np.arange(units + 1))
        hidden = [str(self.activation)] * sum(self.sizes[1:-1])
        return self._link_list(genes, sources, starts, hidden, np.empty(0, dtype=np.intp))

    def initialized(self, rng: Generator | int | None = None) -> Self:
        """Return a copy with freshly drawn weights."""
        fans = np.empty(self.n_genes, dtype=np.intp)
        for layer in self.layers:
            fans[layer.genes] = layer.fan_in + layer.width
        return self.replace(weights=parts.drawn_weights(self.init, self.init_scale, fans, rng))

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        """Return a copy in which the genes at the indices `block` have new values."""
        weights = self.weights.copy()
        # This is twice as fast as casting in place.
        weights[block] = np.asarray(genes, dtype=np.float64)
        weights[~self.mask] = 0.0
        return self._with(weights)

    def without(self, genes: Indices) -> Self:
        """Return a copy from which some links or biases are removed, by masking them.

        Args:
            genes: The indices of the genes to mask.
        """
        mask = self.mask.copy()
        mask[genes] = False
        mask.setflags(write=False)
        return self._with(np.where(mask, self.weights, 0.0), mask=mask)

    def _identity(self) -> tuple[object, ...]:
        shape = self.sizes, self.shortcuts, self.activation, self.mask.tobytes(), self.bits
        return *shape, *super()._identity()

    def __repr__(self) -> str:
        shortcuts = " with shortcuts" if self.shortcuts else ""
        bits = f" of {self.bits} bits" if self.bits else ""
        return (
            f"<Network {self.topology}{shortcuts}, {self.n_weights} "
            f"links{bits}, activation={self.activation!r}, output={self.output!r}>"
        )


def bits_of(network: object) -> int | None:
    """Return the `bits` of a `Network`, and None for any other kind of network."""
    return network.bits if isinstance(network, Network) else None


def propagate(network: Network, values: Floats, first: int = 0) -> Floats:
    """Compute the outputs' sums, (rows, outputs), before the output function.

    `values`, (rows, units), holds the units that come before layer `first`. The later hidden
    units are filled in.
    """
    if network.bits:
        return propagate_whole(network, values, first)
    for layer, matrix in zip(network.layers[first:], network.matrices()[first:], strict=True):
        sums: Floats = values[:, layer.sources] @ matrix[:, :-1].T + matrix[:, -1]
        if layer is not network.layers[-1]:
            values[:, layer.units] = activate(network.activation, sums)
    return sums

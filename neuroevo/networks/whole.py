"""The arithmetic of a network in whole numbers, as `Network(bits=...)` and its C export compute it.

A unit's value is a whole number of 256ths, a unit's scale a whole number of 4096ths, and a weight a
small whole number times that scale. Float64 holds every product and sum of such numbers exactly,
so NumPy's matrix products give the bits of the C file, in whatever order they add.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.activations import Activation, activate
from neuroevo.networks.layout import layout_of

Layered: TypeAlias = Any  # This is a `Network`, whose module imports this one.

# The whole numbers that stand for 1: in a unit's value or bias, in a scale, and in a sum.
UNIT, SCALE, SUM = 2**8, 2**12, 2**20
LARGEST_UNIT = 2**15 - 1
LARGEST_WEIGHT, LARGEST_BIAS, LARGEST_SUM = 255.0, 2047.0, 2047.0
# The largest scale, in root mean squares of the unit's weights. Trained networks lose least so.
_BEST_STEPS = {3: 0.8, 4: 0.43, 5: 0.23}
# A unit whose levels' sizes add up to no more than this keeps its sum within 32 bits.
_LEVELS_IN_A_SUM = 2**16
# A table of an activation covers the sums within this.
_WIDEST_TABLE = 16


class WholeWeights(NamedTuple):
    """A genome in whole numbers, which are held as floats.

    Attributes:
        levels: Each link's weight in its unit's scale, (genes,); 0 for a bias.
        scales: Each unit's scale in 4096ths, (units after the inputs,).
        biases: Each unit's bias in 256ths, (units after the inputs,).
    """

    levels: Floats
    scales: Floats
    biases: Floats


@functools.lru_cache(maxsize=128)
def _rows(sizes: tuple[int, ...], shortcuts: bool) -> tuple[Indices, Indices, Indices]:
    """Return each unit's first gene, its number of genes, and its bias."""
    counts = np.bincount(layout_of(sizes, shortcuts).targets)[sizes[0] :]
    return counts.cumsum() - counts, counts, counts.cumsum() - 1


def whole_weights(network: Layered, weights: Floats) -> WholeWeights:
    """Round a genome, (genes,), to the network's `bits`.

    With 2 bits, a weight below 0.7 of its unit's mean size is 0, and the scale is the mean size of
    the others (Li and Liu, arXiv:1605.04711). With 3 to 5 bits the scale clips outliers, and with
    more it reaches the largest weight.
    """
    starts, counts, bias_genes = _rows(network.sizes, network.shortcuts)
    top, weights = 2 ** (network.bits - 1) - 1, np.multiply(weights, network.mask, dtype=float)
    biases = np.rint(within(weights[bias_genes], LARGEST_BIAS) * UNIT)
    weights[bias_genes] = 0.0
    sizes = np.minimum(np.abs(weights), LARGEST_WEIGHT)
    live = np.sign(sizes)  # A weight of 0 counts as absent, so adding one changes nothing.

    def mean(values: Floats, counted: Floats) -> Floats:
        return np.add.reduceat(values, starts) / np.maximum(np.add.reduceat(counted, starts), 1)

    if top == 1:
        kept = (sizes > (0.7 * mean(sizes, live)).repeat(counts)).astype(float)
        scales = np.rint(mean(sizes * kept, kept) * SCALE)
        return WholeWeights(np.copysign(kept, weights), scales, biases)
    steps = np.maximum.reduceat(sizes, starts) / top
    if network.bits in _BEST_STEPS:
        steps = np.minimum(steps, _BEST_STEPS[network.bits] * np.sqrt(mean(sizes * sizes, live)))
    if top * counts.max() > _LEVELS_IN_A_SUM:  # Rounding adds a half to each level, or doubles it.
        room = np.maximum(_LEVELS_IN_A_SUM - counts / 2, _LEVELS_IN_A_SUM / 2)
        steps = np.maximum(steps, np.add.reduceat(sizes, starts) / room)
    scales = np.maximum(np.ceil(steps * SCALE), 1)
    levels = within(np.rint(weights * (SCALE / scales).repeat(counts)), top)
    return WholeWeights(levels, scales, biases)


def rounded_weights(network: Layered, weights: Floats) -> Floats:
    """Return the real value of each rounded weight and bias of a genome, (genes,), in float64."""
    levels, scales, biases = whole_weights(network, weights)
    _, counts, bias_genes = _rows(network.sizes, network.shortcuts)
    rounded = levels * (scales / SCALE).repeat(counts)
    rounded[bias_genes] = biases / UNIT
    return rounded


def rounded_inputs(X: Floats) -> Floats:
    """Return the input units' real values: the nearest 256ths, which end just short of 128."""
    return within(np.rint(X * UNIT), LARGEST_UNIT) / UNIT


def staircase(network: Layered) -> tuple[int, Floats]:
    """Return the hidden units' function as a table: the steps in a sum of 1, and the values.

    The sum z has the value `values[clip(floor(z * steps) + len(values) // 2, 0, len(values) - 1)]`.
    """
    return table_of(network.activation, network.bits)


def table_of(function: Activation, bits: int | None) -> tuple[int, Floats]:
    """Return any function as a table, in the form of `staircase`. More bits get finer steps."""
    assert bits
    make = _table if isinstance(function, Hashable) else _table.__wrapped__
    return make(function, 8 << min(bits // 2, 3))


@functools.lru_cache(maxsize=32)
def _table(function: Activation, steps: int) -> tuple[int, Floats]:
    if function in ("identity", "relu"):
        steps, sums = UNIT, np.arange(-LARGEST_UNIT - 1, LARGEST_UNIT + 1) / UNIT
    else:
        sums = (np.arange(-_WIDEST_TABLE * steps, _WIDEST_TABLE * steps) + 0.5) / steps
    values = rounded_inputs(activate(function, sums[:, None])[:, 0])
    side_by_side = rounded_inputs(activate(function, sums.reshape(-1, 2))).ravel()
    if not np.allclose(values, side_by_side, rtol=0, atol=1 / UNIT, equal_nan=True):
        raise InputError(
            "With bits, the activation becomes a table, so a unit's value must follow from its own "
            "sum alone. This one depends on other units or rows. Give another, or leave bits out."
        )
    if np.isnan(values).any():
        raise InputError(
            f"With bits, the activation becomes a table of the sums within {_WIDEST_TABLE}, but it "
            f"gives NaN at {sums[np.isnan(values)][0]:g}. Give a function that has a value there."
        )
    if function in ("tanh", "logistic", "gaussian", "sine"):  # Each size then fits in a byte.
        values = within(values, 1 - 1 / UNIT)
    changes, half = np.flatnonzero(np.diff(values)) + 1, len(values) // 2
    reach = int(np.abs(changes - half).max(initial=0)) + 1
    values = values[max(half - reach, 0) : half + reach]
    values.flags.writeable = False
    return steps, values


def stepped(sums: Floats, steps: int, values: Floats) -> Floats:
    """Look sums up in a staircase. A NaN stays a NaN."""
    places = np.fmax(np.floor(sums * steps) + len(values) // 2, 0)
    return np.asarray(values.take(places.astype(np.intp), mode="clip") + 0 * sums)


def propagate_whole(network: Layered, values: Floats, first: int = 0) -> Floats:
    """Return the outputs' sums, within what 32 bits hold. The arguments are as for `propagate`."""
    weights, stairs = rounded_weights(network, network.weights), staircase(network)
    if not first:
        values[:, : network.n_inputs] = rounded_inputs(values[:, : network.n_inputs])
    for layer in network.layers[first:]:
        matrix = weights[layer.genes].reshape(layer.width, -1)
        sums: Floats = values[:, layer.sources] @ matrix[:, :-1].T + matrix[:, -1]
        if layer is not network.layers[-1]:
            values[:, layer.units] = stepped(sums, *stairs)
    return within(sums, LARGEST_SUM)


def whole_step(network: Layered) -> Callable[[Floats], Floats]:
    """Prepare a quick function from rounded inputs, (..., inputs), to the outputs' sums."""
    weights, (steps, table) = rounded_weights(network, network.weights), staircase(network)
    *hidden, last = (weights[x.genes].reshape(x.width, -1).T.copy() for x in network.layers)
    # These give places in the table. Truncating them differs from flooring only where they clip.
    layers = [(x[:-1] * steps, x[-1] * steps + len(table) // 2) for x in hidden]
    # The table would hide a weight that is NaN, so the outputs' biases pass it on.
    last_matrix, last_biases, shortcuts = last[:-1], last[-1] + 0 * weights.sum(), network.shortcuts

    def sums_of(values: Floats) -> Floats:
        for matrix, biases in layers:
            units = table.take((values.dot(matrix) + biases).astype(np.intp), mode="clip")
            values = np.concatenate((values, units), axis=-1) if shortcuts else units
        return within(values.dot(last_matrix) + last_biases, LARGEST_SUM)

    return sums_of


def within(values: Floats, limit: float) -> Floats:
    """Clip values to a limit on either side of 0."""
    return np.minimum(np.maximum(values, -limit), limit)  # This is quicker than `clip`.

"""The arithmetic of a network in whole numbers, as `Network(bits=...)` and its C export compute it.

A unit's value is a whole number of 256ths, a unit's scale a whole number of 4096ths, and a weight a
small whole number times that scale. Float64 holds every product and sum of such numbers exactly,
so NumPy's matrix products give the bits of the C file, in whatever order they add.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.activations import Activation, activate
from neuroevo.networks.layout import layout_of

if TYPE_CHECKING:
    from neuroevo.networks.network import Network

# The whole numbers that stand for 1: in a unit's value or bias, in a scale, and in a sum.
UNIT, SCALE, SUM = 2**8, 2**12, 2**20
LARGEST_UNIT = 2**15 - 1
LARGEST_WEIGHT, LARGEST_BIAS, LARGEST_SUM = 255.0, 2047.0, 2047.0
# The distance between levels that rounds normal weights best, in root mean squares (Max, 1960).
_BEST_STEPS = {3: 0.65, 4: 0.35, 5: 0.19}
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


def whole_weights(network: Network, weights: Floats) -> WholeWeights:
    """Round a genome, (genes,), to the network's `bits`.

    With 2 bits, a weight below 0.7 of its unit's mean size is 0, and the scale is the mean size of
    the others (Li and Liu, arXiv:1605.04711). With 3 to 5 bits the scale clips outliers, and with
    more it reaches the largest weight.
    """
    assert network.bits
    starts, counts, bias_genes = _rows(network.sizes, network.shortcuts)
    top, live = 2 ** (network.bits - 1) - 1, network.mask.astype(float)
    weights = weights * live
    biases = np.rint(_within(weights[bias_genes], LARGEST_BIAS) * UNIT)
    weights[bias_genes] = live[bias_genes] = 0.0
    sizes = np.minimum(np.abs(weights), LARGEST_WEIGHT)

    def mean(values: Floats, counted: Floats) -> Floats:
        return np.add.reduceat(values, starts) / np.maximum(np.add.reduceat(counted, starts), 1)

    if top == 1:
        kept = (sizes > (0.7 * mean(sizes, live)).repeat(counts)).astype(float)
        scales = np.rint(mean(sizes * kept, kept) * SCALE)
        return WholeWeights(np.copysign(kept, weights), scales, biases)
    steps = np.maximum.reduceat(sizes, starts) / top
    if network.bits in _BEST_STEPS:
        steps = np.minimum(steps, _BEST_STEPS[network.bits] * np.sqrt(mean(sizes * sizes, live)))
    scales = np.maximum(np.ceil(steps * SCALE), 1)
    levels = _within(np.rint(weights * (SCALE / scales).repeat(counts)), top)
    return WholeWeights(levels, scales, biases)


def rounded_weights(network: Network, weights: Floats) -> Floats:
    """Return the real value of each rounded weight and bias of a genome, (genes,), in float64."""
    levels, scales, biases = whole_weights(network, weights)
    _, counts, bias_genes = _rows(network.sizes, network.shortcuts)
    rounded = levels * (scales / SCALE).repeat(counts)
    rounded[bias_genes] = biases / UNIT
    return rounded


def rounded_inputs(X: Floats) -> Floats:
    """Return the input units' real values: the nearest 256ths, which end just short of 128."""
    return _within(np.rint(X * UNIT), LARGEST_UNIT) / UNIT


def staircase(network: Network) -> tuple[int, Floats]:
    """Return the hidden units' function as a table: the steps in a sum of 1, and the values.

    The sum z has the value `values[clip(floor(z * steps) + len(values) // 2, 0, len(values) - 1)]`.
    """
    return table_of(network.activation, network.bits)


def table_of(function: Activation, bits: int | None) -> tuple[int, Floats]:
    """Do as `staircase` does, for any function. More bits get finer steps."""
    assert bits
    # A user's function need not be hashable.
    return (_table if function.__hash__ else _table.__wrapped__)(function, 8 << min(bits // 2, 3))


@functools.lru_cache(maxsize=32)
def _table(function: Activation, steps: int) -> tuple[int, Floats]:
    if function in ("identity", "relu"):
        steps, sums = UNIT, np.arange(-LARGEST_UNIT - 1, LARGEST_UNIT + 1) / UNIT
    else:
        sums = (np.arange(-_WIDEST_TABLE * steps, _WIDEST_TABLE * steps) + 0.5) / steps
    values = rounded_inputs(activate(function, sums[:, None])[:, 0])
    if np.isnan(values).any():
        raise InputError(
            f"With bits, the activation becomes a table of the sums within {_WIDEST_TABLE}, but it "
            f"gives NaN at {sums[np.isnan(values)][0]:g}. Give a function that has a value there."
        )
    if function in ("tanh", "logistic", "gaussian", "sine"):  # Each size then fits in a byte.
        values = _within(values, 1 - 1 / UNIT)
    changes, half = np.flatnonzero(np.diff(values)) + 1, len(values) // 2
    reach = int(np.abs(changes - half).max(initial=0)) + 1
    values = values[max(half - reach, 0) : half + reach]
    values.flags.writeable = False
    return steps, values


def stepped(sums: Floats, steps: int, values: Floats) -> Floats:
    """Look sums up in a staircase. A NaN stays a NaN."""
    places = np.fmax(np.floor(sums * steps) + len(values) // 2, 0)
    return np.asarray(values.take(places.astype(np.intp), mode="clip") + 0 * sums)


def propagate_whole(network: Network, values: Floats, first: int = 0) -> Floats:
    """Do the work of `propagate`. The outputs' sums are limited to what 32 bits hold."""
    weights, stairs = rounded_weights(network, network.weights), staircase(network)
    if not first:
        values[:, : network.n_inputs] = rounded_inputs(values[:, : network.n_inputs])
    for layer in network.layers[first:]:
        matrix = weights[layer.genes].reshape(layer.width, -1)
        sums: Floats = values[:, layer.sources] @ matrix[:, :-1].T + matrix[:, -1]
        if layer is not network.layers[-1]:
            values[:, layer.units] = stepped(sums, *stairs)
    return _within(sums, LARGEST_SUM)


def _within(values: Floats, limit: float) -> Floats:
    return np.minimum(np.maximum(values, -limit), limit)  # This is quicker than `clip`.

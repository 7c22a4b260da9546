"""The forward pass of dense layers, on one tile of rows at a time.

A tile is a (units, lanes) array, small enough to stay in the first-level cache from the inputs to
the loss. A plan has a row for each layer to compute; see `plan_of`.
"""

from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.activations import activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import LANES, broadcast, fma, inlined, load, new_vectors, store
from neuroevo.networks.activations import CODES, IDENTITY
from neuroevo.networks.network import Network

# ONLY is -1, or the one source that varies: the others' part of the layer's sums is cached.
GENE, SOURCE, FAN_IN, UNIT, WIDTH, ACTIVATION, ONLY = range(7)
# Numba would compile `_weigh_group` again for each plain `int`.
_FOUR, _SIX = np.intp(4), np.intp(6)


def plan_of(network: Network) -> Indices:
    """List the layers as a (layers, 7) table. The output function is left to the loss."""
    hidden = CODES[str(network.activation)]
    plan = np.array(
        [
            (x.genes.start, x.sources.start, x.fan_in, x.units.start, x.width, hidden, -1)
            for x in network.layers
        ],
        dtype=np.intp,
    )
    plan[-1, ACTIVATION] = IDENTITY
    return plan


@inlined
def new_tile(plan: Indices, weights: Floats) -> Floats:
    # Three spare units take what a layer's last group writes past its end.
    tile: Floats = new_vectors(plan[-1, UNIT] + plan[-1, WIDTH] + 3, LANES, weights.dtype)
    return tile


@inlined
def propagate(
    weights: Floats, plan: Indices, inputs: Floats, sums: Floats, index: int, tile: Floats
) -> None:
    """Fill `tile` from `inputs[index]`, which holds the units that the plan's first layer reads."""
    for k in range(inputs.shape[1]):
        store(tile, plan[0, SOURCE] + k, load(inputs, index * inputs.shape[1] + k))
    for layer in range(len(plan)):
        gene, source, fan_in = plan[layer, GENE], plan[layer, SOURCE], plan[layer, FAN_IN]
        first, width, only = plan[layer, UNIT], plan[layer, WIDTH], plan[layer, ONLY]
        if only < 0:
            weigh(weights, gene, source, fan_in, first, width, tile)
        else:
            x = load(tile, source + only)
            for unit in range(width):
                weight = broadcast(weights, gene + unit * (fan_in + 1) + only)
                store(tile, first + unit, fma(weight, x, load(sums, index * width + unit)))
        code = plan[layer, ACTIVATION]
        if code != IDENTITY:
            for unit in range(first, first + width):
                store(tile, unit, activate(code, load(tile, unit)))


@inlined
def weigh(
    weights: Floats, gene: int, source: int, fan_in: int, first: int, width: int, tile: Floats
) -> None:
    """Compute a layer's sums in groups of units that fill the multipliers and fit the registers."""
    unit, last = 0, gene + (width - 1) * (fan_in + 1)
    while unit < width:
        left, start = width - unit, gene + unit * (fan_in + 1)
        if left >= 5 and left != 8:
            unit += _weigh_group(_SIX, weights, start, last, source, fan_in, first + unit, tile)
        else:
            unit += _weigh_group(_FOUR, weights, start, last, source, fan_in, first + unit, tile)


@inlined
def _weigh_group(
    size: Any, weights: Floats, a: int, last: int, source: int, fan_in: int, unit: int, tile: Floats
) -> Any:
    """Compute `size` units' sums. `size` is a constant, so the compiler drops the other sums."""
    b = min(a + fan_in + 1, last)
    c = min(b + fan_in + 1, last)
    d = min(c + fan_in + 1, last)
    e = min(d + fan_in + 1, last)
    f = min(e + fan_in + 1, last)
    sum_a, sum_b = broadcast(weights, a + fan_in), broadcast(weights, b + fan_in)
    sum_c, sum_d = broadcast(weights, c + fan_in), broadcast(weights, d + fan_in)
    sum_e, sum_f = broadcast(weights, e + fan_in), broadcast(weights, f + fan_in)
    for k in range(fan_in):
        x = load(tile, source + k)
        sum_a = fma(broadcast(weights, a + k), x, sum_a)
        sum_b = fma(broadcast(weights, b + k), x, sum_b)
        sum_c = fma(broadcast(weights, c + k), x, sum_c)
        sum_d = fma(broadcast(weights, d + k), x, sum_d)
        sum_e = fma(broadcast(weights, e + k), x, sum_e)
        sum_f = fma(broadcast(weights, f + k), x, sum_f)
    store(tile, unit, sum_a)
    store(tile, unit + 1, sum_b)
    store(tile, unit + 2, sum_c)
    store(tile, unit + 3, sum_d)
    if size == 6:
        store(tile, unit + 4, sum_e)
        store(tile, unit + 5, sum_f)
    return size


def frozen_units(weights: Floats, plan: Indices, inputs: Floats, source: int) -> Floats:
    """Compute the values of the units from `source` to the plan's end, (tiles, units, lanes)."""
    return _frozen_vectors(weights, plan, inputs, source).reshape(len(inputs), -1, LANES)


@kernel
def _frozen_vectors(weights: Floats, plan: Indices, inputs: Floats, source: int) -> Floats:
    tile = new_tile(plan, weights)
    count = plan[-1, UNIT] + plan[-1, WIDTH] - source
    frozen: Floats = new_vectors(len(inputs) * count, LANES, weights.dtype)
    for index in range(len(inputs)):
        propagate(weights, plan, inputs, inputs, index, tile)
        for k in range(count):
            store(frozen, index * count + k, load(tile, source + k))
    return frozen

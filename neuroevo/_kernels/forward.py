"""The forward pass, on one tile of 16 rows at a time.

A tile is a (units, 16) array, small enough to stay in the first-level cache from the inputs to
the loss. A plan has a row for each layer to compute; see `plan_of`.
"""

import numpy as np

from neuroevo._kernels.elementary import CODES, IDENTITY, activate
from neuroevo._kernels.simd import LANES, broadcast, fma, inlined, kernel, load, store
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices

GENE, SOURCE, FAN_IN, UNIT, WIDTH, ACTIVATION = range(6)


def plan_of(network: Network) -> Indices:
    """The layers as a (layers, 6) table. The output function is left to the loss."""
    hidden = CODES[str(network.activation)]
    plan = np.array(
        [
            (x.genes.start, x.sources.start, x.fan_in, x.units.start, x.width, hidden)
            for x in network.layers
        ],
        dtype=np.intp,
    )
    plan[-1, ACTIVATION] = IDENTITY
    return plan


@inlined
def new_tile(plan: Indices) -> Floats:
    # Three spare units take what a layer's last group of four writes past its end.
    return np.empty((plan[-1, UNIT] + plan[-1, WIDTH] + 3, LANES), dtype=np.float32)


@inlined
def propagate(weights: Floats, plan: Indices, inputs: Floats, index: int, tile: Floats) -> None:
    """Fill `tile` from `inputs[index]`, which holds the units that the plan's first layer reads."""
    for k in range(inputs.shape[1]):
        store(tile, plan[0, SOURCE] + k, load(inputs, index * inputs.shape[1] + k))
    for layer in range(len(plan)):
        gene, source, fan_in = plan[layer, GENE], plan[layer, SOURCE], plan[layer, FAN_IN]
        first, width = plan[layer, UNIT], plan[layer, WIDTH]
        last = gene + (width - 1) * (fan_in + 1)
        # Four units at once keep the multipliers busy; fewer would take just as long.
        for unit in range(0, width, 4):
            a = gene + unit * (fan_in + 1)
            b = min(a + fan_in + 1, last)
            c = min(b + fan_in + 1, last)
            d = min(c + fan_in + 1, last)
            sum_a, sum_b = broadcast(weights, a + fan_in), broadcast(weights, b + fan_in)
            sum_c, sum_d = broadcast(weights, c + fan_in), broadcast(weights, d + fan_in)
            for k in range(fan_in):
                x = load(tile, source + k)
                sum_a = fma(broadcast(weights, a + k), x, sum_a)
                sum_b = fma(broadcast(weights, b + k), x, sum_b)
                sum_c = fma(broadcast(weights, c + k), x, sum_c)
                sum_d = fma(broadcast(weights, d + k), x, sum_d)
            store(tile, first + unit, sum_a)
            store(tile, first + unit + 1, sum_b)
            store(tile, first + unit + 2, sum_c)
            store(tile, first + unit + 3, sum_d)
        code = plan[layer, ACTIVATION]
        for unit in range(first, first + width):
            store(tile, unit, activate(code, load(tile, unit)))


@kernel
def frozen_units(weights: Floats, plan: Indices, inputs: Floats, source: int) -> Floats:
    """The values of the units from `source` to the plan's end, (tiles, units, 16)."""
    tile = new_tile(plan)
    count = plan[-1, UNIT] + plan[-1, WIDTH] - source
    frozen = np.empty((len(inputs), count, LANES), dtype=np.float32)
    for index in range(len(inputs)):
        propagate(weights, plan, inputs, index, tile)
        for k in range(count):
            store(frozen, index * count + k, load(tile, source + k))
    return frozen

"""Varying each layer's sums for every row of a minibatch, and crediting the weights for it."""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.activations import activate
from neuroevo.kernels.elementary import log
from neuroevo.kernels.forward import (
    ACTIVATION,
    FAN_IN,
    GENE,
    SOURCE,
    UNIT,
    WIDTH,
    new_tile,
    weigh,
)
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import LOSSES, losses_with
from neuroevo.kernels.simd import (
    LANES,
    Vector,
    absolute,
    filled,
    fma,
    load,
    maximum,
    minimum,
    new_vectors,
    store,
    total,
    uncounted,
    where_above,
)
from neuroevo.networks.activations import CODES, IDENTITY, SOFTMAX

ERROR_RATE = len(LOSSES)
ROW_LOSSES = {**LOSSES, "accuracy": ERROR_RATE}
_TANH = CODES["tanh"]
_smooth_losses = losses_with(load, log)


@kernel
def varied_slopes(
    weights: Floats,
    plan: Indices,
    table: Floats,
    rows: Indices,
    noise: Floats,
    sigmas: Floats,
    stairs: Floats,
    steps: int,
    output: int,
    loss: int,
) -> Floats:
    """Return the sum over rows and pairs of each gene's credit, (genes,).

    Args:
        table: The inputs and then the targets, (all rows, inputs + outputs).
        rows: The minibatch, in whole tiles. A row that only fills a tile has no noise.
        noise: (pairs, units after the inputs, rows).
        stairs, steps: The `staircase` of a network in whole numbers. Other networks have no stairs.
    """
    if rows.min() < 0 or rows.max() >= len(table):
        raise IndexError("The table has no such row.")
    tiles, inputs, varied = len(rows) // LANES, plan[0, UNIT], noise.shape[1]
    tile, first_output = new_tile(plan, weights), plan[-1, UNIT]
    sums = new_vectors(first_output + plan[-1, WIDTH], LANES, weights.dtype)
    targets = new_vectors(plan[-1, WIDTH], LANES, weights.dtype).reshape(1, -1, LANES)
    values = new_vectors(first_output * tiles, LANES, weights.dtype)
    credit = new_vectors(varied * tiles, LANES, weights.dtype)
    credit[:] = 0.0
    for index in range(tiles):
        _gather(table, rows, index, inputs, tile, targets)
        for layer in range(len(plan)):
            _weigh_layer(weights, plan, layer, tile)
            for unit in range(plan[layer, UNIT], plan[layer, UNIT] + plan[layer, WIDTH]):
                store(sums, unit, load(tile, unit))
            _activate_layer(plan, layer, stairs, steps, tile)
        for unit in range(first_output):
            store(values, unit * tiles + index, load(tile, unit))
        # Going from the outputs back leaves the units before the varied layer as they were.
        for layer in range(len(plan) - 1, -1, -1):
            first, width = plan[layer, UNIT], plan[layer, WIDTH]
            own = (first - inputs) * tiles + index
            for pair in range(len(noise)):
                drawn, gap = pair * varied * tiles + own, filled(load(tile, 0), 0.0)
                for sign in (1.0, -1.0):
                    sigma = filled(gap, sign * sigmas[layer])
                    for k in range(width):
                        moved = fma(load(noise, drawn + k * tiles), sigma, load(sums, first + k))
                        store(tile, first + k, moved)
                    for later in range(layer + 1, len(plan)):
                        _activate_layer(plan, later - 1, stairs, steps, tile)
                        _weigh_layer(weights, plan, later, tile)
                    gap = fma(_losses(tile, first_output, targets, output, loss), sign, gap)
                gap = where_above(np.inf, absolute(gap), gap) * (0.5 / sigmas[layer])
                for k in range(width):
                    at = own + k * tiles
                    store(credit, at, fma(gap, load(noise, drawn + k * tiles), load(credit, at)))
    slopes: Floats = np.empty_like(weights)
    for layer in range(len(plan)):
        _credit_genes(plan, layer, values, credit, tiles, slopes)
    return slopes


@uncounted
def _gather(
    table: Floats, rows: Indices, index: int, inputs: int, tile: Floats, targets: Floats
) -> None:
    for lane in range(LANES):
        row = table[rows[index * LANES + lane]]
        for k in range(inputs):
            tile[np.uintp(k), lane] = row[np.uintp(k)]
        for k in range(targets.shape[1]):
            targets[0, k, lane] = row[np.uintp(inputs + k)]


@uncounted
def _weigh_layer(weights: Floats, plan: Indices, layer: int, tile: Floats) -> None:
    gene, source, fan_in = plan[layer, GENE], plan[layer, SOURCE], plan[layer, FAN_IN]
    weigh(weights, gene, source, fan_in, plan[layer, UNIT], plan[layer, WIDTH], tile)


@uncounted
def _activate_layer(plan: Indices, layer: int, stairs: Floats, steps: int, tile: Floats) -> None:
    first, width, code = plan[layer, UNIT], plan[layer, WIDTH], plan[layer, ACTIVATION]
    if len(stairs) and layer < len(plan) - 1:
        for unit in range(first, first + width):
            place = fma(load(tile, unit), steps, len(stairs) // 2)
            store(tile, unit, minimum(maximum(place, 0.0), len(stairs) - 1))
        for unit in range(first, first + width):
            for lane in range(LANES):
                tile[np.uintp(unit), lane] = stairs[np.uint32(tile[np.uintp(unit), lane])]
    elif code != IDENTITY:
        for unit in range(first, first + width):
            store(tile, unit, activate(code, load(tile, unit)))


@uncounted
def _losses(tile: Floats, first: int, targets: Floats, output: int, loss: int) -> Vector:
    if loss != ERROR_RATE:
        return _smooth_losses(tile, first, targets, 0, output, loss)
    code, middle = IDENTITY if output == SOFTMAX else output, 0.0 if output == _TANH else 0.5
    peak = activate(code, load(tile, first))
    one = filled(peak, 1.0)
    if targets.shape[1] == 1:
        return absolute(where_above(peak, middle, one) - maximum(load(targets, 0), 0.0))
    answered = load(targets, 0)  # The target of the first of the largest outputs.
    for k in range(1, targets.shape[1]):
        value = activate(code, load(tile, first + k))
        answered = answered + where_above(value, peak, load(targets, k) - answered)
        peak = maximum(value, peak)
    return where_above(0.5, answered, one)


@uncounted
def _credit_genes(
    plan: Indices, layer: int, values: Floats, credit: Floats, tiles: int, slopes: Floats
) -> None:
    """Give each weight the sum over the rows of its source's value times its unit's credit."""
    fan_in, zero = plan[layer, FAN_IN], filled(load(credit, 0), 0.0)
    for k in range(plan[layer, WIDTH]):
        gene = np.uintp(plan[layer, GENE] + k * (fan_in + 1))
        own = (plan[layer, UNIT] - plan[0, UNIT] + k) * tiles
        for source in range(fan_in):
            read, summed = (plan[layer, SOURCE] + source) * tiles, zero
            for index in range(tiles):
                summed = fma(load(values, read + index), load(credit, own + index), summed)
            slopes[gene + np.uintp(source)] = total(summed)
        summed = zero
        for index in range(tiles):
            summed = summed + load(credit, own + index)
        slopes[gene + np.uintp(fan_in)] = total(summed)

"""The kernel that computes gradients and curvature, link by link, in the data's precision.

`problems/data/reference.py` is the plain version.
"""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.activations import slope
from neuroevo.kernels.differentiator import DIAGONAL, GRADIENT, LOSS, Differentiator, blank
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import LOG_LOSS, LOSSES, wide_row_losses
from neuroevo.kernels.simd import (
    WIDE_LANES,
    Vector,
    absolute,
    filled,
    fma,
    inlined,
    load_wide,
    new_vectors,
    sqrt,
    store,
    total,
    where_above,
)
from neuroevo.kernels.sparse import Wiring, new_values, propagate_links
from neuroevo.kernels.tiles import LARGEST_WEIGHT, Tiles
from neuroevo.networks.activations import CODES, SOFTMAX
from neuroevo.networks.network import Network


def kernel_differentiator(
    network: Network, data: Tiles, loss: str, reference: Differentiator
) -> Differentiator:
    """Return a `Differentiator` that falls back on `reference` where float32 cannot be trusted."""
    codes = CODES[str(network.output)], LOSSES[loss]
    arguments = network.link_list().wiring, data.inputs, data.targets, data.shares, *codes

    def differentiate(genes: Floats, order: int) -> tuple[float, Floats, Floats]:
        gradient, curvature = blank(len(genes), order)
        mean = _differentiate(genes, order, gradient, curvature, *arguments)
        return (mean, gradient, curvature) if mean < np.inf else reference(genes, order)

    return differentiate


@kernel
def _differentiate(
    genes: Floats,
    order: int,
    gradient: Floats,
    curvature: Floats,
    wiring: Wiring,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    output: int,
    loss: int,
) -> float:
    """Return the loss, or NaN, and add the derivatives into `gradient` and `curvature`."""
    sources, starts, activations, _ = wiring
    weights = np.empty(len(genes), dtype=inputs.dtype)
    for gene in range(len(genes)):
        if not abs(genes[gene]) <= LARGEST_WEIGHT:
            return np.nan
        weights[gene] = genes[gene]
    units, n_inputs, width = len(starts) - 1, inputs.shape[1], targets.shape[1]
    first = units - width
    values = new_values(starts, weights)
    deltas = new_vectors(units, WIDE_LANES, inputs.dtype)
    columns = new_vectors(len(genes) if order > GRADIENT else 0, WIDE_LANES, inputs.dtype)
    present = np.empty(len(columns), dtype=np.intp)
    zero = filled(load_wide(shares, 0), 0.0)
    summed = 0.0
    for index in range(len(inputs)):
        propagate_links(weights, wiring, inputs, index, values, first)
        share = load_wide(shares, index)
        summed += total(share * wide_row_losses(values, first, targets, index, output, loss))
        # Pass -1 carries the errors back, for the gradient. Pass k carries output k back, for its
        # rows of the Jacobian.
        for k in range(-1, -1 if order == LOSS else 0 if order == GRADIENT else width):
            _seed(deltas, values, targets, index, share, k, output, loss)
            for unit in range(n_inputs, first):
                store(deltas, unit, zero)
            count = 0
            for unit in range(units - 1, n_inputs - 1, -1):
                if starts[unit] == starts[unit + 1]:
                    continue
                delta = load_wide(deltas, unit)
                if unit < first:
                    delta = delta * slope(activations[unit], load_wide(values, unit))
                # Smaller numbers would square to subnormal ones, which are very slow.
                delta = where_above(absolute(delta), 1e-17, delta)
                if k >= 0 and total(absolute(delta)) == 0.0:
                    continue
                for gene in range(starts[unit + 1] - 1, starts[unit] - 1, -1):
                    source = sources[gene]
                    column = delta * load_wide(values, source)
                    if k < 0:
                        gradient[gene] += total(column)
                    else:
                        store(columns, count, column)
                        present[count] = gene
                        count += 1
                    if n_inputs <= source < first:
                        store(deltas, source, fma(weights[gene], delta, load_wide(deltas, source)))
            _add_products(curvature, columns, present, count, order == DIAGONAL)
    for row in range(len(curvature)):
        for gene in range(len(genes)):
            summed += 0.0 * curvature[row, gene]  # NaN after an overflow.
        for gene in range(row):
            curvature[gene, row] = curvature[row, gene]
    for gene in range(len(gradient)):
        summed += 0.0 * gradient[gene]
    return summed


@inlined
def _seed(
    deltas: Floats,
    values: Floats,
    targets: Floats,
    index: int,
    share: Vector,
    k: int,
    output: int,
    loss: int,
) -> None:
    """Set the derivatives by the outputs' sums that pass k carries back."""
    width = targets.shape[1]
    first = len(deltas) - width
    factor = share if loss == LOG_LOSS else share * (2 / width)
    mean = filled(share, 0.0)
    if k >= 0:
        factor = sqrt(factor)
        if loss == LOG_LOSS:
            # The square root of the loss's curvature by the outputs, which makes it a square too.
            value = load_wide(values, first + k)
            spread = value if output == SOFTMAX else value * (1.0 - value)
            factor = where_above(spread, 1e-30, factor / sqrt(spread))
    for j in range(width):
        value = load_wide(values, first + j)
        if k < 0:
            pull = factor * (value - load_wide(targets, index * width + j))
        else:
            pull = factor * (1.0 if j == k else 0.0)
        store(deltas, first + j, pull)
        mean = fma(pull, value, mean)
    if k < 0 and loss == LOG_LOSS:
        return
    for j in range(first, first + width):
        pull, value = load_wide(deltas, j), load_wide(values, j)
        store(
            deltas, j, value * (pull - mean) if output == SOFTMAX else pull * slope(output, value)
        )


@inlined
def _add_products(
    curvature: Floats, columns: Floats, present: Indices, count: int, diagonal: bool
) -> None:
    """Add to the lower triangle of J'J, or to its diagonal. `present` lists genes downwards."""
    for i in range(count):
        column = load_wide(columns, i)
        row = curvature[0 if diagonal else present[i]]
        for j in range(i, i + 1 if diagonal else count):
            row[np.uintp(present[j])] += total(column * load_wide(columns, j))

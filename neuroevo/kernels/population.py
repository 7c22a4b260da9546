"""The loops that score a population, in the precision of the arrays that they are given.

Each adds the part of some tiles to every loss that is still finite. A loss that the precision
cannot vouch for becomes NaN, and one that passes its mark becomes infinite. Each gives the count
of NaNs, and the count of rows that it saved by stopping. The arguments that they share:

    marks: For each candidate, or empty.
    hardness: Keeps the largest term of each row, in the tiles' order. It may be empty.
    order: The row in each lane of the tiles, or empty if the rows are in their own order.
    first, rows: The number of the first of these tiles, and the rows in all the tiles.
    largest: The largest weight to vouch for.
"""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.forward import UNIT, new_tile, propagate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import row_losses, wide_row_losses
from neuroevo.kernels.simd import (
    Vector,
    load,
    load_like,
    load_wide,
    maximum,
    store,
    total,
    uncounted,
)
from neuroevo.kernels.sparse import new_values, propagate_links
from neuroevo.kernels.tiles import CHUNK_ROWS

# Sums of the same float32 terms in two orders differ by less than a millionth.
_MARGIN = 1 + 4e-6


@kernel
def add_dense_losses(
    genes: Floats,
    losses: Floats,
    marks: Floats,
    hardness: Floats,
    order: Indices,
    first: int,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    sums: Floats,
    rows: int,
    largest: float,
    runs: Indices,
    frozen: Floats,
    output: int,
    loss: int,
    plan: Indices,
) -> tuple[int, int]:
    weights, tile, saved = frozen.copy(), new_tile(plan, frozen), 0
    terms, lanes = np.empty(2 * len(order), frozen.dtype), inputs.shape[2]
    for candidate in range(len(genes)):
        if not _installed(genes, candidate, losses, runs, weights, largest):
            continue
        summed, allowed = 0.0, _allowance(marks, losses, candidate)
        for index in range(len(inputs)):
            propagate(weights, plan, inputs, sums, index, tile)
            by_row = row_losses(tile, plan[-1, UNIT], targets, index, output, loss)
            summed += _noted(by_row * load(shares, index), first + index, terms, hardness)
            if not summed <= allowed:
                break
        if summed <= allowed and len(order):
            summed = _in_own_order(terms, order, lanes, load(shares, 0))
        saved += _settled(losses, candidate, summed, allowed, rows - (first + index + 1) * lanes)
    return _count_nans(losses), saved


@kernel
def add_sparse_losses(
    genes: Floats,
    losses: Floats,
    marks: Floats,
    hardness: Floats,
    order: Indices,
    first: int,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    rows: int,
    largest: float,
    runs: Indices,
    frozen: Floats,
    output: int,
    loss: int,
    sources: Indices,
    starts: Indices,
    activations: Indices,
) -> tuple[int, int]:
    """The same over the live links alone."""
    weights, values, saved = frozen.copy(), new_values(starts, frozen), 0
    terms, lanes = np.empty(2 * len(order), frozen.dtype), inputs.shape[2]
    outputs = len(starts) - 1 - targets.shape[1]
    for candidate in range(len(genes)):
        if not _installed(genes, candidate, losses, runs, weights, largest):
            continue
        summed, allowed = 0.0, _allowance(marks, losses, candidate)
        for index in range(len(inputs)):
            propagate_links(weights, sources, starts, activations, inputs, index, values, outputs)
            by_row = wide_row_losses(values, outputs, targets, index, output, loss)
            summed += _noted(by_row * load_wide(shares, index), first + index, terms, hardness)
            if not summed <= allowed:
                break
        if summed <= allowed and len(order):
            summed = _in_own_order(terms, order, lanes, load_wide(shares, 0))
        saved += _settled(losses, candidate, summed, allowed, rows - (first + index + 1) * lanes)
    return _count_nans(losses), saved


@uncounted
def _installed(
    genes: Floats, candidate: int, losses: Floats, runs: Indices, weights: Floats, largest: float
) -> bool:
    """Copy a candidate into the genome, and tell whether it is to be scored."""
    if not losses[candidate] < np.inf:
        return False
    trusted, limit = True, weights.dtype.type(largest)
    for run in range(len(runs)):
        source, target = genes[candidate, runs[run, 0] :], weights[runs[run, 1] :]
        for k in range(runs[run, 2]):
            target[k] = source[k]
            trusted &= abs(source[k]) <= limit
    if not trusted:
        losses[candidate] = np.nan
    return trusted


@uncounted
def _allowance(marks: Floats, losses: Floats, candidate: int) -> float:
    """What these tiles may add before the candidate has lost."""
    return marks[candidate] * _MARGIN - losses[candidate] if len(marks) else np.inf


@uncounted
def _noted(term: Vector, index: int, terms: Floats, hardness: Floats) -> float:
    if len(terms):
        store(terms, index, term)
    if len(hardness):
        store(hardness, index, maximum(term, load_like(hardness, index, term)))
    summed: float = total(term)
    return summed


@uncounted
def _in_own_order(terms: Floats, order: Indices, lanes: int, like: Vector) -> float:
    """The sum of the first half of `terms`, to the bit as if the rows had never been moved."""
    own, tiles, step = terms[len(order) :], len(order) // lanes, CHUNK_ROWS // lanes
    for k in range(len(order)):
        own[np.uintp(order[k])] = terms[k]
    whole = 0.0
    for start in range(0, tiles, step):
        summed = 0.0
        for index in range(start, min(start + step, tiles)):
            summed += total(load_like(own, index, like))
        whole += summed
    return whole


@uncounted
def _settled(losses: Floats, candidate: int, summed: float, allowed: float, unread: int) -> int:
    """Enter the sum, and give the rows that the candidate need not read."""
    if not summed < np.inf:
        losses[candidate] = np.nan
    elif summed <= allowed:
        losses[candidate] += summed
    else:
        losses[candidate] = np.inf
        return max(unread, 0)
    return 0


@uncounted
def _count_nans(losses: Floats) -> int:
    count = 0
    for loss in losses:
        count += np.isnan(loss)
    return count

"""The kernel that scores a population of layered networks on a table, and may stop early."""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.forward import UNIT, new_tile, propagate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import row_losses, wide_row_losses
from neuroevo.kernels.simd import Vector, load_like, maximum, store, total, uncounted
from neuroevo.kernels.sparse import Wiring, new_values, propagate_links
from neuroevo.kernels.tiles import CHUNK_ROWS, LARGEST_WEIGHT

# No optimizer's float32 genes pass this, and the float64 functions are cut off to suit it.
LARGEST_DOUBLE = 1e39
# Sums of the same float32 terms in two orders differ by less than a millionth.
_MARGIN = 1 + 4e-6


@kernel
def add_losses(
    order: Indices,
    first: int,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    sums: Floats,
    plan: Indices | None,
    wiring: Wiring | None,
    rows: int,
    runs: Indices,
    frozen: Floats,
    output: int,
    loss: int,
    genes: Floats,
    losses: Floats,
    marks: Floats,
    hardness: Floats,
) -> tuple[int, int]:
    """Add these tiles' part to each loss that is still finite, in the precision of the arrays.

    A loss becomes NaN if that precision cannot be trusted, and infinite once it passes its mark.
    The kernel returns the count of NaNs, and the count of rows that it saved by stopping.

    Args:
        order: The row in each lane of the tiles. It is empty if the rows are in their own order.
        first, rows: The number of the first of these tiles, and the rows in all the tiles.
        sums, plan: The cached sums and the plan of a dense network; see `forward.py`.
        wiring: The links of a sparse network. Either this or the plan is None, and Numba compiles
            only the branches that belong to the other.
        runs, frozen: Where a candidate's genes go in the genome, and the rest of that genome.
        marks: The loss past which each candidate may be abandoned. It may be empty.
        hardness: Receives the largest term of each row, in the tiles' order. It may be empty.
    """
    weights, terms, saved = frozen.copy(), np.empty(2 * len(order), frozen.dtype), 0
    if plan is not None:
        values, outputs = new_tile(plan, frozen), plan[-1, UNIT]
    if wiring is not None:
        values, outputs = new_values(wiring[1], frozen), len(wiring[1]) - 1 - targets.shape[1]
    lanes = inputs.shape[2]
    for candidate in range(len(genes)):
        if not _installed(genes, candidate, losses, runs, weights):
            continue
        # The candidate has lost once these tiles add more than this to its loss.
        allowed = marks[candidate] * _MARGIN - losses[candidate] if len(marks) else np.inf
        summed = 0.0
        for index in range(len(inputs)):
            if plan is not None:
                propagate(weights, plan, inputs, sums, index, values)
                by_row = row_losses(values, outputs, targets, index, output, loss)
            if wiring is not None:
                propagate_links(weights, wiring, inputs, index, values, outputs)
                by_row = wide_row_losses(values, outputs, targets, index, output, loss)
            term = by_row * load_like(shares, index, by_row)
            summed += _noted(term, first + index, terms, hardness)
            if not summed <= allowed:
                break
        if summed <= allowed and len(order):
            summed = _in_own_order(terms, order, lanes, term)
        saved += _settled(losses, candidate, summed, allowed, rows - (first + index + 1) * lanes)
    doubtful = 0
    for value in losses:  # Unlike an operation on the array, a loop allocates nothing.
        doubtful += np.isnan(value)
    return doubtful, saved


@uncounted
def _installed(
    genes: Floats, candidate: int, losses: Floats, runs: Indices, weights: Floats
) -> bool:
    """Copy a candidate into the genome, and tell whether it is to be scored."""
    if not losses[candidate] < np.inf:
        return False
    limit = weights.dtype.type(LARGEST_WEIGHT if weights.itemsize == 4 else LARGEST_DOUBLE)
    trusted = True
    for run in range(len(runs)):
        source, target = genes[candidate, runs[run, 0] :], weights[runs[run, 1] :]
        for k in range(runs[run, 2]):
            target[k] = source[k]
            trusted &= abs(source[k]) <= limit
    if not trusted:
        losses[candidate] = np.nan
    return trusted


@uncounted
def _noted(term: Vector, index: int, terms: Floats, hardness: Floats) -> float:
    """Record one tile's terms of the loss, and return their sum."""
    if len(terms):
        store(terms, index, term)
    if len(hardness):
        store(hardness, index, maximum(term, load_like(hardness, index, term)))
    summed: float = total(term)
    return summed


@uncounted
def _in_own_order(terms: Floats, order: Indices, lanes: int, like: Vector) -> float:
    """Sum the first half of `terms`, with the same bits as if the rows had never been moved."""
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
    """Enter the sum into the loss, and return how many rows the candidate need not read."""
    if not summed < np.inf:
        losses[candidate] = np.nan
    elif summed <= allowed:
        losses[candidate] += summed
    else:
        losses[candidate] = np.inf
        return max(unread, 0)
    return 0

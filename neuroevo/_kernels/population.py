"""The loops that score a population. A loss that float32 cannot vouch for becomes NaN."""

import numpy as np

from neuroevo._kernels.forward import UNIT, new_tile, propagate
from neuroevo._kernels.lazy import kernel
from neuroevo._kernels.losses import row_losses, wide_row_losses
from neuroevo._kernels.simd import inlined, load, load_wide, total
from neuroevo._kernels.sparse import new_values, propagate_links
from neuroevo._kernels.tiles import LARGEST_WEIGHT
from neuroevo._types import Floats, Indices


@kernel
def add_dense_losses(
    genes: Floats,
    losses: Floats,
    runs: Indices,
    frozen: Floats,
    plan: Indices,
    output: int,
    loss: int,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    sums: Floats,
) -> int:
    """Add these tiles' part to each candidate's loss, and count the NaNs."""
    weights, tile = frozen.copy(), new_tile(plan)
    for candidate in range(len(genes)):
        summed = 0.0 if _install(genes[candidate], runs, weights) else np.nan
        for index in range(len(inputs) if summed == 0.0 else 0):
            propagate(weights, plan, inputs, sums, index, tile)
            by_row = row_losses(tile, plan[-1, UNIT], targets, index, output, loss)
            summed += total(by_row * load(shares, index))
        losses[candidate] += summed
    return _mark_doubtful(losses)


@kernel
def add_sparse_losses(
    genes: Floats,
    losses: Floats,
    runs: Indices,
    frozen: Floats,
    sources: Indices,
    starts: Indices,
    activations: Indices,
    output: int,
    loss: int,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
) -> int:
    """The same over the live links alone."""
    weights, values = frozen.copy(), new_values(starts)
    first = len(starts) - 1 - targets.shape[1]
    for candidate in range(len(genes)):
        summed = 0.0 if _install(genes[candidate], runs, weights) else np.nan
        for index in range(len(inputs) if summed == 0.0 else 0):
            propagate_links(weights, sources, starts, activations, inputs, index, values, first)
            by_row = wide_row_losses(values, first, targets, index, output, loss)
            summed += total(by_row * load_wide(shares, index))
        losses[candidate] += summed
    return _mark_doubtful(losses)


@inlined
def _install(genes: Floats, runs: Indices, weights: Floats) -> bool:
    """Copy a block into the genome, and tell whether every gene is of a trusted size."""
    trusted = True
    for run in range(len(runs)):
        source, target = genes[runs[run, 0] :], weights[runs[run, 1] :]
        for k in range(runs[run, 2]):
            target[k] = source[k]
            trusted &= abs(source[k]) <= np.float32(LARGEST_WEIGHT)
    return trusted


@inlined
def _mark_doubtful(losses: Floats) -> int:
    doubtful = 0
    for candidate in range(len(losses)):
        if not losses[candidate] < np.inf:
            losses[candidate] = np.nan
            doubtful += 1
    return doubtful

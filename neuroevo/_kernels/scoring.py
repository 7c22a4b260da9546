"""A population's losses in float32. `_problems/reference.py` is the plain version."""

import numpy as np

from neuroevo._kernels import forward
from neuroevo._kernels.elementary import CODES, SOFTMAX, activate, exp
from neuroevo._kernels.forward import UNIT, new_tile, propagate
from neuroevo._kernels.simd import (
    Vector,
    absolute,
    fma,
    inlined,
    kernel,
    load,
    log,
    maximum,
    splat,
    store,
    total,
)
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices

MSE, MAE, LOG_LOSS = range(3)
LOSSES = {"mse": MSE, "mae": MAE, "log_loss": LOG_LOSS}

# With larger weights, rounding in a float32 sum could pass for a good loss.
LARGEST_WEIGHT = 1e4


class TiledData:
    """Inputs, targets and each row's share of the loss, laid out for the kernels."""

    def __init__(self, inputs: Floats, targets: Floats, shares: Floats) -> None:
        self.inputs = forward.tiled(inputs)
        self.targets = forward.tiled(targets)
        self.shares = forward.tiled(shares[:, None])
        self.shares.reshape(-1)[len(shares) :] = 0.0


class KernelScorer:
    """Scores values for one block, from the cached units of the layers before layer `first`.

    A loss that float32 cannot vouch for comes back as NaN.
    """

    def __init__(
        self, network: Network, block: Indices, first: int, data: TiledData, loss: str
    ) -> None:
        plan = forward.plan_of(network)
        frozen = network.weights.copy()
        frozen[block] = 0.0
        self._trusted = bool(np.all(np.abs(frozen) <= LARGEST_WEIGHT))
        if not self._trusted:
            return
        weights, inputs = frozen.astype(np.float32), data.inputs
        if first:
            inputs = forward.frozen_units(
                weights, plan[:first], inputs, plan[first, forward.SOURCE]
            )
        # Runs of neighbouring genes are copied whole: (start in the block, start in the genome).
        starts = np.flatnonzero(np.diff(block, prepend=-2) != 1)
        runs = np.column_stack([starts, block[starts], np.diff(starts, append=len(block))])
        self._arguments = (
            *(runs, weights, plan[first:], inputs, data.targets, data.shares),
            *(CODES[str(network.output)], LOSSES[loss]),
        )

    def __call__(self, genes: Floats) -> tuple[Floats, int]:
        """The losses, (population,), and how many of them are NaN."""
        losses = np.empty(len(genes))
        if not self._trusted:
            return np.full_like(losses, np.nan), len(genes)
        if genes.dtype != np.float32 or not genes.flags.carray:
            with np.errstate(over="ignore"):
                genes = np.array(genes, dtype=np.float32, order="C")
        return losses, _score(genes, losses, *self._arguments)


@kernel
def _score(
    genes: Floats,
    losses: Floats,
    runs: Indices,
    frozen: Floats,
    plan: Indices,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    output: int,
    loss: int,
) -> int:
    weights, tile = frozen.copy(), new_tile(plan)
    doubtful = 0
    for candidate in range(len(genes)):
        summed = np.nan
        if _install(genes[candidate], runs, weights):
            summed = 0.0
            for index in range(len(inputs)):
                propagate(weights, plan, inputs, index, tile)
                by_row = _row_losses(tile, plan[-1, UNIT], targets, index, output, loss)
                summed += total(by_row * load(shares, index))
        if not summed < np.inf:
            summed = np.nan
            doubtful += 1
        losses[candidate] = summed
    return doubtful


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
def _row_losses(
    tile: Floats, first: int, targets: Floats, index: int, output: int, loss: int
) -> Vector:
    """Each row's loss, from the outputs' sums, which start at unit `first` of the tile."""
    width = targets.shape[1]
    by_row, scale = splat(0.0), splat(1.0)
    if output == SOFTMAX:
        peak, powers = load(tile, first), splat(0.0)
        for k in range(1, width):
            peak = maximum(load(tile, first + k), peak)
        for k in range(width):
            below = load(tile, first + k) - peak
            power = fma(below, 0.0, exp(below))
            powers = powers + power
            store(tile, first + k, below if loss == LOG_LOSS else power)
        if loss == LOG_LOSS:
            by_row = log(powers)
        scale = 1.0 / powers
    for k in range(width):
        value, target = load(tile, first + k), load(targets, index * width + k)
        if loss != LOG_LOSS:
            error = activate(output, value) * scale - target
            by_row = fma(error, error, by_row) if loss == MSE else by_row + absolute(error)
        elif output == SOFTMAX:
            by_row = by_row - target * value
        else:
            tail = log(1.0 + exp(0.0 - absolute(value)))
            by_row = by_row + (maximum(value, 0.0) - target * value + tail)
    return by_row if loss == LOG_LOSS else by_row / width

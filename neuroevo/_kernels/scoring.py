"""A population's losses in float32. `_problems/reference.py` is the plain version."""

import numpy as np

from neuroevo._kernels import forward
from neuroevo._kernels.elementary import CODES
from neuroevo._kernels.forward import UNIT, new_tile, propagate
from neuroevo._kernels.losses import LOSSES, row_losses
from neuroevo._kernels.simd import (
    inlined,
    kernel,
    load,
    total,
)
from neuroevo._kernels.tiles import LARGEST_WEIGHT, TiledData
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices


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
                by_row = row_losses(tile, plan[-1, UNIT], targets, index, output, loss)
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

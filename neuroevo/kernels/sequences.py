"""The kernel that scores a population on sequences, with a wide tile of them side by side.

`Graph.sums_for_sequences` is the plain NumPy version.
"""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.activations import activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import LOSSES, wide_row_losses
from neuroevo.kernels.simd import (
    WIDE_LANES,
    filled,
    load_wide,
    new_vectors,
    store,
    total,
    uncounted,
)
from neuroevo.kernels.sparse import Wiring, propagate_links
from neuroevo.kernels.threads import in_threads
from neuroevo.kernels.tiles import LARGEST_WEIGHT, Tiles
from neuroevo.networks.activations import CODES
from neuroevo.networks.links import Linked


class SequenceScorer:
    """Scores values for one block of genes. A loss is NaN where float32 cannot be trusted."""

    def __init__(
        self, network: Linked, block: Indices, data: Tiles, loss: str, threads: int
    ) -> None:
        links, self._threads = network.link_list(), threads
        codes = CODES[str(network.output)], LOSSES[loss]
        self._fixed = links.places(block), links.weights, links.wiring, *codes, data

    def __call__(self, genes: Floats) -> Floats:
        genes, losses = np.array(genes, dtype=np.float64, order="C"), np.empty(len(genes))
        size = max(1, -(-len(genes) // self._threads))
        in_threads(
            lambda part: _fill_losses(genes[part], losses[part], *self._fixed),
            len(genes),
            size,
            self._threads,
        )
        return losses


@kernel
def _fill_losses(
    genes: Floats,
    losses: Floats,
    places: Indices,
    frozen: Floats,
    wiring: Wiring,
    output: int,
    loss: int,
    data: Tiles,
) -> None:
    weights = frozen.astype(data.inputs.dtype)
    values = new_vectors(len(wiring[1]) + len(wiring[3]), WIDE_LANES, data.inputs.dtype)
    for candidate in range(len(genes)):
        for k in range(len(places)):
            weights[places[k]] = genes[candidate, k]
        losses[candidate] = np.nan
        if np.all(np.abs(weights) <= LARGEST_WEIGHT):
            losses[candidate] = summed_loss(weights, wiring, output, loss, data, values)


@uncounted
def summed_loss(
    weights: Floats, wiring: Wiring, output: int, loss: int, data: Tiles, values: Floats
) -> float:
    """Return one network's loss, or NaN. `values` has room for its units, bias and memory."""
    _, starts, activations, remembered = wiring
    inputs, targets, shares, begins, counts = data
    memory, first = len(starts), len(starts) - 1 - targets.shape[1]
    zero, summed = filled(load_wide(inputs, 0), 0.0), 0.0
    store(values, memory - 1, zero + 1.0)
    for index in range(len(inputs)):
        if begins[index]:
            for slot in range(len(remembered)):
                store(values, memory + slot, zero)
        propagate_links(weights, wiring, inputs, index, values, first)
        for slot, unit in enumerate(remembered):
            value = load_wide(values, unit)
            if unit >= first:  # An output is still a sum.
                value = activate(activations[unit], value)
            store(values, memory + slot, value)
        if counts[index]:
            by_row = wide_row_losses(values, first, targets, index, output, loss)
            summed += total(by_row * load_wide(shares, index))
    return summed if summed < np.inf else np.nan

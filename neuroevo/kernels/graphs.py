"""The kernel that scores graphs link by link, on a wide tile of rows or sequences side by side.

`Graph.sums_for_sequences` is the plain NumPy version.
"""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels import simd
from neuroevo.kernels.activations import activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import LOSSES, wide_row_losses
from neuroevo.kernels.simd import WIDE_LANES, filled, load_wide, store, total, uncounted
from neuroevo.kernels.sparse import Wiring, propagate_links
from neuroevo.kernels.threads import in_threads
from neuroevo.kernels.tiles import LARGEST_WEIGHT, Tiles
from neuroevo.networks.activations import CODES
from neuroevo.networks.links import LinkLists


def graph_losses(
    lists: LinkLists,
    places: Indices,
    genes: Floats,
    data: Tiles,
    output: str,
    loss: str,
    threads: int,
) -> Floats:
    """Return each candidate's loss, (candidates,), or NaN where float32 cannot be trusted.

    Args:
        lists: One graph for each candidate, or a single graph that all of them share.
        places: The links whose weights a candidate replaces, (block,). It may be empty.
        genes: Each candidate's weights for those links, (candidates, block).
    """
    genes, losses = np.array(genes, dtype=np.float64, order="C"), np.empty(len(genes))
    arguments = losses, lists, places, genes, data, CODES[output], LOSSES[loss]
    size = max(1, -(-len(genes) // threads))
    in_threads(lambda x: _fill_losses(x.start, x.stop, *arguments), len(genes), size, threads)
    return losses


@kernel
def _fill_losses(
    start: int,
    stop: int,
    losses: Floats,
    lists: LinkLists,
    places: Indices,
    genes: Floats,
    data: Tiles,
    output: int,
    loss: int,
) -> None:
    weights, first_units = lists.weights.astype(data.inputs.dtype), lists.first_units
    most_units, is_shared = 0, len(first_units) == 2
    for k in range(len(first_units) - 1):
        most_units = max(most_units, first_units[k + 1] - first_units[k])
    values = simd.new_vectors(2 * most_units + 1, WIDE_LANES, data.inputs.dtype)
    for candidate in range(start, stop):
        for gene in range(len(places)):
            weights[places[gene]] = genes[candidate, gene]
        k = 0 if is_shared else candidate
        starts, is_trusted = lists.starts[first_units[k] : first_units[k + 1] + 1], True
        for link in range(starts[0], starts[-1]):
            is_trusted &= abs(weights[np.uintp(link)]) <= LARGEST_WEIGHT
        remembered = lists.remembered[lists.first_remembered[k] : lists.first_remembered[k + 1]]
        wiring = lists.sources, starts, lists.activations[first_units[k] :], remembered
        losses[candidate] = np.nan
        if is_trusted:
            losses[candidate] = _summed_loss(weights, wiring, output, loss, data, values)


@uncounted
def _summed_loss(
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

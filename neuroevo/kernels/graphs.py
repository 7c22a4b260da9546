"""The kernel that scores graphs of different topologies in one call."""

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.losses import LOSSES
from neuroevo.kernels.sequences import summed_loss
from neuroevo.kernels.simd import WIDE_LANES, new_vectors
from neuroevo.kernels.threads import in_threads
from neuroevo.kernels.tiles import LARGEST_WEIGHT, Tiles
from neuroevo.networks.activations import CODES
from neuroevo.networks.graphs import Graphs, LinkLists


def graph_losses(graphs: Graphs, data: Tiles, loss: str, threads: int) -> Floats:
    """Return each graph's loss, (graphs,), or NaN where float32 cannot be trusted."""
    losses, codes = np.empty(len(graphs)), (CODES[str(graphs.like.output)], LOSSES[loss])

    def work(part: slice) -> None:
        _fill_losses(part.start, part.stop, losses, graphs.link_lists, *codes, data)

    in_threads(work, len(graphs), -(-len(graphs) // threads), threads)
    return losses


@kernel
def _fill_losses(
    start: int,
    stop: int,
    losses: Floats,
    lists: LinkLists,
    output: int,
    loss: int,
    data: Tiles,
) -> None:
    weights, first_units = np.empty(len(lists.weights), data.inputs.dtype), lists.first_units
    most_units = 0
    for k in range(start, stop):
        most_units = max(most_units, first_units[k + 1] - first_units[k])
    values = new_vectors(2 * most_units + 1, WIDE_LANES, data.inputs.dtype)
    for k in range(start, stop):
        starts, is_trusted = lists.starts[first_units[k] : first_units[k + 1] + 1], True
        for link in range(starts[0], starts[-1]):
            weights[link] = lists.weights[link]
            is_trusted &= abs(weights[link]) <= LARGEST_WEIGHT
        remembered = lists.remembered[lists.first_remembered[k] : lists.first_remembered[k + 1]]
        wiring = lists.sources, starts, lists.activations[first_units[k] :], remembered
        losses[k] = np.nan
        if is_trusted:
            losses[k] = summed_loss(weights, wiring, output, loss, data, values)

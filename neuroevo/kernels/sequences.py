"""A population's losses on sequences, a wide tile of them side by side, in the data's precision.

A table's row is a sequence of one step. `_problems/data/sequences.py` has the plain version.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.kernels.activating import activate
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
from neuroevo.kernels.sparse import propagate_links
from neuroevo.kernels.threads import in_threads
from neuroevo.kernels.tiles import LARGEST_WEIGHT, TiledData
from neuroevo.networks.activations import CODES
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network

#: The sources, starts, activations and remembered units of `Links`.
Wiring: TypeAlias = tuple[Indices, Indices, Indices, Indices]


class TiledSequences(NamedTuple):
    """One tile for each step of each group of sequences, as in `TiledData`.

    Attributes:
        begins: Whether a tile is its group's first, (tiles,).
        counts: Whether any of its shares is above 0, (tiles,).
    """

    inputs: Floats
    targets: Floats
    shares: Floats
    begins: Mask
    counts: Mask


def tiled_rows(data: TiledData) -> TiledSequences:
    """For wide tiles."""
    every = np.ones(len(data.inputs), dtype=bool)
    return TiledSequences(data.inputs, data.targets, data.shares, every, every)


def tiled_sequences(
    steps: Floats, lengths: Indices, answered: Indices, targets: Floats, shares: Floats, real: type
) -> TiledSequences:
    """`steps` holds the sequences end to end. Those of about one length go together.

    `answered` names the step that each row of `targets` and `shares` belongs to.
    """
    order = np.argsort(-lengths, kind="stable")
    group, lane = np.divmod(np.argsort(order), WIDE_LANES)
    longest = lengths[order[::WIDE_LANES]]
    firsts, count = np.cumsum(longest) - longest, int(longest.sum())
    offsets = firsts[group] - (np.cumsum(lengths) - lengths)
    tiles, lanes = np.arange(len(steps)) + np.repeat(offsets, lengths), np.repeat(lane, lengths)

    def placed(rows: Floats, at: Indices | slice) -> Floats:
        tiled: Floats = np.zeros((count, rows.shape[1], WIDE_LANES), dtype=real)
        with np.errstate(over="ignore"):
            tiled[tiles[at], :, lanes[at]] = rows
        return tiled

    weighted = placed(shares[:, None], answered)
    begins, counts = np.isin(np.arange(count), firsts), np.asarray(weighted.any(axis=(1, 2)))
    return TiledSequences(
        placed(steps, slice(None)), placed(targets, answered), weighted, begins, counts
    )


class SequenceScorer:
    """Scores values for one block. A loss that float32 cannot vouch for is NaN."""

    def __init__(
        self,
        network: Network | Graph,
        block: Indices,
        data: TiledSequences,
        loss: str,
        threads: int,
    ) -> None:
        links, self._threads = network.link_list(), threads
        wiring = links.sources, links.starts, links.activations, links.remembered
        codes = CODES[str(network.output)], LOSSES[loss]
        self._fixed = links.places(block), links.weights, wiring, *codes, data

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
    data: TiledSequences,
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
    weights: Floats, wiring: Wiring, output: int, loss: int, data: TiledSequences, values: Floats
) -> float:
    """One network's, or NaN. `values` has room for its units, the bias and the memory."""
    sources, starts, activations, remembered = wiring
    inputs, targets, shares, begins, counts = data
    memory, first = len(starts), len(starts) - 1 - targets.shape[1]
    zero, summed = filled(load_wide(inputs, 0), 0.0), 0.0
    store(values, memory - 1, zero + 1.0)
    for index in range(len(inputs)):
        if begins[index]:
            for slot in range(len(remembered)):
                store(values, memory + slot, zero)
        propagate_links(weights, sources, starts, activations, inputs, index, values, first)
        for slot, unit in enumerate(remembered):
            value = load_wide(values, unit)
            if unit >= first:  # An output is still a sum.
                value = activate(activations[unit], value)
            store(values, memory + slot, value)
        if counts[index]:
            by_row = wide_row_losses(values, first, targets, index, output, loss)
            summed += total(by_row * load_wide(shares, index))
    return summed if summed < np.inf else np.nan

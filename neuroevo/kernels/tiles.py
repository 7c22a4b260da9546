"""A problem's data in tiles, which is how the kernels read it.

A tile holds a few dozen rows side by side, one in each lane of a vector register.
"""

from typing import NamedTuple

import numpy as np

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import LANES, WIDE_LANES

# With larger weights, rounding in a float32 sum could pass for a good loss.
LARGEST_WEIGHT = 1e4
# All candidates are scored on so many rows before the next ones, while those are in the cache.
CHUNK_ROWS = 2048


class Tiles(NamedTuple):
    """The tiles of a table, or of sequences. A table's row counts as a sequence of one step.

    Attributes:
        inputs, targets, shares: Each is (tiles, columns, lanes). A share is a row's weight.
        begins: Whether a tile holds the first step of its sequences, (tiles,).
        counts: Whether a tile adds to the loss, (tiles,).
    """

    inputs: Floats
    targets: Floats
    shares: Floats
    begins: Mask
    counts: Mask


def tiled_rows(inputs: Floats, targets: Floats, shares: Floats, wide: bool, real: type) -> Tiles:
    """Tile a table in the number type `real`. Kernels that go link by link take wide tiles."""
    lanes = WIDE_LANES if wide else LANES
    weighted = _tiled(shares[:, None], lanes, real)
    weighted.reshape(-1)[len(shares) :] = 0.0
    every = np.ones(len(weighted), dtype=bool)
    return Tiles(_tiled(inputs, lanes, real), _tiled(targets, lanes, real), weighted, every, every)


def tiled_sequences(
    steps: Floats, lengths: Indices, answered: Indices, targets: Floats, shares: Floats, real: type
) -> Tiles:
    """Give each step of each group of sequences a wide tile. Similar lengths form a group.

    `steps` holds the sequences end to end. `answered` names the step that each row of `targets`
    and `shares` belongs to.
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
    return Tiles(placed(steps, slice(None)), placed(targets, answered), weighted, begins, counts)


def _tiled(table: Floats, lanes: int, real: type) -> Floats:
    """Tile a table. Its last row fills the last tile up, since zeros might give a NaN."""
    full, left = divmod(len(table), lanes)
    tiles: Floats = np.empty((full + (left > 0), table.shape[1], lanes), dtype=real)
    by_row = tiles.transpose(0, 2, 1)
    with np.errstate(over="ignore"):
        by_row[:full] = table[: full * lanes].reshape(full, lanes, table.shape[1])
        if left:
            by_row[full, :left] = table[full * lanes :]
            by_row[full, left:] = table[-1]
    return tiles


@kernel
def reordered(tiles: Floats, order: Indices) -> Floats:
    """Copy the tiles so that their lanes, counted through all of them, hold the rows `order`."""
    columns, lanes = tiles.shape[1:]
    moved = np.empty_like(tiles)
    source, target = tiles.reshape(-1), moved.reshape(-1)
    starts = np.empty(lanes, np.uintp)
    for index in range(len(tiles)):
        for lane in range(lanes):
            row = np.uint32(order[index * lanes + lane])
            starts[lane] = row + row // np.uint32(lanes) * (columns - 1) * lanes
        for column in range(columns):
            to, offset = target[(index * columns + column) * lanes :], np.uintp(column * lanes)
            for lane in range(lanes):
                to[lane] = source[starts[lane] + offset]
    return moved

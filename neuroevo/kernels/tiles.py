"""A problem's data as the kernels read it."""

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import LANES, WIDE_LANES

# With larger weights, rounding in a float32 sum could pass for a good loss.
LARGEST_WEIGHT = 1e4
# All candidates are scored on so many rows before the next ones, while those are in the cache.
CHUNK_ROWS = 2048


class TiledData:
    """Inputs, targets and each row's share of the loss, each as (tiles, columns, lanes)."""

    def __init__(
        self, inputs: Floats, targets: Floats, shares: Floats, wide: bool, real: type
    ) -> None:
        self.rows, lanes = len(shares), WIDE_LANES if wide else LANES
        self.inputs = _tiled(inputs, lanes, real)
        self.targets = _tiled(targets, lanes, real)
        self.shares = _tiled(shares[:, None], lanes, real)
        self.shares.reshape(-1)[len(shares) :] = 0.0


def _tiled(table: Floats, lanes: int, real: type) -> Floats:
    """The last tile is filled up with the last row: a row of zeros might give a NaN of its own."""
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
    """A copy whose lanes, counted through all the tiles, hold the rows `order`."""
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

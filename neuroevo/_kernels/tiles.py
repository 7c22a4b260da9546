"""A problem's data as the kernels read it."""

import numpy as np

from neuroevo._kernels.simd import LANES, WIDE_LANES
from neuroevo._types import Floats

# With larger weights, rounding in a float32 sum could pass for a good loss.
LARGEST_WEIGHT = 1e4


class TiledData:
    """Inputs, targets and each row's share of the loss, each as float32 (tiles, columns, lanes)."""

    def __init__(self, inputs: Floats, targets: Floats, shares: Floats, wide: bool) -> None:
        lanes = WIDE_LANES if wide else LANES
        self.inputs = _tiled(inputs, lanes)
        self.targets = _tiled(targets, lanes)
        self.shares = _tiled(shares[:, None], lanes)
        self.shares.reshape(-1)[len(shares) :] = 0.0


def _tiled(table: Floats, lanes: int) -> Floats:
    """The last tile is filled up with the last row: a row of zeros might give a NaN of its own."""
    full, left = divmod(len(table), lanes)
    tiles = np.empty((full + (left > 0), table.shape[1], lanes), dtype=np.float32)
    by_row = tiles.transpose(0, 2, 1)
    with np.errstate(over="ignore"):
        by_row[:full] = table[: full * lanes].reshape(full, lanes, table.shape[1])
        if left:
            by_row[full, :left] = table[full * lanes :]
            by_row[full, left:] = table[-1]
    return tiles

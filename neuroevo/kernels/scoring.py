"""A population's losses in float32 or float64. `_problems/data/reference.py` is the plain form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.forward import (
    ACTIVATION,
    FAN_IN,
    GENE,
    ONLY,
    SOURCE,
    UNIT,
    WIDTH,
    frozen_units,
    plan_of,
)
from neuroevo.kernels.losses import LOSSES
from neuroevo.kernels.population import add_dense_losses, add_sparse_losses
from neuroevo.kernels.sparse import frozen_values
from neuroevo.kernels.threads import in_own_ranges
from neuroevo.kernels.tiles import CHUNK_ROWS, LARGEST_WEIGHT, TiledData, reordered
from neuroevo.networks.activations import CODES, IDENTITY
from neuroevo.networks.network import Network

# Past this many cached values (256 MB), the frozen layers are computed for each candidate.
_MAX_CACHED = 64_000_000
# Below this many multiplications, handing work to a thread costs more than it saves.
_MIN_THREADED = 25_000_000
# No optimizer's float32 genes pass this, and the float64 functions are cut off to suit it.
_LARGEST_DOUBLE = 1e39
_NO_MARKS, _OWN_ORDER = np.empty(0), np.empty(0, np.intp)


def is_sparse(network: Network) -> bool:
    """Whether to skip absent links. A link costs about twice as much when they are skipped."""
    return bool(np.count_nonzero(network.mask) < 0.4 * network.n_genes)


class KernelScorer:
    """Scores values for one block, and caches what the block cannot change.

    Args:
        first: The first layer that the block touches.
        data: In wide tiles if the network `is_sparse`. Its precision is that of all the work.

    Attributes:
        trusted: Whether the frozen weights are small enough for that precision.
        tiles: If so, the arrays that each candidate reads, each (tiles, columns, lanes).
        row_cost: And about how many multiplications one row takes.
    """

    def __init__(
        self, network: Network, block: Indices, first: int, data: TiledData, loss: str, threads: int
    ) -> None:
        self._real = real = data.inputs.dtype
        largest = LARGEST_WEIGHT if real == np.float32 else _LARGEST_DOUBLE
        frozen = network.weights.copy()
        frozen[block] = 0.0
        self.trusted = bool(np.abs(frozen).max() <= largest)
        if not self.trusted:
            return
        weights, rows = frozen.astype(real), data.rows
        self._add: Callable[..., tuple[int, int]]
        if is_sparse(network):
            weights, known = weights[network.mask], network.layers[first].units.start
            listed = network.link_list()
            wiring: Any = listed.sources, listed.starts, listed.activations
            cached = first and rows * known <= _MAX_CACHED
            inputs = data.inputs
            if cached:
                sources, starts, activations = wiring
                inputs = frozen_values(weights, sources, starts, activations, inputs, known)
            self._add, places = add_sparse_losses, listed.places(block)
            self.tiles = [inputs, data.targets, data.shares]
            links = 2 * (len(weights) - int(listed.starts[inputs.shape[1]]))
            units = len(listed.starts) - inputs.shape[1]
        else:
            plan, inputs, sums = _dense_plan(network, block, first, weights, data)
            self._add, places, wiring = add_dense_losses, block, (plan,)
            self.tiles = [inputs, data.targets, data.shares, sums]
            links = sum(x[WIDTH] * (x[FAN_IN] if x[ONLY] < 0 else 1) for x in plan.tolist())
            units = plan[:, WIDTH].sum()
        self.row_cost = int(links + 10 * units + 150)
        codes = CODES[str(network.output)], LOSSES[loss]
        self._fixed = rows, largest, _runs(places), weights, *codes, *wiring
        # What a candidate took in the last call, which only decides on threads.
        self._threads, self._rows, self._products = threads, rows, float(rows * self.row_cost)
        self._unwatched = np.empty(0, real)
        self._read_in(None)

    def __call__(
        self,
        genes: Floats,
        marks: Floats = _NO_MARKS,
        order: Indices | None = None,
        hardness: Floats | None = None,
    ) -> tuple[Floats, int, int]:
        """The losses, (population,), how many are NaN, and the rows saved by stopping early.

        `population.py` describes the arguments. The order of the rows changes no finite loss.
        """
        losses = np.zeros(len(genes))
        if not self.trusted:
            return losses + np.nan, len(genes), 0
        if genes.dtype != self._real or not genes.flags.carray:
            with np.errstate(over="ignore"):
                genes = np.array(genes, dtype=self._real, order="C")
        if order is not self._order:
            self._read_in(order)
        if hardness is None:
            hardness = self._unwatched
        if self._threads == 1 or len(genes) < 2:
            doubtful, saved = self._fill(genes, losses, marks, hardness)
        else:
            fill = (
                self._fill if len(genes) * self._products < _MIN_THREADED else self._fill_in_threads
            )
            doubtful, saved = fill(genes, losses, marks, hardness)
            self._products = (self._rows - saved / len(genes)) * self.row_cost
        return losses, doubtful, saved

    def _read_in(self, order: Indices | None) -> None:
        """Moved rows are one chunk, since a loss is put together from all of their terms."""
        self._order, tiles = order, self.tiles
        if order is not None:
            self._chunks = [(order, 0, *(reordered(x, order) for x in tiles), *self._fixed)]
            return
        step = CHUNK_ROWS // tiles[0].shape[2]
        self._chunks = [
            (_OWN_ORDER, start, *(x[start : start + step] for x in tiles), *self._fixed)
            for start in range(0, len(tiles[0]), step)
        ]

    def _fill(
        self, genes: Floats, losses: Floats, marks: Floats, hardness: Floats
    ) -> tuple[int, int]:
        saved = 0
        for chunk in self._chunks:
            doubtful, more = self._add(genes, losses, marks, hardness, *chunk)
            saved += more
        return doubtful, saved

    def _fill_in_threads(
        self, genes: Floats, losses: Floats, marks: Floats, hardness: Floats
    ) -> tuple[int, int]:
        """One thread sums all of a candidate's rows, so their number cannot change a loss."""

        def work(part: slice) -> tuple[int, int, Floats]:
            seen = hardness.copy()
            return *self._fill(genes[part], losses[part], marks[part], seen), seen

        least = int(_MIN_THREADED / 2 / self._products)
        parts = in_own_ranges(work, len(genes), least, self._threads)
        doubtful, saved, seen = zip(*parts, strict=True)
        np.maximum.reduce(seen, out=hardness)
        return sum(doubtful), sum(saved)


def _runs(places: Indices) -> Indices:
    """Neighbouring genes are copied whole: (start in the block, start in the genome, length)."""
    is_edge = np.ones(len(places) + 1, dtype=bool)
    is_edge[1:-1] = places[1:] != places[:-1] + 1
    edges = np.flatnonzero(is_edge)
    return np.column_stack([edges[:-1], places[edges[:-1]], edges[1:] - edges[:-1]])


def _dense_plan(
    network: Network, block: Indices, first: int, weights: Floats, data: TiledData
) -> tuple[Indices, Floats, Floats]:
    """What is left to compute for each candidate, its cached inputs, and any cached sums."""
    plan, inputs, rows = plan_of(network), data.inputs, data.rows
    no_sums = np.empty((len(inputs), 0, inputs.shape[2]), inputs.dtype)
    if rows * plan[first, FAN_IN] > _MAX_CACHED and first:
        return plan, inputs, no_sums
    if first:
        inputs = frozen_units(weights, plan[:first], inputs, plan[first, SOURCE])
    plan, stride = plan[first:], plan[first, FAN_IN] + 1
    if network.shortcuts or len(plan) == 1 or plan[0, WIDTH] == 1 or not len(block):
        return plan, inputs, no_sums
    unit, last = (np.array([block.min(), block.max()]) - plan[0, GENE]) // stride
    if unit != last or rows * (stride + plan[1, WIDTH]) > _MAX_CACHED:
        return plan, inputs, no_sums
    # The block is one hidden unit's. Cache what the other units add to the next layer's sums.
    others, head = weights.copy(), plan[:2].copy()
    others[network.layers[first + 1].genes].reshape(plan[1, WIDTH], -1)[:, unit] = 0.0
    head[1, ACTIVATION] = IDENTITY
    sums = frozen_units(others, head, inputs, plan[1, UNIT])
    plan[0, [GENE, UNIT, WIDTH]] = plan[0, GENE] + unit * stride, plan[0, UNIT] + unit, 1
    plan[1, ONLY] = unit
    return plan, inputs, sums

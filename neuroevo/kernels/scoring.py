"""Prepares the arguments of the population kernel, and shares its work between threads.

`problems/data/reference.py` is the plain NumPy version.
"""

from functools import partial
from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels import forward
from neuroevo.kernels.forward import ACTIVATION, FAN_IN, GENE, ONLY, SOURCE, UNIT, WIDTH
from neuroevo.kernels.losses import LOSSES
from neuroevo.kernels.population import LARGEST_DOUBLE, add_losses
from neuroevo.kernels.simd import WIDE_LANES
from neuroevo.kernels.sparse import frozen_values
from neuroevo.kernels.threads import in_own_ranges
from neuroevo.kernels.tiles import CHUNK_ROWS, LARGEST_WEIGHT, Tiles, reordered
from neuroevo.networks.activations import CODES, IDENTITY
from neuroevo.networks.network import Network

# Past this many cached values (256 MB), the frozen layers are computed for each candidate.
_MAX_CACHED = 64_000_000
# Below this many multiplications, handing work to a thread costs more than it saves.
_MIN_THREADED = 25_000_000
NO_MARKS, _OWN_ORDER = np.empty(0), np.empty(0, np.intp)


def is_sparse(network: Network) -> bool:
    """Whether to skip absent links. A link costs about twice as much when they are skipped."""
    return bool(np.count_nonzero(network.mask) < 0.4 * network.n_genes)


class KernelScorer:
    """Scores values for one block of genes, and caches what the block cannot change.

    Args:
        data: The tiles, which are wide if the network `is_sparse`. All work is in their precision.
        rows: The number of rows in the tiles.

    Attributes:
        trusted: Whether the frozen weights are small enough for that precision. Only then does the
            scorer have the other two attributes.
        tiles: The arrays that each candidate reads, each (tiles, columns, lanes).
        row_cost: About how many multiplications one candidate spends on one row.
    """

    def __init__(
        self, network: Network, block: Indices, data: Tiles, rows: int, loss: str, threads: int
    ) -> None:
        self._real = real = data.inputs.dtype
        frozen, first = network.weights.copy(), network.first_layer_of(block)
        frozen[block] = 0.0
        largest = LARGEST_WEIGHT if real == np.float32 else LARGEST_DOUBLE
        self.trusted = bool(np.abs(frozen).max() <= largest)
        if not self.trusted:
            return
        weights, plan, wiring = frozen.astype(real), None, None
        if data.inputs.shape[2] == WIDE_LANES:  # The network is sparse.
            weights, known = weights[network.mask], network.layers[first].units.start
            listed, inputs, sums = network.link_list(), data.inputs, _no_sums(data)
            wiring, block = listed.wiring, listed.places(block)
            if first and rows * known <= _MAX_CACHED:
                inputs = frozen_values(weights, wiring, inputs, known)
            links = 2 * (len(weights) - int(listed.starts[inputs.shape[1]]))
            units = len(listed.starts) - inputs.shape[1]
        else:
            plan, inputs, sums = _dense_plan(network, block, weights, data, rows)
            links = sum(x[WIDTH] * (x[FAN_IN] if x[ONLY] < 0 else 1) for x in plan.tolist())
            units = plan[:, WIDTH].sum()
        self.tiles = [inputs, data.targets, data.shares, sums]
        self.row_cost = int(links + 10 * units + 150)
        codes = CODES[str(network.output)], LOSSES[loss]
        self._fixed: Any = plan, wiring, rows, _runs(block), weights, *codes
        # `_products` is what a candidate took in the last call, which only decides on threads.
        self._threads, self._rows, self._products = threads, rows, float(rows * self.row_cost)
        self._unwatched = np.empty(0, real)
        self._read_in(None)

    def score(
        self,
        genes: Floats,
        marks: Floats = NO_MARKS,
        order: Indices | None = None,
        hardness: Floats | None = None,
    ) -> tuple[Floats, int, int]:
        """Return the losses, (population,), how many are NaN, and the rows saved by stopping.

        `add_losses` describes the arguments. The order of the rows changes no finite loss.
        """
        losses = np.zeros(len(genes))
        if not self.trusted:
            return losses + np.nan, len(genes), 0
        if genes.dtype is not self._real or not genes.flags.carray:
            with np.errstate(over="ignore"):
                genes = np.array(genes, dtype=self._real, order="C")
        if order is not self._order:
            self._read_in(order)
        if hardness is None:
            hardness = self._unwatched
        if self._threads == 1 or len(genes) < 2:
            doubtful, saved = self._fill(genes, losses, marks, hardness)
        else:
            is_small = len(genes) * self._products < _MIN_THREADED
            fill = self._fill if is_small else self._fill_in_threads
            doubtful, saved = fill(genes, losses, marks, hardness)
            self._products = (self._rows - saved / len(genes)) * self.row_cost
        return losses, doubtful, saved

    def _read_in(self, order: Indices | None) -> None:
        """Bind the kernel to the rows in this order, in chunks that fit the processor's cache."""
        self._order, tiles = order, self.tiles
        step = CHUNK_ROWS // tiles[0].shape[2]
        chunks: list[Any]
        if order is None:
            starts = range(0, len(tiles[0]), step)
            chunks = [(_OWN_ORDER, k, *(x[k : k + step] for x in tiles)) for k in starts]
        else:  # Moved rows are one chunk, since a loss is put together from all of their terms.
            chunks = [(order, 0, *(reordered(x, order) for x in tiles))]
        calls = [partial(add_losses, *chunk, *self._fixed) for chunk in chunks]
        self._fill = calls[0] if len(calls) == 1 else partial(_in_turn, calls)

    def _fill_in_threads(
        self, genes: Floats, losses: Floats, marks: Floats, hardness: Floats
    ) -> tuple[int, int]:
        """Give each candidate wholly to one thread, so that their number cannot change a loss."""

        def work(part: slice) -> tuple[int, int, Floats]:
            seen = hardness.copy()
            return *self._fill(genes[part], losses[part], marks[part], seen), seen

        least = int(_MIN_THREADED / 2 / self._products)
        parts = in_own_ranges(work, len(genes), least, self._threads)
        doubtful, saved, seen = zip(*parts, strict=True)
        np.maximum.reduce(seen, out=hardness)
        return sum(doubtful), sum(saved)


def _in_turn(calls: list[partial[tuple[int, int]]], *arguments: Floats) -> tuple[int, int]:
    """Call the kernel on each chunk of rows, and return what one call on all of them would."""
    doubtful, saved = zip(*(call(*arguments) for call in calls), strict=True)
    return doubtful[-1], sum(saved)


def _no_sums(data: Tiles) -> Floats:
    return np.empty((len(data.inputs), 0, data.inputs.shape[2]), data.inputs.dtype)


def _runs(places: Indices) -> Indices:
    """List the runs of neighbouring genes, as (start in the block, start in the genome, length)."""
    breaks = (places[1:] - places[:-1] != 1).nonzero()[0]
    if len(places) and not len(breaks):
        return np.array([(0, places[0], len(places))], np.intp)
    starts = np.append(0, breaks + 1)[: len(places)]
    return np.column_stack([starts, places[starts], np.diff(starts, append=len(places))])


def _dense_plan(
    network: Network, block: Indices, weights: Floats, data: Tiles, rows: int
) -> tuple[Indices, Floats, Floats]:
    """Return the plan of what each candidate computes, its cached inputs, and any cached sums."""
    plan, first = forward.plan_of(network), network.first_layer_of(block)
    inputs, no_sums = data.inputs, _no_sums(data)
    if rows * plan[first, FAN_IN] > _MAX_CACHED and first:
        return plan, inputs, no_sums
    if first:
        inputs = forward.frozen_units(weights, plan[:first], inputs, plan[first, SOURCE])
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
    sums = forward.frozen_units(others, head, inputs, plan[1, UNIT])
    plan[0, [GENE, UNIT, WIDTH]] = plan[0, GENE] + unit * stride, plan[0, UNIT] + unit, 1
    plan[1, ONLY] = unit
    return plan, inputs, sums

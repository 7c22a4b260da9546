"""A population's losses in float32. `_problems/data/reference.py` is the plain version."""

from collections.abc import Callable

import numpy as np

from neuroevo._kernels.forward import (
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
from neuroevo._kernels.losses import LOSSES
from neuroevo._kernels.population import add_dense_losses, add_sparse_losses
from neuroevo._kernels.sparse import frozen_values
from neuroevo._kernels.threads import in_threads
from neuroevo._kernels.tiles import LARGEST_WEIGHT, TiledData
from neuroevo._network.activations import CODES, IDENTITY
from neuroevo._network.links import links_of
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices

# All candidates are scored on so many rows before the next ones, while those are in the cache.
_CHUNK_ROWS = 2048
# Past this many cached values (256 MB), the frozen layers are computed for each candidate.
_MAX_CACHED = 64_000_000
# Below this many multiplications, handing work to a thread costs more than it saves.
_MIN_THREADED = 10_000_000


def is_sparse(network: Network) -> bool:
    """Whether to skip absent links. A link costs about twice as much when they are skipped."""
    return bool(np.count_nonzero(network.mask) < 0.4 * network.n_genes)


class KernelScorer:
    """Scores values for one block, and caches what the block cannot change.

    Args:
        first: The first layer that the block touches.
        data: In wide tiles if the network `is_sparse`.
    """

    def __init__(
        self, network: Network, block: Indices, first: int, data: TiledData, loss: str, threads: int
    ) -> None:
        frozen = network.weights.copy()
        frozen[block] = 0.0
        self._trusted = bool(np.all(np.abs(frozen) <= LARGEST_WEIGHT))
        if not self._trusted:
            return
        weights, rows = frozen.astype(np.float32), data.shares.size
        codes = CODES[str(network.output)], LOSSES[loss]
        self._add: Callable[..., int]
        if is_sparse(network):
            weights, known = weights[network.mask], network.layers[first].units.start
            listed = links_of(network)
            links = listed.sources, listed.starts, listed.activations
            cached = first and rows * known <= _MAX_CACHED
            inputs = frozen_values(weights, *links, data.inputs, known) if cached else data.inputs
            places = listed.places(block)
            self._add, fixed = add_sparse_losses, [_runs(places), weights, *links, *codes]
            tiles = [inputs, data.targets, data.shares]
        else:
            plan, inputs, sums = _dense_plan(network, block, first, weights, data)
            self._add, fixed = add_dense_losses, [_runs(block), weights, plan, *codes]
            tiles = [inputs, data.targets, data.shares, sums]
        step = _CHUNK_ROWS // inputs.shape[2]
        self._chunks = [
            (*fixed, *(array[start : start + step] for array in tiles))
            for start in range(0, len(inputs), step)
        ]
        self._threads, self._products = threads, rows * len(weights)

    def __call__(self, genes: Floats) -> tuple[Floats, int]:
        """The losses, (population,), and how many are NaN, as float32 cannot vouch for them."""
        losses = np.zeros(len(genes))
        if not self._trusted:
            return losses + np.nan, len(genes)
        if genes.dtype != np.float32 or not genes.flags.carray:
            with np.errstate(over="ignore"):
                genes = np.array(genes, dtype=np.float32, order="C")
        if self._threads == 1 or len(genes) * self._products < _MIN_THREADED:
            return losses, self._fill(genes, losses)
        # One thread sums all of a candidate's rows, so their number cannot change a loss.
        size = max(1, len(genes) // (8 * self._threads))

        def work(part: slice) -> int:
            return self._fill(genes[part], losses[part])

        return losses, sum(in_threads(work, len(genes), size, self._threads))

    def _fill(self, genes: Floats, losses: Floats) -> int:
        for chunk in self._chunks:
            doubtful = self._add(genes, losses, *chunk)
        return doubtful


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
    plan, inputs, rows = plan_of(network), data.inputs, data.shares.size
    if rows * plan[first, FAN_IN] > _MAX_CACHED and first:
        return plan, inputs, inputs
    if first:
        inputs = frozen_units(weights, plan[:first], inputs, plan[first, SOURCE])
    plan, stride = plan[first:], plan[first, FAN_IN] + 1
    if network.shortcuts or len(plan) == 1 or plan[0, WIDTH] == 1 or not len(block):
        return plan, inputs, inputs
    unit, last = (np.array([block.min(), block.max()]) - plan[0, GENE]) // stride
    if unit != last or rows * (stride + plan[1, WIDTH]) > _MAX_CACHED:
        return plan, inputs, inputs
    # The block is one hidden unit's. Cache what the other units add to the next layer's sums.
    others, head = weights.copy(), plan[:2].copy()
    others[network.layers[first + 1].genes].reshape(plan[1, WIDTH], -1)[:, unit] = 0.0
    head[1, ACTIVATION] = IDENTITY
    sums = frozen_units(others, head, inputs, plan[1, UNIT])
    plan[0, [GENE, UNIT, WIDTH]] = plan[0, GENE] + unit * stride, plan[0, UNIT] + unit, 1
    plan[1, ONLY] = unit
    return plan, inputs, sums

"""Scoring a `Network` on a table with the kernels, and more exactly where those are in doubt."""

from __future__ import annotations

import functools

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.scoring import NO_MARKS, KernelScorer, is_sparse
from neuroevo.networks.network import Network
from neuroevo.problems.data.reference import plain_layered_scorer
from neuroevo.problems.data.table import ScoringTable
from neuroevo.problems.early_stopping import RowOrder, StopsEarly, Table
from neuroevo.problems.scores import LossFunction

# Past this many values (16 MB), a sorted copy would not stay in the processor's cache.
_MAX_SORTED = 4_000_000


class LayeredScorer(StopsEarly):
    """Scores in the table's precision, and redoes a doubtful loss in float64 and then in NumPy."""

    def __init__(self, table: ScoringTable, network: Network, block: Indices) -> None:
        self._table, self._network, self._block = table, network, block
        self._usual = self._kernel(table.precision)
        self._stopping: tuple[bool, Table | None] | None = None  # A minibatch never needs this.

    def __call__(self, genes: Floats) -> Floats:
        losses, doubtful, _ = self._usual.score(genes)
        if doubtful:
            self._redo(genes, NO_MARKS, losses)
        return losses

    def up_to(self, genes: Floats, marks: Floats, rows: RowOrder) -> tuple[Floats, int]:
        if self._stopping is None:
            self._stopping = self._only_grows(), self._sortable()
        only_grows, sizes = self._stopping
        if not only_grows:
            return self(genes), 0
        if sizes:
            rows.begin_generation(sizes)
            losses, doubtful, saved = self._usual.score(genes, marks, rows.order, rows.hardness)
            rows.end_generation(sizes, len(genes), saved)
        else:
            losses, doubtful, saved = self._usual.score(genes, marks)
        if doubtful:
            saved += self._redo(genes, marks, losses)
        return losses, saved

    def _redo(self, genes: Floats, marks: Floats, losses: Floats) -> int:
        """Replace each NaN among the losses, and return the rows that stopping early saved."""
        again = np.isnan(losses).nonzero()[0]
        marks = marks.take(again) if len(marks) else marks
        losses[again], doubtful, saved = self._double.score(genes.take(again, axis=0), marks)
        if doubtful:
            left = np.isnan(losses) & np.isfinite(genes).all(axis=1)
            if left.any():
                losses[left] = self._plain(genes[left])
            np.fmin(losses, np.inf, out=losses)
        return saved

    def _kernel(self, real: type) -> KernelScorer:
        table, network = self._table, self._network
        tiles, rows = table.tiles(is_sparse(network), real), len(table.inputs)
        return KernelScorer(network, self._block, tiles, rows, str(table.loss), table.threads)

    @functools.cached_property
    def _double(self) -> KernelScorer:
        return self._kernel(np.float64)

    @functools.cached_property
    def _plain(self) -> LossFunction:
        return plain_layered_scorer(self._table, self._network, self._block)

    def _only_grows(self) -> bool:
        """Say whether each row can only add to the loss.

        A subclass's odd targets may break that.
        """
        if self._table.weights.min() < 0:
            return False
        if self._table.loss != "log_loss":
            return True
        targets = self._table.tiles(is_sparse(self._network)).targets
        return bool(targets.min() >= 0 and targets.max() <= 1)

    def _sortable(self) -> Table | None:
        """Return the sizes that `RowOrder` needs, or None if sorting the rows cannot pay."""
        kernel, table = self._usual, self._table
        if not kernel.trusted or len(kernel.tiles[0]) == 1:
            return None
        tiles, _, lanes = kernel.tiles[0].shape
        columns = sum(x.shape[1] for x in kernel.tiles)
        if tiles * lanes * columns > _MAX_SORTED:
            return None
        return Table(len(table.inputs), tiles * lanes, columns, kernel.row_cost, table.precision)

"""Scoring a `Network` on a table: in the problem's precision, and more exactly where in doubt."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.scoring import KernelScorer, is_sparse
from neuroevo.networks.network import Network
from neuroevo.problems.data.reference import ReferenceScorer, first_layer
from neuroevo.problems.early_stopping import RowOrder, StopsEarly, Table

# Past this many values (16 MB), a sorted copy would not stay in the processor's cache.
_MAX_SORTED = 4_000_000
_NO_MARKS = np.empty(0)


class LayeredScorer(StopsEarly):
    """`problem` is a `Supervised` that has a kernel for the network."""

    def __init__(self, problem: Any, network: Network, block: Indices) -> None:
        self._problem, self._network, self._block = problem, network, block
        self._first = first_layer(network, block)
        self._usual = self._kernel(problem.precision)

    def __call__(self, genes: Floats) -> Floats:
        losses, doubtful, _ = self._usual(genes)
        if doubtful:
            self._redo(genes, _NO_MARKS, losses)
        return losses

    def up_to(self, genes: Floats, marks: Floats, rows: RowOrder) -> tuple[Floats, int]:
        if not self._only_grows:
            return self(genes), 0
        if table := self._sortable:
            rows.begin_generation(table)
            losses, doubtful, saved = self._usual(genes, marks, rows.order, rows.hardness)
            rows.end_generation(table, len(genes), saved)
        else:
            losses, doubtful, saved = self._usual(genes, marks)
        if doubtful:
            saved += self._redo(genes, marks, losses)
        return losses, saved

    def _redo(self, genes: Floats, marks: Floats, losses: Floats) -> int:
        """Replace each NaN, and give the rows that were saved."""
        again = np.isnan(losses).nonzero()[0]
        marks = marks.take(again) if len(marks) else marks
        losses[again], doubtful, saved = self._double(genes.take(again, axis=0), marks)
        if doubtful:
            left = np.isnan(losses) & np.isfinite(genes).all(axis=1)
            if left.any():
                losses[left] = self._reference(genes[left])
            np.fmin(losses, np.inf, out=losses)
        return saved

    def _kernel(self, real: type) -> KernelScorer:
        problem, network = self._problem, self._network
        tiles = problem._tiled(network, is_sparse(network), real)
        return KernelScorer(network, self._block, self._first, tiles, problem.loss, problem.n_jobs)

    @functools.cached_property
    def _double(self) -> KernelScorer:
        return self._kernel(np.float64)

    @functools.cached_property
    def _reference(self) -> ReferenceScorer:
        scorer: ReferenceScorer = self._problem._reference_scorer(self._network, self._block)
        return scorer

    @functools.cached_property
    def _only_grows(self) -> bool:
        """Whether no row can lower a loss, as one with a subclass's odd targets might."""
        problem = self._problem
        if problem.sample_weight.min() < 0:
            return False
        if problem.loss != "log_loss":
            return True
        targets = problem._tiled(self._network, is_sparse(self._network)).targets
        return bool(targets.min() >= 0 and targets.max() <= 1)

    @functools.cached_property
    def _sortable(self) -> Table | None:
        kernel = self._usual
        if not kernel.trusted or len(kernel.tiles[0]) == 1:
            return None
        tiles, _, lanes = kernel.tiles[0].shape
        columns = sum(x.shape[1] for x in kernel.tiles)
        if tiles * lanes * columns > _MAX_SORTED:
            return None
        problem = self._problem
        return Table(problem.rows, tiles * lanes, columns, kernel.row_cost, problem.precision)

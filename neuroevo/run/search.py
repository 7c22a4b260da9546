"""`BlockSearch`: an optimizer at work on one block of a network's genes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graph import Graph
from neuroevo.networks.partitions import Partition, check_rows_fit
from neuroevo.optimizers.base import Optimizer, ignores_losers
from neuroevo.problems.early_stopping import Marks, RowOrder
from neuroevo.problems.scores import Scores
from neuroevo.run.history import OWN_COLUMNS
from neuroevo.run.noise import Duel, best_of
from neuroevo.run.ranking import Ranking, ranked
from neuroevo.run.run import Run
from neuroevo.run.state import State

_DOUBLE = np.dtype(np.float64)


@stored("BlockSearch")
class BlockSearch:
    """An optimizer at work on one block of genes, while the other genes stay frozen.

    Use this class to run an optimizer within a strategy of your own: keep it in your `State`, and
    call `step` once for each generation. It handles noisy problems, rankings and stopping early.

    Args:
        optimizer: The optimizer. The search starts a copy of it, and keeps that as `optimizer`.
        network: The network whose genes the optimizer starts from.
        block: The indices of the live genes to move, (genes,).
        run: The run, whose generator the optimizer draws from.
    """

    _rival: Floats | None = None  # The last generation's best on a noisy problem; see `Duel`.
    _row_order: RowOrder | None = None  # This is set only while scoring may stop early.
    _cache: dict[str, Any] | None = None  # What scoring has computed from the frozen genes.

    def __init__(self, optimizer: Optimizer, network: Evolvable, block: Indices, run: Run) -> None:
        optimizer.check_slots()
        self.block = block
        fitted = optimizer.for_block(block, network.mask)
        self.optimizer = fitted.start(self._genes_of(network), run.rng)
        self._shift, self._lowest_told = 0.0, math.inf

    @staticmethod
    def within_bounds(optimizer: Optimizer, network: Evolvable) -> Evolvable:
        """Return the network with each live gene moved within an optimizer's bounds.

        Args:
            optimizer: The optimizer whose bounds apply. It need not be started.
            network: The network to move. It comes back as it is if it lies within the bounds.
        """
        live = np.flatnonzero(network.mask)
        genes = optimizer.for_block(live, network.mask).within_bounds(network.weights[live])
        is_within = np.array_equal(genes, network.weights[live], equal_nan=True)
        return network if is_within else network.with_genes(live, genes)

    @staticmethod
    def check_room(optimizer: Optimizer, network: Evolvable, partition: Partition) -> None:
        """Refuse a module whose blocks are too large for this optimizer, before they are listed.

        :meta private:
        """
        population = getattr(optimizer, "population", None)
        check_rows_fit(network, partition, population if isinstance(population, int) else 4)

    @staticmethod
    def are_alike(network: Evolvable, other: Evolvable) -> bool:
        """Say whether two networks of one run differ only in the values of their genes.

        :meta private:
        """
        if type(network) is not type(other) or not np.array_equal(network.mask, other.mask):
            return False
        if not isinstance(other, Graph):
            return network.observation_scaling() == other.observation_scaling()
        return other == network.with_genes(np.arange(other.n_genes), other.weights)

    def adopt(self, networks: Sequence[Evolvable]) -> None:
        """Pass this block's genes of some earlier networks to `Optimizer.adopt`.

        Args:
            networks: The networks that `Strategy.adopt` got, best first.
        """
        self.optimizer.adopt(np.array([self._genes_of(network) for network in networks]))

    def immigrate(self, state: State[Any], networks: Sequence[Evolvable], losses: Floats) -> None:
        """Pass this block's genes of some migrants to `Optimizer.immigrate`.

        Args:
            state: The strategy's state. A better migrant replaces its network.
            networks: The migrants, best first. They may differ from the state's network only in
                this block.
            losses: The migrants' losses, (migrants,).
        """
        genes = np.array([self._genes_of(network) for network in networks])
        if is_better := losses[0] < state.loss:
            state.network, state.loss = networks[0], float(losses[0])
        if self.optimizer.immigrate(genes, losses + self._shift):
            self._lowest_told = min(self._lowest_told, float(losses[0]) + self._shift)
        elif is_better:
            self.resume(state.network, keep=1.0)

    def step(self, state: State[Any], run: Run, *, changed: bool = False) -> Mapping[str, float]:
        """Run one generation: ask the optimizer, score its candidates, and tell it the losses.

        The generation becomes the state's `population`, and a candidate with a lower loss replaces
        `state.network`. On a noisy problem the optimizer's recommendation replaces it, or else a
        candidate that has won on a second sample too. The state's loss is then that of the network
        with which the generation began, on the generation's fresh sample.

        Args:
            state: The strategy's state, which this call updates.
            run: The run that scores the candidates.
            changed: Whether the frozen genes have changed since the last step or `resume`. The
                vectors that the optimizer remembers are then scored again. That always happens on a
                noisy problem, and under a ranking, whose old numbers may no longer hold.

        Returns:
            The optimizer's `history_row`, which `Strategy.step` can return in turn.
        """
        optimizer = self.optimizer
        optimizer.budget_share = run.spent_share
        optimizer.budget_left = run.planned
        if changed or self._cache is None:
            self._prepare(run, changed)
        if run.problem.noisy:
            self._step_on_sample(state, run, self._ranking)
        else:
            self._step_exactly(state, run, self._ranking, changed)
        row = optimizer.history_row()
        return {} if row == {} else self._checked_row(row)

    def _step_exactly(
        self, state: State[Any], run: Run, ranking: Ranking | None, changed: bool
    ) -> None:
        optimizer = self.optimizer
        run.journal.lowest = state.loss  # A strategy's inner search may have losses of its own.
        genes, marks, old = self._checked("ask", optimizer.ask(), 1), None, None
        rows = genes
        if changed or ranking:
            old = self._remembered(state.network.weights[self.block], ranking)
            rows = np.concatenate([genes, old])
        if (centre := optimizer.recommend()) is not None:
            rows = self._with_centre(rows, centre, run)
        count = len(genes)
        if rows is genes and self._row_order:
            marks = self._marks(count, state.loss, self._row_order)
        # The state keeps the rows and their losses, which an optimizer may change in place. Our own
        # PSO and DE can do so only in their next `ask`, which matters if that cannot be paid for.
        is_shared = marks and self._is_built_in and run.remaining > 3 * count
        rows = rows if is_shared or rows is not genes else genes.copy()
        candidates = GeneRows(state.network, self.block, rows, self._cache)
        scores = run.score(candidates, again=len(rows) - count, marks=marks)
        losses, state.stopped_early = scores.losses, marks is not None
        best = losses.argmin()
        if (lowest := losses.item(best)) < state.loss:
            state.network, state.loss, state.estimated = candidates[best], lowest, False
        if is_shared and not run.shapers:
            state.population, state.losses = candidates, losses
            if lowest < self._lowest_told:
                self._lowest_told = lowest
            optimizer.tell(genes, losses)
        else:
            self._tell(state, genes, old, candidates, scores, run, ranking)

    def _step_on_sample(self, state: State[Any], run: Run, ranking: Ranking | None) -> None:
        for _ in range(0 if ranking else self.optimizer.asks_per_generation() - 1):
            genes = self._checked("ask", self.optimizer.ask(), at_least=1)
            losses = run.score(GeneRows(state.network, self.block, genes.copy())).losses
            self.optimizer.tell(genes, losses + self._shift)
        sample, held = run.sample(), state.network.weights[self.block]
        genes = self._checked("ask", self.optimizer.ask(), at_least=1)
        old = self._remembered(held if self._rival is None else self._rival, ranking)
        asked = np.concatenate([genes, old]) if len(old) else genes
        # Under a ranking, the optimizer's centre need not be anywhere near the lowest loss.
        centre = None if ranking else self.optimizer.recommend()
        duel = Duel(asked, held, self._rival) if centre is None else None
        rows = duel.scored if duel else self._with_centre(asked, centre, run)
        candidates = GeneRows(state.network, self.block, genes.copy() if rows is genes else rows)
        scores = run.score(candidates, again=len(rows) - len(genes), sample=sample)
        losses = scores.losses
        self._tell(state, genes, old, candidates, scores, run, ranking)
        if duel:
            chosen = duel.winner(losses)
            loss, self._rival = duel.held_loss(losses), best_of(rows, losses)
        else:
            chosen = self._recommended(rows, losses)
            loss, self._rival = float(losses[-1]), None
        if chosen is not None:
            state.network = state.network.with_genes(self.block, chosen)
        state.loss, state.estimated = loss, True
        state.fresh_loss = loss if duel or len(rows) > len(asked) else math.nan

    def _tell(
        self,
        state: State[Any],
        genes: Floats,
        old: Floats | None,
        scored: GeneRows,
        scores: Scores,
        run: Run,
        ranking: Ranking | None,
    ) -> None:
        """Put the generation in the state, and tell the optimizer how it and the `old` rows did.

        The scored rows are the new `genes`, then the `old` ones, and then any that only the state
        has a use for.
        """
        losses, told = scores.losses, run.shaped(scores)
        lowest = told.item(told.argmin())
        if old is not None:
            new, compared = len(genes), slice(len(genes) + len(old))
            if ranking:
                shown = scores.take(compared)._replace(again=len(old))
                told = ranked(ranking, shown, scored[compared], state)
            if len(old) and self._shifts:
                shift = self._lowest_told - float(told[new])
                self._shift = shift if math.isfinite(shift) else 0.0
            elif len(old):
                self.optimizer.rescored(told[compared][new:])
        if scores.again:
            scored, losses, told = scored[: len(genes)], losses[: len(genes)], told[: len(genes)]
        state.population, state.losses = scored, losses
        if lowest + self._shift < self._lowest_told:
            self._lowest_told = lowest + self._shift
        self.optimizer.tell(genes, told + self._shift if self._shift else told.copy())

    def _remembered(self, best: Floats, ranking: Ranking | None) -> Floats:
        """Return the rows whose old losses the optimizer will compare with the new ones.

        If it does not say which, `best` alone is scored again, and the new losses are shifted by
        the change in its loss. A ranking's numbers cannot be shifted, so they are told as they are.
        """
        remembered = self.optimizer.remembered()
        self._shifts = remembered is None
        if remembered is None:
            return best[None][: 0 if ranking else 1]
        return self._checked("remembered", remembered, at_least=0)

    def _prepare(self, run: Run, changed: bool) -> None:
        """Work out what stays the same until the frozen genes change."""
        if changed:
            self.pause()
        optimizer, self._cache = self.optimizer, {}
        slot = vars(optimizer).get("ranking")  # A subclass may keep an array under this name.
        self._ranking: Ranking | None = slot if callable(slot) else None
        is_ours = type(optimizer).__module__.startswith("neuroevo_strategies.")
        self._is_built_in = is_ours and "losses_to_beat" not in vars(optimizer)
        optimizer.on_samples, optimizer.run_threads = run.problem.noisy, run.problem.thread_count()
        # A success test is for each generation's best, which may be a candidate that has lost.
        needs_all = run.tests_success or run.journal.needs_every_loss or run.problem.noisy
        # A failure must not pass for an early stop.
        needs_all = needs_all or run.problem.may_fail()
        stops = not (needs_all or self._ranking) and ignores_losers(optimizer)
        self._row_order = (self._row_order or RowOrder()) if stops else None

    def _marks(self, count: int, lowest: float, order: RowOrder) -> Marks | None:
        """Return the losses above which neither the optimizer nor the state needs a candidate."""
        if self._shift or (to_beat := self.optimizer.losses_to_beat()) is None:
            return None
        if self._is_built_in and self._lowest_told >= lowest:  # Its marks are losses it was told.
            return to_beat, order
        marks = np.ascontiguousarray(to_beat, _DOUBLE)
        if marks.shape != (count,):
            raise InputError(
                f"{type(self.optimizer).__name__}.losses_to_beat() must return a loss for each "
                f"of the {count} candidates, not an array of shape {marks.shape}."
            )
        return np.fmin(np.maximum(marks, lowest), np.inf), order

    def _recommended(self, scored: Floats, losses: Floats) -> Floats | None:
        """Return the next recommendation, or the best candidate if the last had no finite loss."""
        centre = self.optimizer.recommend()
        if centre is not None and np.isfinite(centre).all() and losses[-1] < math.inf:
            return centre
        return best_of(scored, losses)

    def _with_centre(self, rows: Floats, centre: Any, run: Run) -> Floats:
        """Add the optimizer's recommendation as a last row, if the budget can pay for it."""
        if run.remaining <= len(rows):
            run.forgo(len(rows) + 1)
            return rows
        return np.concatenate([rows, self._checked("recommend", np.asarray(centre)[None], 1)])

    def _checked(self, method: str, returned: Floats, at_least: int) -> Floats:
        genes = np.asarray(returned)
        if genes.ndim != 2 or len(genes) < at_least or genes.shape[1] != len(self.block):
            raise InputError(
                f"{type(self.optimizer).__name__}.{method}() must return rows of "
                f"{len(self.block)} genes, as an array of shape (population, {len(self.block)}), "
                f"not {genes.shape}."
            )
        return genes

    def _checked_row(self, row: object) -> dict[str, float]:
        if not isinstance(row, Mapping) or not all(
            isinstance(name, str) and name not in OWN_COLUMNS and isinstance(value, Real | np.bool_)
            for name, value in row.items()
        ):
            raise InputError(
                f"{type(self.optimizer).__name__}.history_row() must return a dict of numbers, by "
                f"names other than {', '.join(OWN_COLUMNS)}; not {row!r}."
            )
        return {name: float(value) for name, value in row.items()}

    def pause(self) -> None:
        """Free what scoring has computed from the frozen genes. Call this before they change."""
        self._cache = None
        if self._row_order:
            self._row_order.forget()

    def resume(self, network: Evolvable, keep: float) -> None:
        """Go on after the frozen genes have changed, by calling `Optimizer.resume`.

        Args:
            network: The network as it is now.
            keep: The fraction of the optimizer's population to carry over, from 0 to 1.
        """
        self.pause()
        self._shift, self._lowest_told = 0.0, math.inf
        self.optimizer.resume(self._genes_of(network), keep)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": None}

    def _genes_of(self, network: Evolvable) -> Floats:
        return network.weights[self.block].astype(np.float32)

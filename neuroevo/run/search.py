"""An optimizer at work on one block of a network."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.optimizers.base import Optimizer, ignores_losers
from neuroevo.problems.early_stopping import RowOrder
from neuroevo.problems.scores import LossFunction
from neuroevo.run.duel import Duel, best_of
from neuroevo.run.history import OWN_COLUMNS
from neuroevo.run.run import Run
from neuroevo.run.scoring import PaidScorer
from neuroevo.run.state import State

_DOUBLE = np.dtype(np.float64)


@stored("BlockSearch")
class BlockSearch:
    """A running copy of an optimizer that moves one block while the other genes stay frozen."""

    _rival: Floats | None = None  # See `Duel`.
    _row_order: RowOrder | None = None  # Only while candidates may be stopped early.

    def __init__(self, optimizer: Optimizer, network: Evolvable, block: Indices, run: Run) -> None:
        optimizer.check_slots()
        self.block = block
        fitted = optimizer.for_block(block, network.mask)
        self.optimizer = fitted.start(self._genes_of(network), run.rng)
        self._score: LossFunction | None = None
        self._shift, self._lowest_told = 0.0, math.inf

    def step(self, state: State[Any], run: Run, *, changed: bool = False) -> Mapping[str, float]:
        """One generation. It gives the optimizer's `history_row`.

        A candidate better than `state.network` is installed in it. On a noisy problem, what the
        optimizer recommends is installed, or else a candidate that has won on a second sample.
        The loss is then that of the network that the generation began with, on its fresh sample.

        Args:
            changed: Whether other genes have changed since the last step or `resume`. What the
                optimizer remembers is then scored again, as it always is on a noisy problem.
        """
        spent = run.evaluations / run.budget if run.budget else 0.0
        self.optimizer.budget_share = spent if spent < 1 else 1.0
        if run.problem.noisy:
            self.optimizer.on_samples = True
            self._step_on_sample(state, run._sampled())
        else:
            self._step_exactly(state, run, changed)
        row = self.optimizer.history_row()
        return {} if row == {} else self._checked_row(row)

    def _step_exactly(self, state: State[Any], run: Run, changed: bool) -> None:
        run._notes.lowest = state.loss  # A strategy's inner search may have losses of its own.
        if changed or self._score is None:
            self._prepare(state.network, run, changed)
        scored = genes = self._checked("ask", self.optimizer.ask(), at_least=1)
        if changed:
            old, by_shift = self._memories(state.network.weights[self.block])
            scored = np.concatenate([genes, old])
        if (centre := self.optimizer.recommend()) is not None:
            scored = self._with_centre(scored, centre, run)
        marks = self._marks(len(genes), state.loss) if scored is genes and self._row_order else None
        score: Any = self._score
        losses = score(scored) if marks is None else score.up_to(genes, marks, self._row_order)
        best = losses.argmin()
        if (lowest := float(losses[best])) < state.loss:
            state.network, state.loss = state.network.with_genes(self.block, scored[best]), lowest
            state.estimated = False
        if changed:
            self._bring_up_to_date(losses[len(genes) : len(genes) + len(old)], by_shift)
        self._tell(genes, losses, lowest)

    def _prepare(self, network: Evolvable, run: Run, changed: bool) -> None:
        if changed:
            self.pause()
        self._score = run.scorer(network, self.block)
        if (threads := run.problem.thread_count()) != self.optimizer.run_threads:
            self.optimizer.run_threads = threads
        if isinstance(self._score, PaidScorer) and ignores_losers(self.optimizer):
            self._row_order = self._row_order or RowOrder()
        elif self._row_order:
            self._row_order = None

    def _marks(self, count: int, lowest: float) -> Floats | None:
        """The losses above which neither the optimizer nor the state has a use for a candidate."""
        to_beat = self.optimizer.losses_to_beat()
        if to_beat is None or self._shift:
            return None
        marks = np.ascontiguousarray(to_beat, _DOUBLE)
        if marks.shape != (count,):
            raise InputError(
                f"{type(self.optimizer).__name__}.losses_to_beat() must return a loss for each "
                f"of the {count} candidates, not an array of shape {marks.shape}."
            )
        if marks[marks.argmin()] >= lowest:
            return marks
        return np.fmin(np.maximum(marks, lowest), np.inf)

    def _step_on_sample(self, state: State[Any], sample: Run) -> None:
        score, held = sample.scorer(state.network, self.block), state.network.weights[self.block]
        genes = self._checked("ask", self.optimizer.ask(), at_least=1)
        old, by_shift = self._memories(held if self._rival is None else self._rival)
        asked = np.concatenate([genes, old]) if len(old) else genes
        centre = self.optimizer.recommend()
        if centre is None:
            duel = Duel(asked, held, self._rival)
            scored = duel.scored
        else:
            scored = self._with_centre(asked, centre, sample)
        losses = score(scored)
        self._bring_up_to_date(losses[len(genes) : len(asked)], by_shift)
        self._tell(genes, losses, float(losses.min()))
        if centre is None:
            chosen = duel.winner(losses)
            loss, self._rival = duel.held_loss(losses), best_of(scored, losses)
        else:
            chosen = self._recommended(scored, losses)
            loss, self._rival = float(losses[-1]), None
        if chosen is not None:
            state.network = state.network.with_genes(self.block, chosen)
        state.loss, state.estimated = loss, True
        state.fresh_loss = loss if centre is None or len(scored) > len(asked) else math.nan

    def _recommended(self, scored: Floats, losses: Floats) -> Floats | None:
        """The next recommendation; or, where the last had no finite loss, the best candidate."""
        centre = self.optimizer.recommend()
        if centre is not None and np.isfinite(centre).all() and losses[-1] < math.inf:
            return centre
        return best_of(scored, losses)

    def _memories(self, best: Floats) -> tuple[Floats, bool]:
        """The vectors to score again, and whether that is only the best, to shift losses by."""
        remembered = self.optimizer.remembered()
        if remembered is None:
            return best[None], True
        return self._checked("remembered", remembered, at_least=0), False

    def _with_centre(self, scored: Floats, centre: Floats, run: Run) -> Floats:
        if run.remaining <= len(scored):
            run._note_forgone(len(scored) + 1)
            return scored
        return np.concatenate([scored, self._checked("recommend", np.asarray(centre)[None], 1)])

    def _bring_up_to_date(self, losses: Floats, by_shift: bool) -> None:
        if by_shift:
            shift = self._lowest_told - float(losses[0])
            self._shift = shift if math.isfinite(shift) else 0.0
        elif len(losses):
            self.optimizer.rescored(losses)

    def _tell(self, genes: Floats, losses: Floats, lowest: float) -> None:
        if lowest + self._shift < self._lowest_told:
            self._lowest_told = lowest + self._shift
        own = losses if len(losses) == len(genes) else losses[: len(genes)]
        self.optimizer.tell(genes, own + self._shift if self._shift else own)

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
        """Drop what was cached of the other genes."""
        self._score = None
        if self._row_order:
            self._row_order.forget()

    def resume(self, network: Evolvable, keep: float) -> None:
        """Go on in a network whose other genes have changed. See `Optimizer.resume`."""
        self.pause()
        self._shift, self._lowest_told = 0.0, math.inf
        self.optimizer.resume(self._genes_of(network), keep)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_score": None}

    def _genes_of(self, network: Evolvable) -> Floats:
        return network.weights[self.block].astype(np.float32)

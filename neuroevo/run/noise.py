"""Keeping luck out of a run on a noisy problem.

The lowest of several noisy losses is partly luck. So whatever is reported, or decides to stop, is
measured on samples that played no part in choosing the network.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.networks.evolvable import Evolvable
from neuroevo.run.state import State

if TYPE_CHECKING:
    from neuroevo.run.run import Run

# A target counts as met when the mean is this many standard errors within it.
_MARGIN = 2.0


def is_exact(state: State[Any], run: Run) -> bool:
    """Say whether chance had no part in the state's loss."""
    return not state.estimated and run.problem.reports_exact_loss


def final_loss(state: State[Any], run: Run) -> float:
    """Return a strategy's last loss. If it must be measured, the budget's reserve pays for that."""
    if is_exact(state, run):
        return state.loss
    run.reserved = 0
    return run.evaluate(state.network)


def reported_loss(network: Evolvable, run: Run) -> float:
    """Measure a network as `run.evaluate` does, but against a fixed yardstick in any case."""
    problem = run.problem
    if not problem.loss_is_relative:
        return run.evaluate(network)
    samples = (problem.final_sample(run.rng) for _ in range(problem.final_evaluations))
    return run.mean_loss(network, samples, is_final=True)


def loss_for_history(state: State[Any], run: Run, step_cost: int) -> float | None:
    """Return the loss for this step's history entry, or None if the budget cannot pay for it.

    A step that cost more evaluations is measured on more samples. A relative loss shows no
    progress, so the entry then takes final samples.
    """
    problem = run.problem
    if not problem.loss_is_relative and (state.loss == state.fresh_loss or is_exact(state, run)):
        return state.loss
    count = min(max(1, step_cost // 10), problem.final_evaluations, run.remaining)
    if not count:
        return None
    draw = problem.final_sample if problem.loss_is_relative else problem.sample
    return run.mean_loss(state.network, (draw(run.rng) for _ in range(count)))


def confirmed_loss(network: Evolvable, run: Run, target: float) -> float | None:
    """Return the loss to report if fresh samples show that it meets the target, or else None."""
    problem = run.problem
    trials = 0 if problem.final_is_exact else 2 * problem.final_evaluations
    if run.remaining < trials + problem.final_evaluations:
        return None
    if trials and not _surely_within(network, run, target, trials):
        return None
    # Those trials passed because they were low, so the report takes others.
    loss = reported_loss(network, run)
    return loss if loss <= target else None


def _surely_within(network: Evolvable, run: Run, target: float, trials: int) -> bool:
    losses = []
    for count in range(1, trials + 1):
        losses.append(run.mean_loss(network, [run.problem.final_sample(run.rng)]))
        if not math.isfinite(losses[-1]):
            return losses[-1] < 0
        if count > 1 and np.mean(losses) > target:  # Give up early: the run will try again.
            return False
    return is_surely_within(losses, target)


def is_surely_within(losses: Sequence[float], target: float) -> bool:
    """Say whether the mean of several fresh losses is within the target by more than luck."""
    if len(losses) < 2 or not np.isfinite(losses).all():
        return False
    error = np.std(losses, ddof=1) / math.sqrt(len(losses))
    return bool(np.mean(losses) + _MARGIN * error <= target)


class Duel:
    """Compares the genes in use with the last generation's best, on a fresh sample.

    A search whose optimizer recommends no genes uses this to choose the ones that it keeps. A
    generation's best may have been lucky, so it is only a rival, and takes the place of the genes
    in use if it beats them on the next generation's sample too.

    Attributes:
        scored: The rows that were asked for, with the genes in use and their rival among them.
    """

    def __init__(self, asked: Floats, held: Floats, rival: Floats | None) -> None:
        self.scored = asked
        self._held = self._entered(held)
        self._rival = None if rival is None else self._entered(rival)

    def _entered(self, genes: Floats) -> int:
        """Return the row of these genes, which are added unless they are to be scored already."""
        for row in np.flatnonzero(self.scored[:, 0] == genes[0]):
            if np.array_equal(self.scored[row], genes):
                return int(row)
        with np.errstate(over="ignore"):
            narrow = genes.astype(self.scored.dtype)
        added = narrow if np.array_equal(narrow, genes) else genes
        self.scored = np.concatenate([self.scored, added[None]])
        return len(self.scored) - 1

    def held_loss(self, losses: Floats) -> float:
        """Return the loss of the genes in use."""
        return float(losses[self._held])

    def winner(self, losses: Floats) -> Floats | None:
        """Return the genes that replace those in use, or None if those stay.

        Genes in use that have no rival yet, or no finite loss, give way to the generation's best.
        """
        to_beat = self.held_loss(losses)
        row = losses.argmin() if self._rival is None or to_beat == math.inf else self._rival
        return np.asarray(self.scored[row]) if losses[row] < to_beat else None


def best_of(scored: Floats, losses: Floats) -> Floats | None:
    """Return a copy of the row with the lowest loss, or None if no loss is finite."""
    row = losses.argmin()
    return np.array(scored[row]) if losses[row] < math.inf else None

"""Honest losses on a noisy problem.

The lowest of several noisy losses is partly luck. So whatever is reported, or decides to stop, is
measured on samples that played no part in choosing the network.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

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
    """Return the loss to report. If it must be measured, the budget's reserve pays for that."""
    if is_exact(state, run):
        return state.loss
    run.reserved = 0
    return run.evaluate(state.network)


def loss_for_history(state: State[Any], run: Run, step_cost: int) -> float | None:
    """Return the loss for this step's row, or None if the budget cannot pay to measure it.

    A step that cost more evaluations is measured on more samples.
    """
    if state.loss == state.fresh_loss or is_exact(state, run):
        return state.loss
    count = min(max(1, step_cost // 10), run.problem.final_evaluations, run.remaining)
    if not count:
        return None
    return run.mean_loss(state.network, (run.sample() for _ in range(count)))


def confirmed_loss(network: Evolvable, run: Run, target: float) -> float | None:
    """Return the loss to report if fresh samples show that it meets the target, or else None."""
    problem = run.problem
    trials = 0 if problem.final_is_exact else 2 * problem.final_evaluations
    if run.remaining < trials + problem.final_evaluations:
        return None
    if trials and not _surely_within(network, run, target, trials):
        return None
    # Those trials passed because they were low, so the report takes others.
    loss = run.evaluate(network)
    return loss if loss <= target else None


def _surely_within(network: Evolvable, run: Run, target: float, trials: int) -> bool:
    losses, mean, error = [], math.inf, 0.0
    for count in range(1, trials + 1):
        losses.append(run.mean_loss(network, [run.problem.final_sample(run.rng)]))
        if not math.isfinite(losses[-1]):
            return losses[-1] < 0
        if count > 1:
            mean, error = float(np.mean(losses)), float(np.std(losses, ddof=1)) / math.sqrt(count)
            if mean > target:  # Give up early: the run will try again.
                return False
    return mean + _MARGIN * error <= target

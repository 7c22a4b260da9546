"""The run loop, which advances a strategy generation by generation until something ends it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from neuroevo.checks import InputError
from neuroevo.networks.graph import Graph
from neuroevo.problems.base import is_built_in
from neuroevo.problems.learning import learns
from neuroevo.run import stepping
from neuroevo.run.checkpoints.file import Checkpoint
from neuroevo.run.closing import closing_loss
from neuroevo.run.journal import BudgetSpent, Solved
from neuroevo.run.limits import Limits
from neuroevo.run.noise import confirmed_loss, is_exact, loss_for_history
from neuroevo.run.progress import Progress
from neuroevo.run.remeasuring import keep_back, remeasure
from neuroevo.run.result import Result, Status
from neuroevo.run.run import Run
from neuroevo.run.state import State, members_among
from neuroevo.run.strategy import Strategy
from neuroevo.run.verification import check_repeats, verify_end

Callback: TypeAlias = Callable[[Result[Any]], object]

_MAX_IDLE = 10_000
# If a check of the target fails, the search runs for this many times its cost before the next.
_TRIAL_PAUSE = 3


def advance(
    strategy: Strategy[Any],
    so_far: Progress,
    limits: Limits,
    callbacks: list[Callback],
    saved: Checkpoint | None,
) -> None:
    """Step until the status is no longer "running", and measure the outcome."""
    confirmed, run, target = None, so_far.run, limits.target_loss
    is_first, is_observed = not so_far.generations, bool(callbacks or saved)
    has_clock = limits.max_seconds or limits.total_steps
    keep_back(so_far)
    while so_far.status == "running":
        if so_far.solved:
            so_far.status = "target"
        elif not is_first:
            if target is not None and so_far.loss <= target and not so_far.breaks_limits:
                confirmed = _tried_against_target(so_far, target)
            if confirmed is not None:
                so_far.status = "target"
            elif so_far.state.finished or has_clock or not run.remaining:
                so_far.status = _status(so_far, limits)
        if so_far.status == "running" and _recorded_a_step(strategy, so_far):
            if is_first:
                _check_counts_steps(run)
                check_repeats(so_far)
                is_first = False
            if is_observed:
                _observe(so_far, callbacks, saved)
    if saved:
        saved.keep_last_whole_step(so_far)
    _conclude(so_far, limits, confirmed)
    if saved:
        saved.save_end(so_far)


def _status(so_far: Progress, limits: Limits) -> Status:
    """Return what ends the run after its last history entry, or "running"."""
    run = so_far.run
    late = run.is_out_of_steps or limits.is_over_at(so_far.columns["seconds"][-1])
    if so_far.state.finished and not (late and run.journal.cut_short):
        return "finished"
    if run.remaining:
        return _late_status(run) if late else "running"
    spent = so_far.columns["evaluations"]
    if len(spent) > 1 and so_far.last_cost < spent[-2] - (spent[-3] if len(spent) > 2 else 0):
        run.journal.cut_short = True  # It may have been trimmed to fit, as Rprop's epochs are.
    return "budget"


def _late_status(run: Run) -> Status:
    return "steps" if run.is_out_of_steps else "time"


def _check_counts_steps(run: Run) -> None:
    if run.total_steps and not run.steps:
        raise InputError(
            f"total_steps would never end this run, since {run.problem!r} has counted no steps. "
            "Give a budget instead. The function of a Fitness can report its steps, by returning "
            '{"loss": loss, "steps": 200}.'
        )


def _recorded_a_step(strategy: Strategy[Any], so_far: Progress) -> bool:
    """Run one generation and record it in the history. Return False if the run ended first."""
    run, state, journal = so_far.run, so_far.state, so_far.run.journal
    before, is_noisy = run.evaluations, run.problem.noisy
    journal.cut_short, journal.lowest = False, -np.inf if is_noisy else state.loss
    if journal.seen or journal.measured:
        journal.seen.clear()
        journal.measured.clear()
    # Only measures need the previous network, and a large module's step can reuse its memory.
    so_far.previous = state.network if so_far.measures or not so_far.generations else None
    try:
        if so_far.earlier and not before:
            stepping.start_from(strategy, state, run, so_far.earlier)
        row = stepping.step(strategy, state, run)
    except Solved as solved:
        so_far.solved, journal.cut_short = True, False
        state.network, state.loss, state.estimated = solved.network, solved.loss, is_noisy
        if is_noisy:  # That loss may be luck, so it gets no history entry.
            so_far.status = "target"
            return False
        so_far.record(solved.loss, _resized(solved.row, solved.network))
        return True
    except BudgetSpent as spent:
        if run.evaluations in (0, len(so_far.earlier)) and not before:
            raise stepping.budget_error(strategy, run, spent.needed) from None
        is_late = run.is_late and spent.needed <= run.remaining
        so_far.status = _late_status(run) if is_late else "budget"
        journal.cut_short = True
        return False
    if is_noisy:
        keep_back(so_far)
    loss = _learn_and_estimate(state, run, before) if is_noisy else state.loss
    if loss is None:
        so_far.status, journal.cut_short = "finished" if state.finished else "budget", True
        return False
    so_far.record(loss, row)
    is_idle = run.evaluations == before and so_far.generations > _MAX_IDLE
    if is_idle and so_far.columns["evaluations"][-_MAX_IDLE - 1] == before:
        raise InputError(
            f"{strategy!r} took {_MAX_IDLE:,} steps without an evaluation. Score through the "
            "Run that step() is given, or set state.finished."
        )
    return True


def _resized(row: Mapping[str, float], network: object) -> Mapping[str, float]:
    """Correct the entry's sizes, since the graph that solves a task need not be the best one."""
    if not isinstance(network, Graph):
        return row
    size = {"weights": network.n_weights, "hidden_units": len(network.hidden)}
    return {name: size.get(name, value) for name, value in row.items()}


def _learn_and_estimate(state: State[Any], run: Run, before: int) -> float | None:
    if learns(run.problem):
        run.problem.learned = run.problem.learn(list(run.journal.seen), state.network)
    return loss_for_history(state, run, run.evaluations - before)


def _observe(so_far: Progress, callbacks: list[Callback], saved: Checkpoint | None) -> None:
    """Call the callbacks, and save the run if that is due or if a callback raises."""
    try:
        result = so_far.result() if callbacks else None
        verdicts = [callback(result) for callback in callbacks if result]
    except BaseException:
        if saved:
            saved.save(so_far)
        raise
    if any(isinstance(stop, bool | np.bool_) and stop for stop in verdicts):
        so_far.status = "callback"
    elif saved and saved.is_due(so_far):
        saved.save(so_far)


def _tried_against_target(so_far: Progress, target: float) -> float | None:
    """Return the loss to report if the network meets the target without luck, or else None."""
    state, run, before = so_far.state, so_far.run, so_far.run.evaluations
    if before < so_far.next_trial or state.network is so_far.refuted:
        return None
    loss = state.loss if is_exact(state, run) else confirmed_loss(state.network, run, target)
    if loss is None:
        so_far.next_trial = run.evaluations + _TRIAL_PAUSE * (run.evaluations - before)
    elif run.problem.final_is_exact and so_far.replay.final_loss(state.network) > target:
        so_far.refuted, loss = state.network, None
    return loss


def _conclude(so_far: Progress, limits: Limits, confirmed: float | None) -> None:
    """Give any work since the last history entry an entry of its own, with the loss to report."""
    run, counted = so_far.run, so_far.columns["evaluations"]
    if run.problem.noisy:  # The loss to report is that of the network which is returned.
        remeasure(so_far, may_choose=confirmed is None and not so_far.solved)
        so_far.previous = so_far.state.network
    loss = closing_loss(so_far, confirmed)
    if not counted or counted[-1] < run.evaluations:
        so_far.record(loss)
    if run.met_finite is None and loss < np.inf and not is_built_in(run.problem):
        so_far.measures = so_far.replay.measures(so_far.state.network)  # Gradients report none.
    verify_end(so_far)
    so_far.amend(so_far.summaries())
    for members in members_among(so_far.state.extras).values() if loss < np.inf else ():
        so_far.remark("" if members.remark() in so_far.state.message else members.remark())
    so_far.remark(run.problem.audit_result(so_far.state.network))
    so_far.remark(_on_failures(run))
    so_far.settle_status(limits)


def _on_failures(run: Run) -> str:
    if not (failed := run.counts.get("failed")) or not run.met_finite:
        return ""
    latest = f" (the latest: {run.journal.failure})" if run.journal.failure else ""
    words = f"{failed:,} of {run.evaluations:,} evaluations failed{latest}."
    averaged, usual = len(run.journal.final_losses[1]), run.problem.final_evaluations
    if run.problem.noisy and 0 < averaged < usual:
        words += f" The loss leaves out {usual - averaged} of the {usual} final ones that did."
    return words

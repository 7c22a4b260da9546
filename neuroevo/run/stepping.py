"""Starting a strategy and stepping it, for the run loop and for one strategy within another."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.checks import InputError
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import Evolvable, check_kind
from neuroevo.problems.learning import learns
from neuroevo.run.journal import BudgetSpent, Solved
from neuroevo.run.noise import final_loss
from neuroevo.run.state import State

if TYPE_CHECKING:
    from neuroevo.run.run import Run
    from neuroevo.run.strategy import Strategy

# A search for finite start weights tries this many at a time, or fewer to hold this many values.
# A network that is too large for the fewest keeps its start, as a pretrained model should.
_SCOUTS, _FEWEST_SCOUTS, _SCOUTED_VALUES = 32, 4, 20_000_000


def start(strategy: Strategy[Any], network: Evolvable, run: Run) -> State[Any]:
    """Return the strategy's first state, or raise if it does not take this kind of network."""
    advice = "Use an optimizer such as 'cma-es', whole or with Layered."
    check_kind(strategy, network, strategy.network_types, advice)
    state = strategy.start(network, run)
    if not isinstance(state, State):
        raise InputError(f"{type(strategy).__name__}.start() must return a State, not {state!r}.")
    return state


def step(strategy: Strategy[Any], state: State[Any], run: Run) -> Mapping[str, float]:
    """Advance a strategy by one generation, and return its columns for the history.

    This raises `Solved` if the generation's best candidate passes the problem's success test.
    """
    is_lost = run.met_finite is False and strategy.seeks_finite_start and run.remaining
    if is_lost and _FEWEST_SCOUTS * state.network.n_weights <= _SCOUTED_VALUES:
        _seek_finite_start(strategy, state, run)
    if run.problem.noisy:
        row = _step_on_samples(strategy, state, run) or {}
    else:
        row = strategy.step(state, run) or {}
    if run.tests_success:
        # The state's network stands in if the step scored no candidates, as a trainer's does.
        champion, run.journal.champion = run.journal.champion, (math.inf, None)
        loss, network = (state.loss, state.network) if champion[1] is None else champion
        if run.problem.is_solved_by(run.problem.prepare(network)):
            raise Solved(loss, network, row)
    return row


def _step_on_samples(
    strategy: Strategy[Any], state: State[Any], run: Run
) -> Mapping[str, float] | None:
    """Step, and mark the state's loss as an estimate if the strategy took it from a sample."""
    drawn, lucky = run.journal.sampled_losses, state.loss if state.estimated else math.nan
    first = len(drawn)
    try:
        return strategy.step(state, run)
    finally:
        if not state.estimated and state.loss < math.inf:
            state.estimated = state.loss == lucky or any(state.loss in x for x in drawn[first:])
        del drawn[first:]


def work_until(
    strategy: Strategy[Any],
    network: Evolvable,
    share: Run,
    until: Callable[[State[Any], int], bool],
) -> State[Any]:
    """Run a strategy within one step of another, on a share of its run. See `Run.delegate`."""
    problem, journal, whole = share.problem, share.journal, share
    if journal.cut_short and share.is_late:
        raise BudgetSpent(0)
    if not network.mask.any():  # Pruning can leave nothing of a network without biases.
        share.reserved = 0
        return State(network=network, loss=share.evaluate(network), finished=True)
    while whole.parent is not None:
        whole = whole.parent
    state = start(strategy, network, share)
    try:
        step(strategy, state, share)
        while not (state.finished or until(state, share.evaluations)):
            if share.is_late:
                journal.cut_short = True
                break
            if problem is whole.problem and learns(problem):  # Only that one is the run's own copy.
                problem.learn_within_step(journal.seen, state.network)
            step(strategy, state, share)
    except BudgetSpent as spent:
        if not share.evaluations:
            raise
        share.forgo(spent.needed)
    if not share.remaining:  # Its last step may have been trimmed to fit.
        share.forgo(0)
    state.loss, state.estimated = final_loss(state, share), False
    return state


def rehearse(strategy: Strategy[Any], network: Evolvable, unused: Run) -> None:
    """Raise the InputError that the strategy would begin with on this run, which is then spent."""
    unused.journal.is_rehearsal = True
    try:
        strategy.step(start(strategy, network, unused), unused)
    except BudgetSpent as spent:
        if spent.needed > unused.remaining:
            raise budget_error(strategy, unused, spent.needed) from None


def budget_error(strategy: object, run: Run, needed: int) -> InputError:
    """Return the refusal of a budget that cannot pay for the first generation."""
    more = f", and {run.reserved} more to score the result" if run.reserved else ""
    if run.evaluations:
        more += f", and {run.evaluations} more to score the networks in start"
    return InputError(
        f"A budget of {run.budget} is below one generation of {strategy!r}, which takes "
        f"{needed} evaluations{more}. Raise the budget, or use a smaller population if it has one."
    )


def start_from(
    strategy: Strategy[Any], state: State[Any], run: Run, networks: Sequence[Evolvable]
) -> None:
    """Score earlier networks, start the strategy again from the best, and offer it the others."""
    if len(networks) > run.remaining:
        raise InputError(
            f"start holds {len(networks)} networks, each of which costs an evaluation, but the "
            f"budget is {run.budget}. Raise the budget or give fewer networks."
        )
    allowed = [strategy.within_bounds(network) for network in networks]
    losses = run.score(allowed).losses
    ordered = [allowed[k] for k in losses.argsort(kind="stable")]
    vars(state).update(vars(start(strategy, ordered[0], run)))
    strategy.adopt(state, ordered, run)


def _seek_finite_start(strategy: Strategy[Any], state: State[Any], run: Run) -> None:
    """Try other start weights, since no loss was finite so far, and start again from finite ones.

    Equal losses point nowhere, so most optimizers would stay where they are. The weights to try are
    mirrored pairs around the present ones and around 0, at distances that grow as the run goes on.
    """
    network, live = state.network, np.flatnonzero(state.network.mask)
    count = min(_SCOUTS, _SCOUTED_VALUES // len(live), run.remaining)
    pairs, farthest = (count + 1) // 2, np.clip(run.evaluations / 4, 4, 1000)
    radii = np.exp(run.rng.uniform(np.log(0.1), np.log(farthest), (pairs, 1)))
    offsets = radii * run.rng.standard_normal((pairs, len(live)))
    centres = np.outer(np.arange(pairs) % 2 == 0, network.weights[live])
    genes = np.concatenate([centres + offsets, centres - offsets])[:count].astype(np.float32)
    scouts = GeneRows(network, live, genes)
    genes[:] = [strategy.within_bounds(scout).weights[live] for scout in scouts]
    losses = run.score(scouts).losses
    if (loss := float(losses.min())) < math.inf:
        network = scouts[int(losses.argmin())]
        with suppress(InputError):  # Too little budget may be left for it to plan with.
            vars(state).update(vars(start(strategy, network, run)))
        state.network, state.loss, state.estimated = network, loss, run.problem.noisy

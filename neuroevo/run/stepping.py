"""Starting a strategy, and trying one without scoring."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable, check_kind
from neuroevo.run.budget import BudgetSpent
from neuroevo.run.scoring import Scoring
from neuroevo.run.state import State

_SCOUTS, _SCOUTED_VALUES = 32, 20_000_000


class AnyStrategy(Protocol):
    """What a run needs of a `Strategy`."""

    network_types: tuple[type[Evolvable], ...]
    seeks_finite_start: bool

    def start(self, network: Any, run: Any) -> Any: ...

    def step(self, state: Any, run: Any) -> Mapping[str, float] | None: ...


def started(strategy: AnyStrategy, network: Evolvable, run: Scoring) -> State[Any]:
    advice = "Use an optimizer such as 'cma-es', whole or with Layered."
    check_kind(strategy, network, strategy.network_types, advice)
    state = strategy.start(network, run)
    if not isinstance(state, State):
        raise InputError(f"{type(strategy).__name__}.start() must return a State, not {state!r}.")
    return state


def stepped(strategy: AnyStrategy, state: State[Any], run: Scoring) -> Mapping[str, float] | None:
    """One step. A loss that the strategy took from a sample is then marked as an estimate."""
    if not run.problem.noisy:
        return strategy.step(state, run)
    drawn, lucky = run._notes.drawn, state.loss if state.estimated else math.nan
    first = len(drawn)
    try:
        return strategy.step(state, run)
    finally:
        if not state.estimated and state.loss < math.inf:
            state.estimated = state.loss == lucky or any(state.loss in x for x in drawn[first:])
        del drawn[first:]


def rehearse(strategy: AnyStrategy, network: Evolvable, unused: Scoring) -> None:
    """Raise the InputError that the strategy would begin with on a run like `unused`."""
    unused._notes.rehearsal = True
    try:
        strategy.step(started(strategy, network, unused), unused)
    except BudgetSpent as spent:
        if spent.needed > unused.remaining:
            raise budget_error(strategy, unused, spent.needed) from None


def budget_error(strategy: object, run: Scoring, needed: int) -> InputError:
    kept = f", and {run._reserved} more to score the result" if run._reserved else ""
    return InputError(
        f"A budget of {run.budget} is below one generation of {strategy!r}, which takes "
        f"{needed} evaluations{kept}. Raise the budget or use a smaller population."
    )


def with_finite_start(strategy: AnyStrategy, state: State[Any], run: Scoring) -> State[Any]:
    """The state to step next: a new one, if no loss was finite and other weights have one.

    Equal losses point nowhere, so most optimizers would stay where they are.
    """
    if run._met_finite is not False or not strategy.seeks_finite_start or not run.remaining:
        return state
    network, loss = _scouted(state.network, run)
    if loss < math.inf:
        with suppress(InputError):  # Too little budget may be left for it to plan with.
            state = started(strategy, network, run)
        state.network, state.loss, state.estimated = network, loss, run.problem.noisy
    return state


def _scouted(network: Evolvable, run: Scoring) -> tuple[Evolvable, float]:
    """The best of some mirrored pairs around the weights and around 0, at ever more distances."""
    live = np.flatnonzero(network.mask)
    count = min(_SCOUTS, max(4, _SCOUTED_VALUES // len(live)), run.remaining)
    pairs, farthest = (count + 1) // 2, np.clip(run.evaluations / 4, 4, 1000)
    radii = np.exp(run.rng.uniform(np.log(0.1), np.log(farthest), (pairs, 1)))
    offsets = radii * run.rng.standard_normal((pairs, len(live)))
    centres = np.outer(np.arange(pairs) % 2 == 0, network.weights[live])
    genes = np.concatenate([centres + offsets, centres - offsets])[:count].astype(np.float32)
    losses = run._sampled().scorer(network, live)(genes)
    return network.with_genes(live, genes[losses.argmin()]), float(losses.min())

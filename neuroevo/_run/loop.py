"""`evolve`: the loop that runs every strategy."""

import functools
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from neuroevo import checks
from neuroevo._network.network import Network
from neuroevo._problems.base import Problem
from neuroevo._registry import StrategyLike, as_strategy
from neuroevo._run.context import BudgetSpent, Run, budget_error, rehearse, settle
from neuroevo._run.progress import Progress
from neuroevo._run.result import Result
from neuroevo._run.strategy import State, Strategy
from neuroevo._storage.checkpoint import Checkpoint
from neuroevo.checks import InputError

Callback: TypeAlias = Callable[[Result], object]

_MAX_IDLE = 10_000

_thread_pools = functools.cache(ThreadpoolController)


def evolve(
    strategy: StrategyLike,
    network: Network,
    problem: Problem,
    budget: int | None = None,
    seed: int | None = None,
    *,
    callbacks: Iterable[Callback] = (),
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = False,
) -> Result:
    """Run a strategy on a network and a problem.

    Args:
        strategy: A strategy, an optimizer (which then moves the whole genome), or a registered
            name such as "gilt-pso".
        network: The layout, and the start weights if it has any.
        budget: The most evaluations to use. None takes the strategy's `default_budget`.
        seed: Fixes the start weights and the search. All strategies get the same start weights
            from the same seed.
        callbacks: Each is called with the `Result` so far after every generation. One that
            returns True stops the run.
        checkpoint: A file to save the run in, every few seconds and at the end. The same call again
            goes on from there, and ends exactly as an unbroken run would.
        progress: Whether to show a progress bar.

    >>> from neuroevo import Classification
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> xor = Classification(X, y)
    >>> result = evolve("pso", Network([2, 4, 2]), xor, budget=3000, seed=0)
    >>> xor.predict(result.network, X)
    array([0, 1, 1, 0])
    """
    observers = _checked_callbacks(callbacks)
    method, network, budget = _checked(strategy, network, problem, budget)
    seed = None if seed is None else checks.integer("seed", seed, at_least=0)
    saved = None
    if checkpoint is not None:
        saved = Checkpoint(checkpoint, method, network, problem, budget, seed)
        seed = saved.seed
    seed = secrets.randbits(32) if seed is None else seed
    for_weights, for_search = np.random.default_rng(seed).spawn(2)
    began, run = time.perf_counter(), Run(problem, budget, for_search)
    # How BLAS splits a product between threads can change its last bits.
    with _thread_pools().limit(limits=1, user_api="blas"):
        state = method.start(_weighted(network, for_weights), run)
        if not isinstance(state, State):
            raise InputError(f"{type(method).__name__}.start() must return a State, not {state!r}.")
        so_far = Progress(state, run, seed, began)
        if saved:
            saved.restore(so_far)
        with _progress_bar(run, progress) as display:
            _advance(method, so_far, observers + display, saved)
        settle(so_far.state, run)
    if so_far.columns["evaluations"][-1] < run.evaluations:
        so_far.record()
    return so_far.result()


def _advance(
    method: Strategy[Any], so_far: Progress, observers: list[Callback], saved: Checkpoint | None
) -> None:
    state, run, counted = so_far.state, so_far.run, so_far.columns["evaluations"]
    while so_far.status == "running":
        if so_far.generations and (state.finished or not run.remaining):
            so_far.status = "finished" if state.finished else "budget"
            break
        try:
            so_far.record(method.step(state, run))
        except BudgetSpent as spent:
            if not run.evaluations:
                raise budget_error(method, run, spent.needed) from None
            if not so_far.generations:
                so_far.record()
            so_far.status = "budget"
            break
        if len(counted) > _MAX_IDLE and counted[-_MAX_IDLE - 1] == counted[-1]:
            raise InputError(
                f"{method!r} took {_MAX_IDLE:,} steps without an evaluation. Score through the "
                "Run that step() is given, or set state.finished."
            )
        stop = True  # Also if a callback raises.
        try:
            stop = bool(observers) and _told_to_stop(observers, so_far.result())
        finally:
            if saved and (stop or saved.is_due(so_far)):
                saved.save(so_far)
        if stop:
            so_far.status = "callback"
            return
    if saved:
        saved.save(so_far)


def _told_to_stop(observers: list[Callback], result: Result) -> bool:
    verdicts = [observer(result) for observer in observers]
    return any(isinstance(stop, bool | np.bool_) and stop for stop in verdicts)


def check_run(
    strategy: StrategyLike, network: Network, problem: Problem, budget: int | None = None
) -> None:
    """Raise the InputError that `evolve` would begin with, if any, without scoring anything."""
    method, network, budget = _checked(strategy, network, problem, budget)
    rehearse(method, _weighted(network, np.random.default_rng(0)), problem, budget, reserve=True)


def _checked(
    strategy: StrategyLike, network: Network, problem: Problem, budget: int | None
) -> tuple[Strategy[Any], Network, int | None]:
    for name, value, expected in (("network", network, Network), ("problem", problem, Problem)):
        if not isinstance(value, expected):
            raise InputError(
                f"{name} must be a {expected.__name__}, not a {type(value).__name__}. "
                "The order is evolve(strategy, network, problem)."
            )
    method = as_strategy(strategy)
    if network.has_weights and not np.isfinite(network.weights).all():
        raise InputError("The start weights hold NaN or infinite values. Give finite ones or none.")
    if budget is None:
        return method, problem.prepare(network), method.default_budget
    return method, problem.prepare(network), checks.integer("budget", budget, at_least=1)


def _weighted(network: Network, rng: Generator) -> Network:
    return network if network.has_weights else network.initialized(rng)


def _checked_callbacks(callbacks: Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [None]
    observers = [callback for callback in listed if callable(callback)]
    if len(observers) < len(listed):
        raise InputError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return observers


@contextmanager
def _progress_bar(run: Run, shown: bool) -> Iterator[list[Callback]]:
    if not shown:
        yield []
        return
    from tqdm import tqdm

    with ExitStack() as stack:
        # Made after the first generation, so that a refusal does not follow an empty bar.
        make = functools.cache(lambda: stack.enter_context(tqdm(total=run.budget, unit=" evals")))

        def advance(result: Result) -> None:
            bar = make()
            bar.set_postfix_str(f"loss {result.loss:.4g}", refresh=False)
            bar.update(result.evaluations - bar.n)

        yield [advance]

"""`evolve`: the loop that runs every strategy."""

import functools
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from neuroevo import checks
from neuroevo._network.network import Network
from neuroevo._problems.base import Problem
from neuroevo._registry import StrategyLike, as_strategy
from neuroevo._run.context import BudgetSpent, Run
from neuroevo._run.history import History
from neuroevo._run.result import Result, Status
from neuroevo._run.strategy import State, Strategy
from neuroevo.checks import InputError

Callback: TypeAlias = Callable[[Result], object]

_UNLIMITED = sys.maxsize
_NO_LOSS = "No candidate had a finite loss."
_thread_pools = functools.cache(ThreadpoolController)


def evolve(
    strategy: StrategyLike,
    network: Network,
    problem: Problem,
    budget: int | None = None,
    seed: int | None = None,
    *,
    callbacks: Iterable[Callback] = (),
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
        progress: Whether to show a progress bar.

    >>> from neuroevo import Classification
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> xor = Classification(X, y)
    >>> result = evolve("pso", Network([2, 4, 2]), xor, budget=3000, seed=0)
    >>> xor.predict(result.network, X)
    array([0, 1, 1, 0])
    """
    observers = _checked_callbacks(callbacks)
    seed = secrets.randbits(32) if seed is None else checks.integer("seed", seed, at_least=0)
    began = time.perf_counter()
    rows: list[dict[str, float]] = []

    def record(extra: Any = None) -> None:
        seconds = time.perf_counter() - began
        row = {"evaluations": run.evaluations, "loss": state.loss, "seconds": seconds}
        if extra:
            row.update(extra)
        rows.append(row)

    def result(status: Status) -> Result:
        return Result(
            network=state.network,
            loss=state.loss,
            evaluations=run.evaluations,
            counts=dict(run.counts),
            seconds=rows[-1]["seconds"],
            seed=seed,
            status=status,
            message=state.message or _NO_LOSS * (state.loss == np.inf),
            population=state.population,
            front=state.front,
            history=History(rows),
        )

    # How BLAS splits a product between threads can change its last bits.
    with _thread_pools().limit(limits=1, user_api="blas"):
        method, state, run = _begin(strategy, network, problem, budget, seed, Run)
        with _progress_bar(run, progress) as display:
            observers += display
            while True:
                try:
                    record(method.step(state, run))
                except BudgetSpent as spent:
                    if not run.evaluations:
                        raise _budget_error(strategy, run, spent) from None
                    if not rows or rows[-1]["evaluations"] < run.evaluations:
                        record()
                    return result("budget")
                if observers:
                    so_far = result("running")
                    verdicts = [observer(so_far) for observer in observers]
                    if any(isinstance(stop, bool | np.bool_) and stop for stop in verdicts):
                        return result("callback")
                if state.finished or not run.remaining:
                    return result("finished" if state.finished else "budget")


def check_run(
    strategy: StrategyLike, network: Network, problem: Problem, budget: int | None = None
) -> None:
    """Raise the InputError that `evolve` would begin with, if any, without scoring anything."""
    method, state, run = _begin(strategy, network, problem, budget, 0, _Rehearsal)
    try:
        method.step(state, run)
    except BudgetSpent as spent:
        if spent.needed > run.budget:
            raise _budget_error(strategy, run, spent) from None


class _Rehearsal(Run):
    def charge(self, evaluations: int, **counts: int) -> None:
        raise BudgetSpent(evaluations)


def _begin(
    strategy: StrategyLike,
    network: Network,
    problem: Problem,
    budget: int | None,
    seed: int,
    kind: type[Run],
) -> tuple[Strategy[Any], State, Run]:
    for name, value, expected in (("network", network, Network), ("problem", problem, Problem)):
        if not isinstance(value, expected):
            raise InputError(
                f"{name} must be a {expected.__name__}, not a {type(value).__name__}. "
                "The order is evolve(strategy, network, problem)."
            )
    method = as_strategy(strategy)
    if budget is None:
        budget = method.default_budget or _UNLIMITED
    for_weights, for_search = np.random.default_rng(seed).spawn(2)
    run = kind(problem, checks.integer("budget", budget, at_least=1), for_search)
    network = problem.prepare(network)
    if not network.has_weights:
        network = network.initialized(for_weights)
    elif not np.isfinite(network.weights).all():
        raise InputError("The start weights hold NaN or infinite values. Give finite ones or none.")
    return method, method.start(network, run), run


def _budget_error(strategy: StrategyLike, run: Run, spent: BudgetSpent) -> InputError:
    return InputError(
        f"A budget of {run.budget} is below one generation of {strategy!r}, which takes "
        f"{spent.needed} evaluations. Raise the budget or use a smaller population."
    )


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

    with tqdm(total=None if run.budget == _UNLIMITED else run.budget, unit=" evals") as bar:

        def advance(result: Result) -> None:
            bar.set_postfix_str(f"loss {result.loss:.4g}", refresh=False)
            bar.update(result.evaluations - bar.n)

        yield [advance]

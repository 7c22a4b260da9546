"""`evolve`, which checks a call's arguments and sets up its run."""

from __future__ import annotations

import copy
import functools
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.blas import one_blas_thread
from neuroevo.base.scope import run_scope
from neuroevo.checks import InputError
from neuroevo.members.members import Scored
from neuroevo.networks.evolvable import Evolvable, check_genome, check_is_wrapped
from neuroevo.networks.network import Network, bits_of
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.base import Problem
from neuroevo.problems.control.episodic import Episodic
from neuroevo.problems.learning import learns
from neuroevo.run import stepping
from neuroevo.run.checkpoints.autosave import Autosave, AutosaveFile
from neuroevo.run.checkpoints.file import Checkpoint
from neuroevo.run.desk import ByCaller
from neuroevo.run.limits import Limits
from neuroevo.run.loop import Callback, advance
from neuroevo.run.memory import keep_freed_memory
from neuroevo.run.progress import Progress
from neuroevo.run.registry import StrategyLike, as_strategy
from neuroevo.run.result import Result
from neuroevo.run.run import Run
from neuroevo.run.state import N
from neuroevo.run.strategy import Strategy


def evolve(
    strategy: StrategyLike,
    network: N,
    problem: Problem,
    budget: int | None = None,
    seed: int | None = None,
    *,
    target_loss: float | None = None,
    max_seconds: float | None = None,
    callbacks: Iterable[Callback] = (),
    checkpoint: str | PathLike[str] | Autosave | None = None,
    progress: bool | str = False,
    start: Evolvable | Iterable[Evolvable] | None = None,
    statistics: bool = False,
    total_steps: int | None = None,
) -> Result[N]:
    """Search for a network that solves a problem.

    Args:
        strategy: A strategy, an optimizer (which then moves the whole genome), or a registered name
            such as "gilt-pso".
        network: A `Network` or another `Evolvable`. The search starts from its weights. If it has
            none, the seed draws them.
        problem: The `Problem` that gives each network its loss, such as a `Classification` or a
            `Fitness`.
        budget: The most evaluations to use. None takes the strategy's `default_budget`, or sets no
            limit if `max_seconds` or `total_steps` is given.
        seed: The seed of the start weights and of the search. None draws a seed, which
            `result.seed` reports. All strategies get the same start weights from the same seed,
            except ARS and PGPE, which start a network without hidden units from zeros.
        target_loss: Stop once the loss is this low. On a noisy problem, fresh samples must confirm
            it, and they are charged to the budget. After a failed check, the search runs for three
            times the check's cost before it checks again. A noisy run that ends by another limit
            has met the target too, if its reported loss is two standard errors within it. The
            target also ends a topology search, however large the network still is, so that
            strategy's `bound` is usually what you want.
        max_seconds: Stop after the generation in which the run's time passes this many seconds. A
            topology search stops within its training. A resumed run counts its earlier time too,
            and the stages of a `Chain` share the time as they share a budget.
        callbacks: Functions that are called with the `Result` so far after every generation. A
            callback that returns True stops the run. If a callback has a method `on_run_end`, that
            method is called last, with the final result, or with None after an error.
        checkpoint: The path of a file to save the run in, or an `Autosave`. The run is saved after
            generations 1, 2, 4, 8 and so on, every few seconds, when a callback stops it, and at
            its end. Repeating the call resumes the run, which ends exactly as an unbroken run
            would. With a larger budget, more time, more steps or a lower target, a run that has
            ended goes on from its last whole generation. It then ends as if it had had those limits
            all along, unless it plans by its budget, as ARS does, or has checked a noisy target. A
            `Chain` gives the extra budget to its last stage.
        progress: Whether to show a progress bar. A text shows one with that label.
        start: Earlier networks to begin from, such as another run's population or front. Each costs
            one evaluation. The best takes the place of `network`, with its own activations and
            mask, and a strategy with a population takes the others into its first generation. They
            get any `bits` of `network`. A control problem with `normalize=True` takes only networks
            from a run that had it too.
        statistics: Whether the history gains the population's "mean_loss" and "diversity". The
            search stays the same, but no scoring stops early.
        total_steps: Stop after the generation in which the simulator's steps reach this number.
            That generation and the final episodes come on top of the limit. A schedule, such as
            that of ARS's step size, follows the steps. Control problems count their steps, and a
            `Fitness` reports them by returning `{"loss": loss, "steps": steps}`.

    Returns:
        The `Result`, with the best network, its loss and the run's history.

    Raises:
        InputError: If an argument is wrong, if the strategy cannot work with this network and
            problem, or if the checkpoint belongs to another call.

    >>> from neuroevo import Classification, Network
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> xor = Classification(X, y)
    >>> result = evolve("pso", Network([2, 4, 2]), xor, budget=3000, seed=0)
    >>> xor.predict(result.network, X)
    array([0, 1, 1, 0])
    """
    observers = checked_callbacks(callbacks)
    method, prepared = _checked(strategy, network, problem)
    earlier = [] if start is None else _checked_start(start, method, prepared, problem)
    limits = _limits(method, budget, target_loss, max_seconds, total_steps)
    seed = None if seed is None else checks.integer("seed", seed, at_least=0)
    result = None
    with ExitStack() as stack:
        for ending in filter(None, (getattr(x, "on_run_end", None) for x in observers)):
            stack.callback(lambda end: end(result), ending)
        saved: Checkpoint | None = None
        if checkpoint is not None:
            call = method, prepared, problem, limits, seed, earlier
            if isinstance(checkpoint, Autosave):
                saved = AutosaveFile(checkpoint, seed, *call)
            else:
                saved = Checkpoint(checkpoint, *call)
            saved.is_for_caller = isinstance(problem, ByCaller)
            stack.enter_context(saved.claimed())
            seed = saved.seed
        seed = secrets.randbits(32) if seed is None else seed
        for_weights, for_search = np.random.default_rng(seed).spawn(2)
        keep_freed_memory()
        run = Run(_for_one_run(problem, prepared), limits.budget, for_search)
        run.max_seconds, run.total_steps, run.first_step = limits.max_seconds, limits.total_steps, 0
        stack.enter_context(run_scope())
        stack.enter_context(problem.in_use())
        holding = stack.enter_context(ExitStack())
        holding.enter_context(_one_thread(prepared))
        run.journal.needs_every_loss = checks.flag("statistics", statistics)
        first = prepared if prepared.has_weights else method.initial_network(prepared, for_weights)
        run.journal.drawn = None if prepared.has_weights or earlier else first
        so_far = Progress(stepping.start(method, first, run), run, seed, earlier)
        if isinstance(problem, ByCaller):
            problem.desk.serve(so_far, saved, holding, functools.partial(_one_thread, prepared))
        if not (saved and saved.restore(so_far, first)):
            display = stack.enter_context(_progress_bar(run, progress))
            advance(method, so_far, limits, observers + display, saved)
        result = so_far.result()
    return result


@contextmanager
def _one_thread(network: Evolvable) -> Iterator[None]:
    """Hold the libraries' threads fixed, since their number can change the last bits."""
    with one_blas_thread(), network.computing_context():
        yield


def check_run(
    strategy: StrategyLike,
    network: Evolvable,
    problem: Problem,
    budget: int | None = None,
    *,
    total_steps: int | None = None,
) -> None:
    """Check the arguments of a call of `evolve`, without running the search.

    Nothing is scored, except for one network if the strategy reads measures.

    Args:
        strategy, network, problem, budget, total_steps: The arguments that you would give to
            `evolve`.

    Raises:
        InputError: The error that `evolve` would begin with, if there is one.
    """
    method, prepared = _checked(strategy, network, problem)
    limits = _limits(method, budget, None, None, total_steps)
    unused = Run(problem, limits.budget, np.random.default_rng(0))
    unused.total_steps = limits.total_steps
    if not prepared.has_weights:
        prepared = method.initial_network(prepared, np.random.default_rng(0))
    stepping.rehearse(method, prepared, unused)


def _checked(
    strategy: StrategyLike, network: Evolvable, problem: Problem
) -> tuple[Strategy[Any], Evolvable]:
    check_is_wrapped(network)
    for name, value, kind, words in (
        ("network", network, Evolvable, "a Network or another Evolvable"),
        ("problem", problem, Problem, "a Problem"),
    ):
        if not isinstance(value, kind):
            raise InputError(
                f"{name} must be {words}, not a {type(value).__name__}. "
                "The order is evolve(strategy, network, problem)."
            )
    method = as_strategy(strategy)
    if network.has_weights:
        check_genome(network)
    if learns(problem) and not problem.noisy:
        raise InputError("A LearningProblem's losses change, so it must leave noisy set to True.")
    return method, problem.prepare(network)


def _checked_start(
    start: object, strategy: Strategy[Any], network: Evolvable, problem: Problem
) -> list[Evolvable]:
    """Return the earlier networks, prepared, without those whose weights have overflowed."""
    listed = start if isinstance(start, Iterable) else [start]
    given = [x.network if isinstance(x, Scored) else x for x in listed]
    usable, normalizes = [], isinstance(problem, Episodic) and problem.normalize
    for k, earlier in enumerate(given):
        if not (isinstance(earlier, Evolvable) and earlier.has_weights):
            raise InputError(
                "start must hold networks that have weights, such as those of result.population, "
                f"but item {k} is a {type(earlier).__name__} without any."
            )
        is_alike = type(earlier) is type(network) and earlier.n_genes == network.n_genes
        if not (is_alike or strategy.changes_topology):
            raise InputError(
                f"Network {k} of start is {earlier!r}, but the run's network is {network!r}. "
                f"{strategy!r} keeps the topology, so they must be alike. To go on with one of "
                "them, give that as the network."
            )
        if isinstance(earlier, TensorNetwork) and isinstance(network, TensorNetwork):
            _check_same_part(earlier, network, k)
        if normalizes and not earlier.observation_scaling():
            raise InputError(
                f"Network {k} of start was made without normalize=True, and standardised "
                "observations would change what it does. Leave normalize out of this run too."
            )
        if bits_of(network) and isinstance(earlier, Network):
            earlier = earlier.replace(bits=bits_of(network))
        if earlier.has_finite_genes():
            usable.append(problem.prepare(earlier))
    if not usable:
        raise InputError("start holds no network with finite weights. Give some, or leave it out.")
    return usable


def _check_same_part(earlier: TensorNetwork, network: TensorNetwork, k: int) -> None:
    for one, other in zip(earlier.gene_names(), network.gene_names(), strict=False):
        if one != other:
            raise InputError(
                f"Network {k} of start evolves {one}, but the run's network evolves {other}. To "
                "tune another part of it, give TorchNetwork(earlier.module(), only=...) instead."
            )


def _limits(
    strategy: Strategy[Any],
    budget: int | None,
    target: float | None,
    seconds: float | None,
    steps: int | None,
) -> Limits:
    if budget is not None:
        budget = checks.integer("budget", budget, at_least=1)
    elif seconds is None and steps is None:
        budget = strategy.default_budget
    return Limits(
        budget,
        None if target is None else checks.number("target_loss", target),
        None if seconds is None else checks.number("max_seconds", seconds, above=0),
        None if steps is None else checks.integer("total_steps", steps, at_least=1),
    )


def _for_one_run(problem: Problem, network: Evolvable) -> Problem:
    if learns(problem):
        return problem.with_learned(copy.deepcopy(problem.begin(network)))
    return problem


def checked_callbacks(callbacks: Iterable[Callback]) -> list[Callback]:
    """Return the callbacks as a list, or raise if any is no function."""
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [None]
    observers = [callback for callback in listed if callable(callback)]
    if len(observers) < len(listed):
        raise InputError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return observers


@contextmanager
def _progress_bar(run: Run, shown: bool | str) -> Iterator[list[Callback]]:
    if not shown:
        yield []
        return
    from tqdm import tqdm

    in_steps = run.total_steps is not None and run.budget is None
    total, unit = (run.total_steps, " steps") if in_steps else (run.budget, " evals")
    label = shown if isinstance(shown, str) else None
    with ExitStack() as stack:
        # Made after the first generation, so that a refusal does not follow an empty bar.
        make = functools.cache(lambda: stack.enter_context(tqdm(None, label, total, unit=unit)))

        def show(result: Result[Any]) -> None:
            bar = make()
            bar.set_postfix_str(f"loss {result.loss:.4g}", refresh=False)
            bar.update((min(run.steps, bar.total) if in_steps else result.evaluations) - bar.n)

        yield [show]

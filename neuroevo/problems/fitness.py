"""Any function of a network, or of a whole population, as the problem."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.arrays import one_number
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.models.population import Population
from neuroevo.networks.candidates import GeneRows, finite_among, finite_rows
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import is_scored_as
from neuroevo.problems.evaluator import Evaluator, OnWorkers
from neuroevo.problems.scores import (
    NAN_RETURNED,
    Scorer,
    Scores,
    as_again,
    loss_and_measures,
    scored_again,
    told_scores,
)


@stored(
    "Fitness",
    options=("fn", "n_jobs", "noisy"),
    added={"batched": False, "executor": None, "timeout": None, "retries": None},
    derived=("_evaluator_options", "_rng_name"),
)
class Fitness(OnWorkers):
    """A problem whose loss comes from a fitness function of your own, `fn(network)`.

    The run minimises the function, so return the negative of a score that you want to maximise.
    The network's outputs are linear unless it has an output function of its own.

    By default the first error in the function ends the run. With `retries` or `timeout`, a call
    that raises, returns NaN, kills its process or times out has merely failed. A network whose
    calls all fail gets an infinite loss, and the run goes on. A noisy run leaves failed calls out
    of its reported mean, unless more than half of them fail. A function that always raises, crashes
    or hangs still ends the run, with its own traceback. That happens if the whole first generation
    fails in those ways, or later if whole generations in a row do, with 40 candidates in all.

    To survive a crash or a hang, each worker makes its calls in a separate process. Such a process
    does not see what an executor's `initializer` has set up. It ends with the run, also after
    Ctrl-C. On a machine that is neither a Dask worker nor shares your temporary folder, it ends
    after a minute without work.

    Args:
        fn: A function from a network to its loss. To report measures too, it returns a dict of
            numbers with the loss under "loss". A measure that a call leaves out is NaN. A noisy
            function may take a second argument, `rng`. That generator follows from the run's seed,
            and gives the same numbers to each network of a generation.
        n_jobs: The number of processes that share a population, or -1 for one on each core. They
            pay off once a call takes some milliseconds.
        noisy: Whether `fn` can give different losses for the same network. No loss is then trusted
            beyond its generation, and the reported loss is the mean of ten final calls.
        batched: Whether `fn` takes a whole `Population` in one call. It then returns a loss for
            each member, or a dict of such arrays. The options for workers cannot be used with it.
        executor: Where the calls are made: a `concurrent.futures` executor, or a Dask client,
            cluster or scheduler's address. None leaves that to `n_jobs`.
        timeout: The seconds after which a call is ended and has failed, or None for no limit. With
            a limit, calls are made in other processes.
        retries: How often a failed call is repeated, with the same `rng`. None repeats nothing, and
            without a `timeout` it lets the first error end the run.

    >>> from neuroevo import Network
    >>> def miss(network):
    ...     output = network([[1.0]]).item()
    ...     return {"loss": abs(output - 3), "output": output}
    >>> Fitness(miss).measures_of(Network([1, 1], weights=[2.0, 0.5]))
    {'loss': 0.5, 'links': 1, 'output': 2.5}
    """

    _rng_name: str | None = None
    _luck = 0  # The seed of the generator that a sample gives to the function.

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        n_jobs: int = 1,
        noisy: bool = False,
        batched: bool = False,
        executor: Executor | str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        if not callable(fn):
            raise InputError(f"Fitness needs a function of a network, not {fn!r}.")
        self.fn = fn
        self.set_workers(n_jobs, executor, timeout, retries)
        self.noisy = checks.flag("noisy", noisy)
        self._batched = checks.flag("batched", batched)
        self._rng_name = _rng_name(fn, noisy)
        if batched and self.own_evaluator() != Evaluator():
            raise InputError(
                "A batched function gets the whole population in one call, so it takes no n_jobs, "
                "executor, timeout or retries. Leave out either those or batched."
            )

    def sample(self, rng: Generator) -> Self:
        if not (self.noisy and (self._rng_name is not None or self._batched)):
            return self
        sample = copy.copy(self)
        # A spawned generator leaves the search's own numbers as they would be without one.
        vars(sample)["_luck"] = int(rng.spawn(1)[0].integers(2**63))
        return sample

    def may_fail(self) -> bool:
        return True

    def plays_whole_generations(self) -> bool:
        return self._batched

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        # A subclass that adds a penalty calls this for bare losses.
        return Scorer(lambda x: self._scores(GeneRows(network, block, x)), len(block), self)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        is_plain = is_scored_as(Fitness, self)
        return self._scores(networks) if is_plain else self.scores_one_by_one(networks)

    def _scores(self, networks: Sequence[Any]) -> Scores:
        call = functools.partial(_called, self.fn, self._rng_name)
        if not self._batched:
            return self.own_evaluator().scores(functools.partial(_each, call), networks, self._luck)
        rows, members = finite_among(networks)
        if not len(rows):
            return Scores(np.full(len(networks), np.inf))
        rng = np.random.default_rng(self._luck) if self.noisy else None
        again = int((rows >= len(networks) - scored_again.get()).sum())
        returned = as_again(0, call, Population(members, again=again, rng=rng), rng)
        return told_scores(returned, len(rows), "A batched function").placed(rows, len(networks))

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Digest only the function's bound arguments, so a function that raised can be replaced."""
        if "fn" not in settings:
            return settings
        return {**settings, "fn": (getattr(self.fn, "args", ()), getattr(self.fn, "keywords", {}))}


def _rng_name(fn: Callable[..., Any], noisy: bool) -> str | None:
    """Return the keyword by which the function takes a generator, "" if by position, or None."""
    try:
        _, *others = checks.signature(fn).parameters.values()
    except ValueError:  # It is a built-in function, or it takes no argument.
        return None
    for k, p in enumerate(others):
        is_needed = p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        if is_needed and not noisy and p.name == "rng":
            raise InputError("A function that takes rng has luck in its loss. Give noisy=True.")
        if noisy and ((is_needed and not k) or (p.name == "rng" and p.default in (p.empty, None))):
            return "" if p.kind is p.POSITIONAL_ONLY else p.name
    return None


def _called(fn: Callable[..., Any], rng_name: str | None, scored: Any, luck: Any) -> Any:
    if rng_name is None:
        return fn(scored)
    rng = np.random.default_rng(luck)
    return fn(scored, **{rng_name: rng}) if rng_name else fn(scored, rng)


def _each(call: Callable[..., Any], networks: Sequence[Any], luck: int) -> Scores:
    """Call the function on each network. One whose genes have overflowed gets an infinite loss."""
    count, failed = len(networks), {}
    losses, measures = np.full(count, np.inf), dict[str, Floats]()
    for row in finite_rows(networks).tolist():
        returned, own = loss_and_measures(call(networks[row], luck), "A fitness function")
        for name, value in own.items():
            column = measures.setdefault(name, np.full(count, np.nan))
            column[row] = one_number(f"The measure {name!r}", value)
        if isinstance(returned, tuple | list) and len(returned) > 1:
            raise InputError(
                f"A fitness function must return one number, not {returned!r}. For several "
                'objectives, return a dict such as {"loss": 1.0, "energy": 2.0}.'
            )
        losses[row] = loss = one_number("A fitness function", returned)
        if math.isnan(loss):
            failed[row] = NAN_RETURNED
    return Scores(losses, measures=measures, failed=failed)

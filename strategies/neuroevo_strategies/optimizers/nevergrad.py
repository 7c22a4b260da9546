"""The optimizers of the optional package `nevergrad`."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from neuroevo import Floats, InputError, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.external import Replayed, asks_for, library, quiet

__all__ = ["Nevergrad"]


@contextmanager
def _mended(ng: Any) -> Iterator[None]:
    """Quieten Nevergrad, and let its meta-models, which NGOpt often chooses, work on any NumPy.

    In version 1.0.12 they call float() on an array of one value, which NumPy refuses from 2.4 on.
    """
    names = vars(ng.optimization.metamodel)
    names["float"] = lambda value: float(np.asarray(value).item())
    try:
        with quiet():
            yield
    except ImportError as error:
        raise InputError(f"This optimizer of Nevergrad needs another package: {error}") from error
    finally:
        names.pop("float", None)


class _Minimize:
    """The loop of Nevergrad's `minimize`. After its budget, it begins again from its best."""

    def __init__(self, ng: Any, x0: Floats, seed: int, given: Nevergrad, budget: int) -> None:
        self._ng, self._budget, self._random = ng, budget, np.random.RandomState(seed)
        self._kind, self._workers = ng.optimizers.registry[given.name], given.num_workers
        self._sigma, self._is_noisy = given.sigma, given.on_samples
        self._threads: set[Any] = set()
        self._begin(x0)

    def _begin(self, x0: Floats) -> None:
        space = self._ng.p.Array(init=x0).set_mutation(sigma=self._sigma)
        space.random_state, space.function.deterministic = self._random, not self._is_noisy
        with _mended(self._ng):
            self._optimizer = self._kind(space, budget=self._budget, num_workers=self._workers)

    def ask(self) -> Any:
        if self._optimizer.num_ask >= self._budget:
            best = self.recommend()
            self.close()
            self._begin(best)
        count = min(self._workers, self._budget - self._optimizer.num_ask)
        others = set(threading.enumerate())
        try:
            with _mended(self._ng):
                self._asked = [self._optimizer.ask() for _ in range(count)]
        finally:  # SciPy's methods, such as the Powell that NGOpt may end with, run in a thread.
            new = set(threading.enumerate()) - others
            self._threads |= {x for x in new if type(x).__module__.startswith("nevergrad.")}
        return [candidate.value for candidate in self._asked]

    @quiet()
    def tell(self, candidates: Any, losses: list[float]) -> None:
        for candidate, loss in zip(self._asked, losses, strict=True):
            self._optimizer.tell(candidate, loss)

    def recommend(self) -> Any:
        with _mended(self._ng):
            return self._optimizer.recommend().value

    def close(self) -> None:
        while self._threads:
            thread = self._threads.pop()
            thread.stop()
            if thread is not threading.current_thread():  # Garbage may be collected there.
                thread.join()


@stored("Nevergrad", options="all")
class Nevergrad(Replayed):
    """An optimizer of Nevergrad (Rapin and Teytaud, 2018). It needs the extra `nevergrad`.

    Nevergrad is told the run's budget and whether the problem is noisy, by which NGOpt chooses a
    method. `External` describes how budgets, seeds and checkpoints work. A few of Nevergrad's
    optimizers, such as "CmaFmin2", ignore any seed. Tables and compiled episodes score in float32,
    which is too coarse for a method that takes finite differences, such as "BFGS".

    Args:
        name: The optimizer's key in `nevergrad.optimizers.registry`.
        sigma: The scale of the first steps. Nevergrad's own default of 1 is large for most
            networks.
        num_workers: The number of candidates that are proposed at a time. Some of Nevergrad's best
            methods need 1, but on a noisy problem each candidate then has a sample of its own.
        budget: The number of evaluations that Nevergrad plans for, after which it begins again from
            its best vector. None gives all that the run has left. In `Layered`, give the
            evaluations of one visit, and in `Cooperative` one block's part of the run's.
        bounds: The limits (low, high) of the genes, as for `CMAES`. Nevergrad does not see them.
    """

    slot_names = ()

    def __init__(
        self,
        name: str = "NGOpt",
        *,
        sigma: float = 1.0,
        num_workers: int = 1,
        budget: int | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        known = library("nevergrad", "nevergrad", self).optimizers.registry
        if not isinstance(name, str) or name not in known:
            nearest = checks.unknown("Nevergrad optimizer", name, known).partition(" Choose")[0]
            raise InputError(f"{nearest} The names are the keys of nevergrad.optimizers.registry.")
        self.name = name
        self.sigma = checks.number("sigma", sigma, above=0, at_most=1e6)
        self.num_workers = checks.integer("num_workers", num_workers, at_least=1)
        if self.num_workers > 1 and known[name].no_parallelization:
            raise InputError(f"{name} proposes one candidate at a time. Leave num_workers at 1.")
        self.budget = None if budget is None else checks.integer("budget", budget, at_least=1)
        self.keep_within(bounds)

    def made(self, x0: Floats, seed: int) -> Any:
        budget = self.budget or self.planned
        if budget is None:
            raise InputError(
                "Nevergrad plans by its evaluations, but there is no budget. Give evolve one, or "
                f"give an estimate, as in Nevergrad({self.name!r}, budget=10_000)."
            )
        if self.on_samples and not self.budget:  # Each generation scores its recommendation too.
            budget -= budget // (asks_for(self.num_workers) * self.num_workers + 1)
        ng = library("nevergrad", "nevergrad", self)
        return _Minimize(ng, x0, seed, self, max(budget, self.num_workers))

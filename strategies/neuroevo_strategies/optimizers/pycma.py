"""Hansen's own CMA-ES, from the optional package `cma`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from neuroevo import Floats, InputError, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.external import Replayed, library, quiet

__all__ = ["PyCMA"]

_SILENT = {"verbose": -9, "verb_disp": 0, "verb_log": 0, "signals_filename": ""}
_INSTEAD = {"seed": "Give evolve the seed.", "maxfevals": "Give evolve the budget."}


class _Fmin:
    """The loop of `cma.fmin2`, turned inside out. It proposes the very same candidates."""

    def __init__(self, cma: Any, x0: Floats, seed: int, given: PyCMA) -> None:
        self._new = partial(cma.CMAEvolutionStrategy, x0, given.sigma)
        self._growths = [given.incpopsize] * given.restarts
        with quiet():
            self._es = self._new(_SILENT | (given.options or {}) | {"seed": seed})
        self._has_stopped = False
        # A running mean of an attempt's losses, and the earlier attempt in which it was lowest.
        self._level, self._best = math.inf, (math.inf, x0)

    @quiet()
    def ask(self) -> Any:
        return [self._es.result.xfavorite] if self._has_stopped else self._es.ask()

    @quiet()
    def tell(self, candidates: Any, losses: list[float]) -> None:
        es = self._es
        if not self._has_stopped:
            es.tell(candidates, losses)
            middle = float(np.median(losses))
            self._level = 0.9 * self._level + 0.1 * middle if self._level < math.inf else middle
            self._has_stopped = bool(es.stop())
            if not self._has_stopped or es.opts["eval_final_mean"]:
                return
        self._best = min(self._best, (self._level, self.recommend()), key=lambda x: x[0])
        es.opts["verb_append"] = es.countevals + bool(es.opts["eval_final_mean"])
        es.opts["popsize"] *= self._growths.pop() if self._growths else 1
        es.opts["seed"] += 1
        self._es, self._has_stopped, self._level = self._new(es.opts), False, math.inf

    def recommend(self) -> Any:
        return self._best[1] if self._best[0] < self._level else self._es.result.xfavorite


@stored("PyCMA", options="all")
class PyCMA(Replayed):
    """Hansen's own CMA-ES, from the package `cma`. It needs the extra `pycma`.

    It proposes the candidates that `cma.fmin2` would. Where `fmin2` would return, the search begins
    again from the start vector, so that it uses the whole budget. It prints nothing and writes no
    file. `External` describes how budgets, seeds and checkpoints work.

    Args:
        sigma: The first step size.
        restarts: The number of restarts that multiply the population. With 9, this is IPOP-CMA-ES.
        incpopsize: The factor by which each of those restarts multiplies the population.
        bounds: The limits (low, high) of the genes, as for `CMAES`.
        options: A dict of any of `cma.CMAOptions()`, as in `{"popsize": 50, "CMA_diagonal": True}`.
            The run itself sets "seed" and "maxfevals", so those two are refused.
    """

    slot_names = ()

    def __init__(
        self,
        sigma: float = 0.2,
        *,
        restarts: int = 0,
        incpopsize: float = 2,
        bounds: Bounds | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        known = library("cma", "pycma", self).CMAOptions()
        self.sigma = checks.number("sigma", sigma, above=0, at_most=1e6)
        self.restarts = checks.integer("restarts", restarts, at_least=0, at_most=20)
        checks.number("incpopsize", incpopsize, at_least=1)
        self.incpopsize = incpopsize
        if not isinstance(options, Mapping | None):
            raise InputError(f'options must be a table, as in {{"popsize": 50}}, not {options!r}.')
        for name in options or ():
            if name in _INSTEAD:
                raise InputError(f"PyCMA takes no {name}. {_INSTEAD[name]}")
            checks.choice("PyCMA option", name, list(known))
        self.options = dict(options) if options else None
        self.keep_within(bounds)

    def made(self, x0: Floats, seed: int) -> Any:
        try:
            return _Fmin(library("cma", "pycma", self), x0, seed, self)
        except (ValueError, TypeError, AssertionError) as error:
            raise InputError(f"pycma refuses {self!r} on {len(x0)} genes: {error}") from error

    def remembered(self) -> Floats:
        return np.empty((0, len(self._x0)))

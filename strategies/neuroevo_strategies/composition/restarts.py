"""`Restarts`: any strategy begins again when it stalls, and the best attempt is returned."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import (
    Evolvable,
    InputError,
    Run,
    State,
    Strategy,
    StrategyLike,
    as_strategy,
    checks,
    make_strategy,
)
from neuroevo.storage import stored
from neuroevo_strategies.composition.islands import check_by_loss
from neuroevo_strategies.wrapper import Around, Wrapper, progress_of, step_within

__all__ = ["Restarts"]

_MOST_GROWTH = 64
# An attempt that trails the best must close this share of the gap to count as making progress.
_GAP = 0.01
# On a noisy problem: the weight of a generation in a running mean, and the last time to restart.
_SMOOTHING, _LATEST = 0.1, 0.7


@stored("Restarts.progress")
@dataclass
class _Progress:
    """How the present attempt is doing.

    Attributes:
        first: Its first finite loss.
        best, median: Its loss and its generation's median when each last fell by enough.
        level, lead: On a noisy problem, running means of that median, and of how much lower its
            loss is than the best earlier attempt's.
    """

    age: int = 0
    idle: int = 0
    first: float = math.inf
    best: float = math.inf
    median: float = math.inf
    level: float = math.inf
    lead: float = 0.0

    def note(self, best: float, median: float, tolerance: float, least: float = 0.0) -> None:
        self.age, self.idle, margin = self.age + 1, self.idle + 1, 0.0
        if math.isfinite(best):
            self.first = self.first if math.isfinite(self.first) else best
            # A large constant in the loss must not make its progress look small.
            margin = max(least, tolerance * min(abs(best), self.first - best))
        if best < self.best - margin:
            self.best, self.idle = best, 0
        if median < self.median - margin:
            self.median, self.idle = median, 0


@stored("Restarts.state")
@dataclass(kw_only=True)
class _Attempts(Around):
    """`kept` is the outcome of the best earlier attempt, and `size` a population that has grown."""

    origin: Evolvable
    progress: _Progress
    restarts: int = 0
    kept: State[Any] | None = None
    size: int | None = None
    first_size: int = 0


@stored("Restarts", options="all")
class Restarts(Wrapper[_Attempts]):
    """Begin a strategy again whenever it stalls or finishes, and return the best attempt.

    An attempt has stalled when neither its best loss nor its generations' median loss has fallen
    for `patience` generations. While an attempt is behind an earlier one, a fall must also be 1% of
    the distance between their losses. The history gains the column "restarts".

    On a noisy problem, the patience is at least a third of the attempt's age, and a stall in the
    last 30% of the budget causes no restart. After the first restart, each generation spends two
    evaluations on comparing the attempt with the best earlier one, on a fresh sample.

    Args:
        strategy: Any strategy that seeks only a low loss, an optimizer, or the name of one.
        then: A list of other strategies, which take turns with the first in the later attempts.
        patience: The number of generations without progress that end an attempt. None gives 10 + 15
            genes / population, or 20 for a strategy without a population.
        tolerance: The least fall that counts as progress. It is a share of the loss, or of all that
            the attempt has gained if that is smaller. Raise it to give up on slow progress.
        growth: The factor by which each restart multiplies an optimizer's population, up to 64
            times the first. With "cma-es", 2 gives the IPOP-CMA-ES of Auger and Hansen (2005).
        redraw: Whether a later attempt begins from newly drawn weights, and not from the run's
            start. A gradient trainer needs new weights, since it would otherwise only repeat
            itself.

    >>> Restarts("xnes", growth=2)
    Restarts(strategy=XNES(), growth=2.0)
    """

    def __init__(
        self,
        strategy: StrategyLike = "cma-es",
        *,
        then: Sequence[StrategyLike] = (),
        patience: int | None = None,
        tolerance: float = 1e-11,
        growth: float = 1.0,
        redraw: bool = False,
    ) -> None:
        self.strategy = as_strategy(strategy)
        super().__init__(self.strategy)
        if not isinstance(then, list | tuple):
            raise InputError(f'then must be a list of strategies, such as ["de"], not {then!r}.')
        self.then = tuple(map(as_strategy, then))
        check_by_loss(self, (self.strategy, *self.then))
        if patience is not None:
            patience = checks.integer("patience", patience, at_least=1)
        self.patience = patience
        self.tolerance = checks.share("tolerance", tolerance)
        self.growth = checks.number("growth", growth, at_least=1)
        if growth > 1 and (then or not hasattr(make_strategy(strategy), "population")):
            raise InputError("growth is for one strategy that has the option population.")
        self.redraw = checks.flag("redraw", redraw)
        self.default_budget = self.default_budget or 10_000
        self.returns_graph |= any(x.returns_graph for x in self.then)
        self.changes_topology = self.returns_graph

    def start(self, network: Evolvable, run: Run) -> _Attempts:
        for strategy in self.then:
            run.check(strategy, network, None)
        inner = self.strategy.start(network, run)
        return _Attempts(network=inner.network, inner=inner, origin=network, progress=_Progress())

    def step(self, state: _Attempts, run: Run) -> dict[str, float]:
        if self._has_stalled(state, run):
            self._restart(state, run)
        try:
            row = step_within(state, self._at_work(state, state.restarts, state.size), run)
        finally:
            state.finished = False
            kept, noisy = state.kept, run.problem.noisy
            if kept and not (state.progress.lead > 0 if noisy else state.loss < kept.loss):
                state.network, state.loss, state.message = kept.network, kept.loss, kept.message
                state.fresh_loss, state.estimated, state.extras = math.nan, noisy, {**kept.extras}
        self._note(state, run)
        return {**row, "restarts": state.restarts}

    def _at_work(self, state: _Attempts, restarts: int, size: int | None) -> Strategy[Any]:
        if size is None:
            return (self.strategy, *self.then)[restarts % (1 + len(self.then))]
        if (name := f"grown to {size}") not in state.cache:
            built = getattr(self.strategy, "optimizer", self.strategy)
            state.cache[name] = as_strategy(make_strategy(built, population=size))
        grown: Strategy[Any] = state.cache[name]
        return grown

    def _note(self, state: _Attempts, run: Run) -> None:
        inner, progress = state.inner, state.progress
        count, loss = len(inner.losses), float(inner.loss)
        median = float(np.sort(inner.losses)[count // 2]) if count else loss
        state.first_size = state.first_size or count
        if not run.problem.noisy:
            progress.note(loss, median, self.tolerance, _GAP * (loss - float(state.loss)))
            return
        level = progress.level + _SMOOTHING * (median - progress.level)
        level = progress.level = level if math.isfinite(level) else median
        progress.note(level, level, self.tolerance)
        if state.kept is not None:
            # The network to show was chosen before this sample, so its loss there holds no luck.
            old, new = run.score([state.kept.network, inner.network], again=2).losses.tolist()
            state.loss = state.fresh_loss = new if progress.lead > 0 else old
            gain = old - new if math.isfinite(old - new) else (new < old) - (old < new)
            progress.lead += _SMOOTHING * (gain - progress.lead)

    def _has_stalled(self, state: _Attempts, run: Run) -> bool:
        size, progress = len(state.inner.losses), state.progress
        patience = self.patience or (10 + 15 * state.origin.n_genes / size if size else 20)
        if run.problem.noisy:
            patience = max(patience, progress.age / 3) if progress_of(run) < _LATEST else math.inf
        return state.inner.finished or progress.idle >= patience

    def _restart(self, state: _Attempts, run: Run) -> None:
        restarts, size = state.restarts + 1, state.size
        if self.growth > 1:
            factor = min((size or state.first_size) * self.growth / state.first_size, _MOST_GROWTH)
            size = 2 * math.ceil(state.first_size * factor / 2)  # Mirrored samples come in pairs.
        origin = state.origin.initialized(run.rng) if self.redraw else state.origin
        for population in (size, state.size):
            # The population may be too large, or the budget too small for the strategy to plan.
            with suppress(InputError):
                state.inner = self._at_work(state, restarts, population).start(origin, run)
                state.kept = State(network=state.network)
                state.kept.show(state)
                state.kept.population = state.kept.losses = ()
                state.restarts, state.size, state.progress = restarts, population, _Progress()
                return
        if state.inner.finished:
            run.charge(run.remaining + 1)  # This ends the run.

"""`Keep`, which gives any strategy a front or an archive of the networks that it scores."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import (
    Archive,
    BudgetSpent,
    Evolvable,
    Front,
    InputError,
    Members,
    Problem,
    Run,
    Scores,
    Strategy,
    StrategyLike,
    as_strategy,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity.base import check_room
from neuroevo_strategies.diversity.survival import by_crowding
from neuroevo_strategies.diversity.upkeep import Upkeep, averaged, members_of
from neuroevo_strategies.wrapper import Around, Wrapper, step_within


@stored("Watcher.state")
@dataclass(kw_only=True)
class Watch(Around):
    """The state of the strategy that is watched, and what is kept of its candidates."""

    kept: Upkeep
    generation: int = 0


class Watcher(Wrapper[Watch]):
    """The base of the strategies that run another, and keep some of the networks that it scores."""

    keeps: str
    size: int

    def __init__(self, strategy: Strategy[Any], empty: Any, names: Sequence[str]) -> None:
        super().__init__(strategy)
        self._empty, self._names = empty, names

    def start(self, network: Evolvable, run: Run) -> Watch:
        run.require_measures(self._names)
        check_room(self._empty, network, run, self.size)
        inner = self._inner.start(network, run)
        state = Watch(network=inner.network, inner=inner, kept=Upkeep(self._empty))
        state.extras = {**inner.extras, self.keeps: self._empty}
        return state

    def watched_step(self, state: Watch, run: Run) -> tuple[Mapping[str, float], Members, Any]:
        """Step the other strategy. Return its history entry, new candidates and last sample."""
        seen, last, inner = Members(), None, state.inner

        def watch(candidates: Sequence[Any], scores: Scores, sample: Problem) -> None:
            nonlocal seen, last
            count = len(scores.losses)
            is_new = np.arange(count) < count - scores.again
            if not run.problem.noisy:  # An optimizer's centre comes among the old ones.
                is_new |= scores.losses < inner.loss
            seen, last = seen.added(members_of(candidates[:count], scores)[is_new]), sample

        kept = state.extras[self.keeps]
        state.generation += 1
        run.watchers.append(watch)
        try:
            return step_within(state, self._inner, run), seen, last
        finally:
            run.watchers.remove(watch)
            state.extras[self.keeps] = kept


@stored("Keep", options="all")
class Keep(Watcher):
    """Run any strategy, and keep a front or an archive of the networks that it scores.

    The strategy searches as it would alone, so `Keep` makes a baseline for the searches that aim at
    a front or an archive. Give either `objectives` or `grid`. To get both a front and an archive,
    put one `Keep` within another.

    If the strategy keeps a front of the same measures itself, `Keep` takes that front. On a noisy
    problem, it takes the strategy's archive in the same way. If the strategy keeps neither on a
    noisy problem, `Keep` scores promising networks again, and the budget pays for that.

    `result.network` is the strategy's own network. With `limits`, it is instead the member of the
    front that has the lowest loss.

    Args:
        strategy: Any strategy or optimizer, or the name of one.
        objectives: The names of two or more measures to minimise, for `result.front`.
        limits: The highest allowed value of some measures in the front, by name.
        reference: The reference point of the front's hypervolume, as for `Front`.
        size: The largest number of members in the front. The most crowded members are dropped.
        grid: A dict that gives (low, high, cells) for each measure, for `result.archive`.
        centroids: A number of cells to spread evenly, or their centres, as for `Archive`.
        worst_loss: The loss from which the archive's QD score counts, as for `Archive`.

    >>> Keep("cma-es", grid={"x": (0, 100, 20)})
    Keep(strategy=CMAES(), grid={'x': (0, 100, 20)})
    """

    def __init__(
        self,
        strategy: StrategyLike,
        *,
        objectives: Sequence[str] | None = None,
        limits: Mapping[str, float] | None = None,
        reference: Sequence[float] | Mapping[str, float] | None = None,
        size: int = 100,
        grid: Mapping[str, Sequence[float]] | None = None,
        centroids: int | ArrayLike | None = None,
        worst_loss: float | None = None,
    ) -> None:
        self.strategy, self.size = as_strategy(strategy), checks.integer("size", size, at_least=2)
        self.objectives, self.limits, self.reference = copy.deepcopy(
            (objectives, limits, reference)
        )
        self.grid, self.centroids, self.worst_loss = copy.deepcopy((grid, centroids, worst_loss))
        for_front = any(x is not None for x in (objectives, limits, reference))
        if for_front == any(x is not None for x in (grid, centroids, worst_loss)):
            raise InputError(
                "Keep needs either objectives, with any limits and reference, or a grid, with any "
                "centroids and worst_loss. For both, put one Keep within another."
            )
        self.keeps = "front" if for_front else "archive"
        kind: Any = Front if for_front else Archive
        options = (objectives, limits, reference) if for_front else (grid, centroids, worst_loss)
        empty = kind(*options)
        super().__init__(self.strategy, empty, empty.names)

    def step(self, state: Watch, run: Run) -> Mapping[str, float]:
        try:
            row, seen, sample = self.watched_step(state, run)
            self._take_trained(state, run)
            state.extras[self.keeps] = self._with_seen(state, seen, sample, run)
        except BudgetSpent:  # That may be within a step, which for ENZO trains many networks.
            self._take_trained(state, run)
            raise
        finally:
            if self.limits:  # The strategy's own network may lie outside them.
                front = state.extras[self.keeps]
                state.best_of, state.missed_bound = self.keeps, not len(front)
                if len(front):
                    state.network, state.loss = front[int(front.losses.argmin())]
                    state.fresh_loss, state.estimated = math.nan, run.problem.noisy
        return row

    def _with_seen(self, state: Watch, seen: Members, sample: Problem | None, run: Run) -> Any:
        """Take in a step's candidates, and return the front or the archive to show."""
        own, kept = state.inner.extras.get(self.keeps, ()), state.kept
        is_alike = type(own) is type(self._empty) and {*own.names} == {*self._names}
        if is_alike and (run.problem.noisy or isinstance(own, Front)):
            shown = state.extras[self.keeps].emptied().added(own)
            return shown.with_spares(own.spares) if len(own.spares) else shown
        if not run.problem.noisy:
            kept = kept.with_exact(seen)
        elif sample is not None:
            rows, old = kept.doubted(len(seen), run.rng)
            if len(old):
                scores = run.score(old.networks, again=len(old), sample=sample)
                old = averaged(old, members_of(old.networks, scores))
            kept = kept.with_sampled(seen, rows, old)
        state.kept = replace(kept, proven=self._thinned(kept.proven, run))
        return self._thinned(state.kept.shown, run)

    def _thinned(self, kept: Any, run: Run) -> Any:
        """Cut a front to its size. On a noisy problem, the run's network joins it at the end."""
        size = self.size - run.problem.noisy
        if not isinstance(kept, Front) or len(kept) <= size:
            return kept
        return self._empty.added(kept[by_crowding(kept.points, size, rng=run.rng)])

    def _take_trained(self, state: Watch, run: Run) -> None:
        """Take the networks that gradients have trained. No watcher sees those being scored."""
        own = state.inner.extras.get("front", ())
        if run.problem.noisy or isinstance(own, Members) or {*self._names} - {"loss", "links"}:
            return
        best = () if state.estimated else Members([state.network], [state.loss])
        state.kept = Upkeep(self._thinned(state.kept.proven.added([*own, *best]), run))
        state.extras[self.keeps] = state.kept.shown

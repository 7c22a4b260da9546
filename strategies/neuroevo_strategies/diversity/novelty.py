"""Novelty search (Lehman and Stanley, 2011), around any optimizer or NEAT."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neuroevo import (
    Floats,
    Indices,
    InputError,
    Members,
    Run,
    Scores,
    StrategyLike,
    Toolbox,
    as_strategy,
    checks,
    make_strategy,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity.base import Collector
from neuroevo_strategies.diversity.keep import Watch, Watcher

_MEMORY = "Novelty.archive"
_ENTRANTS = 10


def novelty(
    scores: Scores,
    memory: dict[str, Any],
    *,
    behaviour: Sequence[str],
    neighbours: int,
    local_competition: bool,
) -> Floats:
    """Rank by the mean distance to the nearest behaviours in the generation and the archive."""
    absent = np.full(len(scores.losses), np.nan)
    points = np.column_stack([scores.measures.get(name, absent) for name in behaviour])
    rows, ranks = np.flatnonzero(np.isfinite(points).all(axis=1)), absent.copy()
    archive = memory.get(_MEMORY) or Members()
    others = _scaled(np.concatenate([points[rows], archive.values(behaviour)]))
    if len(others) < 2:
        return np.where(np.isfinite(points).all(axis=1), 0.0, np.nan)
    distances, near = _nearest(others, np.arange(len(rows)), neighbours)
    ranks[rows] = crowding = -distances.mean(axis=1)
    if local_competition and len(rows):
        import moocore

        losses = np.concatenate([scores.losses[rows], archive.losses])
        beaten = (losses[near] > scores.losses[rows, None]).sum(axis=1)
        fronts = moocore.pareto_rank(np.column_stack([crowding, -beaten]))
        ranks[rows] = fronts + crowding.argsort(kind="stable").argsort() / len(rows)
    return ranks


def _nearest(points: Floats, rows: Indices, count: int) -> tuple[Floats, Indices]:
    """Return the distances from some points to their nearest others, and those others' indices."""
    from scipy.spatial import KDTree

    places = np.arange(1, 2 + min(count, len(points) - 1))
    distances, near = KDTree(points, balanced_tree=False).query(points[rows], places)
    return distances[:, 1:], near[:, 1:]  # The first is the point itself.


def _scaled(points: Floats) -> Floats:
    ranges = np.ptp(points / 2, axis=0) if len(points) else 1
    return np.asarray(points / 2 / np.where(ranges, ranges, 1))


def _farthest_apart(members: Members, behaviour: Sequence[str], size: int) -> Indices:
    """Drop the worse of the nearest two members until `size` are left. Return their indices."""
    rows = members.losses.argsort(kind="stable")
    points = members.values(behaviour)[rows]
    firsts = np.sort(np.unique(points, axis=0, return_index=True)[1])
    rows, points = rows[firsts], _scaled(points[firsts])
    while (excess := len(rows) - size) > 0:
        distances, near = _nearest(points, own := np.arange(len(rows)), 1)
        worse = np.maximum(own, near[:, 0])[distances[:, 0].argsort(kind="stable")[:excess]]
        rows, points = np.delete(rows, worse), np.delete(points, worse, axis=0)
    return rows


@stored("Novelty", options="all")
class Novelty(Watcher):
    """Reward networks for behaving unlike earlier ones, whatever their loss.

    This is novelty search, by Lehman and Stanley (2011), doi:10.1162/EVCO_a_00025. It helps on
    deceptive problems, where a falling loss leads into a dead end.

    `result.network` is still the network with the lowest loss. `result.archive` holds the networks
    with which new behaviours are compared. It is plain `Members`, and has no cells.

    Args:
        strategy: The search that novelty guides, or its name. It is an optimizer, NEAT, or an
            optimizer within `Layered` or `Cooperative`.
        behaviour: The names of one or more measures that describe what a network does. For
            distances, each measure is divided by its range in the generation and the archive.
        neighbours: A network's novelty is its mean distance to this many nearest behaviours.
        size: The largest number of members in the archive. When the archive is full, it keeps the
            lower loss of two members that are close together.
        local_competition: Whether a network is also rewarded for having a lower loss than its
            neighbours, as a second objective.
        restart: The number of generations after which the strategy restarts at a member of the
            archive that has few neighbours. With None it never restarts, as in the paper. A
            population that has lost its variety may then stay in one region for good.

    >>> Novelty("neat", behaviour=["x", "y"])
    Novelty(strategy=NEAT(), behaviour=('x', 'y'))
    """

    keeps = "archive"

    def __init__(
        self,
        strategy: StrategyLike = "ga",
        behaviour: Sequence[str] = (),
        *,
        neighbours: int = 15,
        size: int = 500,
        local_competition: bool = False,
        restart: int | None = 30,
    ) -> None:
        self.restart = None if restart is None else checks.integer("restart", restart, at_least=1)
        self.strategy = make_strategy(strategy)
        self.behaviour = checks.names("behaviour", behaviour, at_least=1)
        self.neighbours = checks.integer("neighbours", neighbours, at_least=1)
        self.size = checks.integer("size", size, at_least=2, at_most=1_000_000)
        self.local_competition = checks.flag("local_competition", local_competition)
        ranked = copy.deepcopy(self.strategy)
        toolbox = ranked if isinstance(ranked, Toolbox) else getattr(ranked, "optimizer", None)
        has_own_aim = isinstance(ranked, Collector) or isinstance(toolbox, Collector)
        if has_own_aim or not isinstance(toolbox, Toolbox):
            raise InputError(f"Novelty needs an optimizer or NEAT, not {self.strategy!r}.")
        options = {
            name: getattr(self, name) for name in ("behaviour", "neighbours", "local_competition")
        }
        toolbox.register("ranking", novelty, **options)
        super().__init__(as_strategy(ranked), Members(), self.behaviour)

    def step(self, state: Watch, run: Run) -> Mapping[str, float]:
        archive, best = state.extras[self.keeps], (state.network, state.loss)
        if self.restart and state.generation and not state.generation % self.restart and archive:
            self._start_again(state, archive, run)
        state.ranking_memory[_MEMORY] = archive
        try:
            row, seen, _ = self.watched_step(state, run)
        finally:
            state.best_of = self.keeps
            if best[1] <= state.loss and not run.problem.noisy:  # A restart forgets the best.
                state.network, state.loss = best
        is_sound = np.isfinite(seen.values(("loss", *self.behaviour))).all(axis=1)
        archive = archive.added(seen[is_sound])
        # On a noisy problem, the run's network joins the archive at the end.
        if len(archive) > self.size - run.problem.noisy:
            archive = archive[_farthest_apart(archive, self.behaviour, self.size * 3 // 4)]
        state.extras[self.keeps] = archive
        return row

    def _start_again(self, state: Watch, archive: Members, run: Run) -> None:
        """Start the strategy at the most novel of some random members."""
        points = _scaled(archive.values(self.behaviour))
        entrants = run.rng.integers(len(archive), size=_ENTRANTS)
        chosen = entrants[_nearest(points, entrants, self.neighbours)[0].sum(axis=1).argmax()]
        old, state.inner = state.inner, self._inner.start(archive[chosen].network, run)
        for name in getattr(old, "outlives_restart", ()):
            setattr(state.inner, name, getattr(old, name))

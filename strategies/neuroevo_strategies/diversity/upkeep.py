"""Keeping a front or an archive up to date, also where the scores are partly luck."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import Archive, Indices, Members, Scores
from neuroevo.storage import stored

# A newcomer takes a place once the mean of this many samples has earned it.
_PROBATION = 3
# Members are scored again at this rate, for each new network.
_RESCORED = 0.1


def members_of(networks: Sequence[Any], scores: Scores, rows: slice = slice(None)) -> Members:
    """Return the networks as `Members`, with the part of the scores that `rows` picks."""
    part = scores.take(rows)
    return Members(networks, part.losses, part.measures)


def averaged(old: Members, fresh: Members) -> Members:
    """Return the members with one more sample in their means. A failed sample is left out."""
    is_sound = np.isfinite(fresh.losses)
    weight, means = is_sound / (old.samples + 1), dict(old.measures)
    for name in means.keys() & fresh.measures.keys() - {"links"}:
        with np.errstate(invalid="ignore"):
            step = np.where(is_sound, fresh.measures[name] - means[name], 0)
            means[name] = np.where(
                np.isfinite(means[name]), means[name] + weight * step, means[name]
            )
    return Members(old.networks, means["loss"], means, old.samples + is_sound)


@stored("Upkeep")
@dataclass(frozen=True)
class Upkeep:
    """A front or an archive, and on a noisy problem the newcomers that wait for a place in it.

    A network that looks better on one sample is scored again in the next generations. Until it has
    held up, it pushes nobody out. Some members are scored again too, and move as their means do.

    Attributes:
        proven: The front or the archive.
        waiting: The newcomers.
        central: For an archive, the network that fell nearest to each cell's centre, with that
            distance as its loss. The best networks crowd at the edges, and some of them turn out
            to lie beyond. These then fill the holes.
    """

    proven: Any
    waiting: Members = field(default_factory=Members)
    central: Archive | None = None

    @property
    def shown(self) -> Any:
        """The front or the archive, with the newcomers that push nobody out."""
        proven, waiting = self.proven, self.waiting
        if self.central is not None:
            return proven.filled(waiting).with_spares(self.central)
        return proven if len(proven) else proven.added(waiting)

    def doubted(self, newcomers: int, rng: Generator) -> tuple[Indices, Members]:
        """Choose members of `proven` to score again.

        Return their indices, and those members followed by the waiting newcomers.
        """
        count = min(len(self.proven), 1 + int(_RESCORED * newcomers))
        urgency = self.proven.samples * rng.random(len(self.proven))
        rows = np.sort(np.argpartition(urgency, count - 1)[:count])
        return rows, self.proven[rows].added(self.waiting)

    def with_exact(self, new: Members) -> Self:
        """Take in networks whose scores are true."""
        return replace(self, proven=self.proven.added(new))

    def with_sampled(self, new: Members, rows: Indices, again: Members) -> Self:
        """Take in networks from one sample, and the new means of those that were `doubted`."""
        seen = again.added(new)
        is_ready = seen.samples >= _PROBATION
        proven = self.proven.without(rows).added(seen[is_ready])
        trial = proven.added(seen[~is_ready])
        waiting = Members().added(trial[np.flatnonzero(trial.samples < _PROBATION)])
        if not isinstance(proven, Archive):
            return replace(self, proven=proven, waiting=waiting)
        # A network that may be kept for its loss is no spare, so that none is measured twice.
        grid, cells = proven.grid, proven.cells_of(new)
        others = new[is_free := (cells >= 0) & ~np.isin(new.losses, waiting.losses)]
        centres = grid.centres_of(cells[is_free])
        gaps = (others.values(proven.names) - centres) / (grid.high - grid.low)
        spares = Members(others.networks, np.abs(gaps).max(axis=1), others.measures)
        central = (self.central or proven.emptied()).added(spares)
        return replace(self, proven=proven, waiting=waiting, central=central)

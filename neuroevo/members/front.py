"""`Front`: the networks that no other beats in every objective."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.members.members import Members, Scored

Reference = Sequence[float] | Mapping[str, float]


@stored("Front")
class Front(Members):
    """A Pareto front: the `Members` that no other member beats in all objectives at once.

    `NSGA2`, `NSGA3`, `SMSEMOA` and `Keep` return one as `result.front`. The constructor makes an
    empty front, and `added` fills it.

    The members are sorted by the first objective. Of networks with equal objectives, the one with
    the lowest loss stays, or else the first. A network is left out if it exceeds a limit, if its
    loss or an objective is NaN or infinite, or if a measure that has a limit is NaN.

    Args:
        objectives: The names of two or more measures to minimise.
        limits: Constraints, as the highest allowed value of some measures, such as `{"tilt": 0.3}`.
            None sets no limits.
        reference: The reference point of `hypervolume`, which is the worst value of each objective
            that still interests you. It is a list in the objectives' order, or a dict by name. With
            None, `hypervolume` needs the point as its argument.

    >>> from neuroevo import Network
    >>> three = Members([Network([1, 1]).initialized(0)] * 3, [1, 2, 3], {"energy": [2, 1, 2]})
    >>> front = Front(["loss", "energy"]).added(three)
    >>> front.points.tolist(), front.hypervolume([3, 3])
    ([[1.0, 2.0], [2.0, 1.0]], 3.0)
    """

    _noun = "front"

    def __init__(
        self,
        objectives: Sequence[str],
        limits: Mapping[str, float] | None = None,
        reference: Reference | None = None,
    ) -> None:
        super().__init__()
        self.objectives = checks.names("objectives", objectives, at_least=2)
        if not isinstance(limits, Mapping | None):
            raise InputError(f'limits must be a dict, such as {{"tilt": 0.3}}, not {limits!r}.')
        self.limits = {
            str(name): checks.number(f"The limit of {name!r}, its highest allowed value,", x)
            for name, x in (limits or {}).items()
        }
        self.reference = None if reference is None else self._point(reference)

    def _point(self, given: Any) -> tuple[float, ...]:
        names, values = self.objectives, given
        if isinstance(given, Mapping):
            values = [given[name] for name in names] if given.keys() == {*names} else ()
        if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(names):
            raise InputError(f"reference must have a number for each of {names}, not {given!r}.")
        return tuple(checks.number("A value of reference", x) for x in values)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the objectives, and then of the measures that have a limit."""
        return (*self.objectives, *self.limits)

    @property
    def points(self) -> Floats:
        """The members' objectives, as an array of the shape (members, objectives)."""
        return self.values(self.objectives)

    def violations(self, members: Members) -> Floats:
        """Return by how much each of some networks exceeds this front's limits, (members,).

        The violation is the sum of the excesses, each divided by the size of its limit unless that
        limit is 0. It is 0 within the limits, and infinite for a network that no front could hold.

        Args:
            members: The networks to judge, with their measures. They need not be in the front.
        """
        is_sound = np.isfinite(members.values(("loss", *self.objectives))).all(axis=1)
        total = np.where(is_sound, 0.0, np.inf)
        if self.limits:
            highest = np.array(list(self.limits.values()))
            excess = np.maximum(members.values(list(self.limits)) - highest, 0)
            total += (excess / np.where(highest, np.abs(highest), 1)).sum(axis=1)
        return np.fmin(total, np.inf)

    def added(self, new: Iterable[Scored]) -> Self:
        import moocore

        more = Members.of(new)
        rows = np.flatnonzero(self.violations(more) == 0)
        if not len(rows):
            return self
        points = np.concatenate([self.points, more.values(self.objectives)[rows]])
        order = np.lexsort((np.concatenate([self.losses, more.losses[rows]]), *points.T[::-1]))
        points = points[order]
        is_first = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])
        kept = order[is_first][moocore.is_nondominated(points[is_first])]
        return self._merged(more, np.concatenate([np.arange(len(self)), len(self) + rows])[kept])

    def hypervolume(self, reference: Reference | None = None) -> float:
        """Return the volume between the front and a reference point. More is better.

        A member beyond the reference point adds nothing, and an empty front gives 0.

        Args:
            reference: The worst value of each objective that still interests you, as a list or as a
                dict by name. None takes the front's own `reference`.
        """
        import moocore

        point = self.reference if reference is None else self._point(reference)
        if point is None:
            raise InputError(
                f"hypervolume needs a reference: the worst value of each of {self.objectives} "
                "that is still of interest."
            )
        points = self.points
        within = points[(points < point).all(axis=1)]
        return float(moocore.hypervolume(within, ref=point)) if len(within) else 0.0

    def remark(self) -> str:
        if not len(self) and self.limits:
            return f"The front is empty, since no network met the limits {self.limits}."
        if len(self) and self.reference and not self.hypervolume():
            lowest = ", ".join(f"{x:.4g}" for x in self.points.min(axis=0))
            return (
                f"The hypervolume is 0, since no member is below the reference {self.reference} in "
                f"every objective. Their lowest values are {lowest}."
            )
        return super().remark()

    def summary(self) -> dict[str, float]:
        volume = {"hypervolume": self.hypervolume()} if self.reference else {}
        return {"front_size": len(self), **volume}

    def settings(self) -> dict[str, Any]:
        return {"objectives": self.objectives, "limits": self.limits, "reference": self.reference}

    def __repr__(self) -> str:
        return f"<Front of {len(self):,} members in {', '.join(self.objectives)}>"

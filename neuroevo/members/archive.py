"""`Archive`: the best network in each cell of a grid."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.members.grid import Grid
from neuroevo.members.members import Members, Scored

# A cell goes to a network that is this many standard errors from its edges, or else the second.
_MARGINS = 2.0, 0.75


@stored("Archive")
class Archive(Members):
    """A quality-diversity archive: the network with the lowest loss in each cell of a grid.

    `MAPElites`, `CMAMAE` and `Keep` return one as `result.archive`. The constructor makes an empty
    archive, and `added` fills it. An archive is a kind of `Members`, in the order of its cells.

    A measure outside its range counts as the nearest end of that range. A network is left out if
    its loss is NaN or infinite, or if one of the grid's measures is NaN. Of two networks with the
    same cell and loss, the first stays.

    Args:
        grid: A dict that gives (low, high, cells) for each measure, such as `{"x": (0, 100, 20)}`.
        centroids: For many measures, a number of cells to spread evenly over the ranges, or the
            cells' centres as an array of the shape (cells, measures). `grid` then gives only (low,
            high). None makes a regular grid.
        worst_loss: The loss of a network that is worth nothing, from which `qd_score` counts. With
            None, the first networks that are added set it. It is then 0 if all their losses are
            negative, and otherwise their highest loss plus the larger of that loss and their range.

    Attributes:
        grid: The `Grid` that divides the measures into cells.
        cells: The number of each member's cell, (members,).

    >>> from neuroevo import Network
    >>> three = Members([Network([1, 1]).initialized(0)] * 3, [-1, -2, -4], {"x": [1, 2, 9]})
    >>> archive = Archive({"x": (0, 10, 4)}).added(three)
    >>> archive.qd_score, archive.coverage, archive.nearest(x=0).loss
    (6.0, 0.5, -2.0)
    """

    _in_doubt = 0  # The cells that `remeasured` has left empty.

    def __init__(
        self,
        grid: Mapping[str, Sequence[float]],
        centroids: int | ArrayLike | None = None,
        worst_loss: float | None = None,
    ) -> None:
        super().__init__()
        self.grid, self.cells = Grid(grid, centroids), np.empty(0, np.intp)
        self.worst_loss = None if worst_loss is None else checks.number("worst_loss", worst_loss)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the measures that decide a member's cell."""
        return self.grid.names

    @property
    def qd_score(self) -> float:
        """The sum of `worst_loss - loss` over the members whose loss is below `worst_loss`."""
        return float(np.maximum((self.worst_loss or 0) - self.losses, 0).sum())

    @property
    def coverage(self) -> float:
        """The share of the cells that have a member, from 0 to 1."""
        return len(self) / self.grid.n_cells

    def cells_of(self, members: Members) -> Indices:
        """Return the cell in which each of some networks would lie, (members,).

        The cell is -1 for a network whose loss is not finite, or that has a NaN in a measure of the
        grid.

        Args:
            members: The networks to place, with their measures. They need not be in the archive.
        """
        cells = self.grid.cells_of(members.values(self.names))
        return np.where(np.isfinite(members.losses), cells, -1)

    def loss_map(self) -> Floats:
        """Return each cell's loss in an array of the grid's shape, with NaN for an empty cell."""
        losses = np.full(self.grid.n_cells, np.nan)
        losses[self.cells] = self.losses
        return losses.reshape(self.grid.shape)

    def added(self, new: Iterable[Scored]) -> Self:
        more = Members.of(new)
        cells, losses, count = self.cells_of(more), more.losses, len(self)
        places = self.cells.searchsorted(cells)
        is_held, to_beat = np.zeros(len(more), bool), np.full(len(more), np.inf)
        if count:
            is_held = self.cells.take(places, mode="clip") == cells
            to_beat = np.where(is_held, self.losses.take(places, mode="clip"), np.inf)
        better = np.flatnonzero((cells >= 0) & (losses < to_beat))
        if not len(better):
            return self
        better = better[np.lexsort((losses[better], cells[better]))]
        winners = better[np.diff(cells[better], prepend=-1) > 0]
        replacing, filling = winners[is_held[winners]], winners[~is_held[winners]]
        order = np.arange(count)
        order[places[replacing]] = count + replacing
        other = self._merged(more, np.insert(order, places[filling], count + filling))
        other.cells = np.insert(self.cells, places[filling], cells[filling])
        if other.worst_loss is None:
            highest, spread = losses[cells >= 0].max(), np.ptp(losses[cells >= 0])
            other.worst_loss = 0.0 if highest < 0 else float(highest + (max(highest, spread) or 1))
        return other

    def filled(self, new: Members) -> Self:
        """Return a copy with the best of the new members in the cells that are still empty.

        :meta private:
        """
        return self.added(new[~np.isin(self.cells_of(new), self.cells)])

    def with_spares(self, spares: Members) -> Self:
        """Return a copy that offers these members too when it is measured afresh.

        :meta private:
        """
        return self._with(spares=spares)

    def remeasured(self, means: Members, errors: Members, is_spare: Mask) -> Self:
        """Keep the members that lie well inside their cells, and the one with the lowest loss.

        The others may well belong to a neighbouring cell, and would make the archive look fuller
        than it is. A spare only fills a hole, since the lower of two fresh losses is partly luck.

        :meta private:
        """
        new, cells = self.emptied().with_spares(Members()), self.cells_of(means)
        values, spreads = means.values(self.names), errors.values(self.names)
        for margin in _MARGINS:
            below, above = (self.grid.cells_of(values + x * spreads) for x in (-margin, margin))
            is_inside = (below == cells) & (above == cells)
            new = new.filled(means[is_inside & ~is_spare]).filled(means[is_inside & is_spare])
        placed = np.flatnonzero((cells >= 0) & ~is_spare)
        new = new.added(means[placed[means.losses[placed].argsort()[:1]]])
        vars(new)["_in_doubt"] = len({*cells[cells >= 0].tolist()}) - len(new)
        return new

    def remark(self) -> str:
        if not len(self):
            return super().remark()
        values, grid = self.values(self.names), self.grid
        is_outside = (values < grid.low) | (values > grid.high)
        for name, own, outside in zip(self.names, values.T, is_outside.T, strict=True):
            if 2 * outside.sum() > len(self):
                return (
                    f"Most members lie outside the grid's range of {name!r}, and share the cells "
                    f"at its end. Theirs run from {own.min():.4g} to {own.max():.4g}."
                )
        if not self.qd_score:
            return (
                f"The QD score is 0, since no loss is below worst_loss={self.worst_loss:g}. The "
                f"members' losses run from {self.losses.min():.4g} to {self.losses.max():.4g}."
            )
        if 2 * self._in_doubt > len(self):
            return (
                f"{self._in_doubt:,} cells were left empty, since the measures are too noisy to "
                "be sure of a network there. Use fewer cells, or a larger budget."
            )
        if len(self) == 1 < grid.n_cells:
            return f"All networks fell into one cell, so {self.names} may not depend on the genes."
        return ""

    def _units(self, names: Sequence[str]) -> Floats:
        own = dict(zip(self.names, self.grid.high - self.grid.low, strict=True))
        return np.array([own.get(*pair) for pair in zip(names, super()._units(names), strict=True)])

    def without(self, rows: Any) -> Self:
        other = super().without(rows)
        other.cells = np.delete(self.cells, rows)
        return other

    def summary(self) -> dict[str, float]:
        return {"qd_score": self.qd_score, "coverage": self.coverage}

    def settings(self) -> dict[str, Any]:
        return {**self.grid.settings(), "worst_loss": self.worst_loss}

    def __repr__(self) -> str:
        filled = f"{len(self):,} of {self.grid.n_cells:,} cells"
        return f"<Archive of {filled} in {', '.join(self.names)}>"

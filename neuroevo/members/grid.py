"""`Grid`: the cells into which an archive divides its measures."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.arrays import as_floats
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError

_MAX_CELLS, _MAX_CENTROIDS = 10_000_000, 100_000
# Centroids are fitted to this many points each, in this many rounds of Lloyd's algorithm.
_POINTS, _ROUNDS = 16, 4


@stored("Grid")
class Grid:
    """The cells of an `Archive`: equal steps along each measure, or the regions of some centroids.

    Args:
        grid: A dict that gives (low, high, cells) for each measure, or only (low, high) if there
            are `centroids`. A grid may have up to ten million cells.
        centroids: A number of centroids to spread evenly, up to 100,000, or their positions as an
            array of the shape (cells, measures). None makes a regular grid.

    Attributes:
        names: The names of the measures.
        low, high: The ends of each measure's range, (measures,).
        shape: The number of cells along each measure, or (centroids,).
        n_cells: The total number of cells. They are numbered as by NumPy's `ravel_multi_index`.
    """

    def __init__(
        self, grid: Mapping[str, Sequence[float]], centroids: int | ArrayLike | None = None
    ) -> None:
        width, form = (3, "(low, high, cells)") if centroids is None else (2, "(low, high)")
        axes = grid.values() if isinstance(grid, Mapping) else ()
        if not axes or any(not isinstance(x, list | tuple) or len(x) != width for x in axes):
            raise InputError(
                f"{'With centroids, grid' if width == 2 else 'grid'} must give a tuple {form} for "
                f'each measure, as in {{"x": {(0, 100, 20)[:width]}}}, not {grid!r}.'
            )
        self.names = tuple(map(str, grid))
        lows = {x: checks.number(f"The low end of {x!r}", grid[x][0]) for x in grid}
        highs = [checks.number(f"The high end of {x!r}", grid[x][1], above=lows[x]) for x in grid]
        self.low, self.high = np.array(list(lows.values())), np.array(highs)
        if centroids is None:
            sizes = (checks.integer(f"The cells of {x!r}", grid[x][2], at_least=1) for x in grid)
            self.shape = tuple(sizes)
        else:
            count = centroids
            if np.ndim(centroids):
                count = len(vars(self).setdefault("centroids", self._checked(centroids)))
            self.shape = (checks.integer("centroids", count, at_least=1, at_most=_MAX_CENTROIDS),)
        self.n_cells, self._has_centroids = math.prod(self.shape), centroids is not None
        if self.n_cells > _MAX_CELLS:
            raise InputError(
                f"The grid has {self.n_cells:,} cells; the limit is {_MAX_CELLS:,}. Use fewer, or "
                "give each measure only (low, high), with centroids=1000."
            )

    def _checked(self, centroids: ArrayLike) -> Floats:
        points = as_floats("centroids", centroids).astype(float)
        if points.shape[1:] != (len(self.names),) or not np.isfinite(points).all():
            raise InputError(
                f"centroids must be a count, or finite points of the shape (cells, "
                f"{len(self.names)}); not an array of the shape {points.shape}."
            )
        return points

    @functools.cached_property
    def centroids(self) -> Floats | None:
        """The centroids, as an array of the shape (cells, measures), or None in a regular grid."""
        if not self._has_centroids:
            return None
        return np.asarray(
            self.low + _spread(self.n_cells, len(self.names)) * (self.high - self.low)
        )

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree((self.centroids - self.low) / (self.high - self.low))

    def cells_of(self, values: ArrayLike) -> Indices:
        """Return the cell of each point, (points,), or -1 for a point that has a NaN.

        A value outside its range counts as the nearest end. For the distance to a centroid, each
        measure is divided by its range.

        Args:
            values: The points, (points, measures), with the measures in the order of `names`.
        """
        shares = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        is_placed = ~np.isnan(shares).any(axis=1)
        shares[~is_placed] = 0
        if self._has_centroids:
            cells = self._tree.query(shares)[1]
        else:  # The small term keeps a value on an edge from rounding to the cell below.
            places = (shares * self.shape + 1e-9).astype(np.intp)
            cells = np.ravel_multi_index(tuple(places.T), self.shape, mode="clip")
        return np.where(is_placed, cells, -1)

    def centres_of(self, cells: Indices) -> Floats:
        """Return the centres of some cells, (cells, measures).

        Args:
            cells: The numbers of the cells, such as an archive's `cells`.
        """
        if self.centroids is not None:
            return self.centroids[cells]
        shares = (np.transpose(np.unravel_index(cells, self.shape)) + 0.5) / self.shape
        return np.asarray(self.low + shares * (self.high - self.low))

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, as plain values.

        :meta private:
        """
        ends = [self.low.tolist(), self.high.tolist()]
        axes = zip(*ends, *[self.shape][self._has_centroids :], strict=True)
        centroids = None if self.centroids is None else self.centroids.tolist()
        return {"grid": dict(zip(self.names, axes, strict=True)), "centroids": centroids}

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != "_tree"}

    def __repr__(self) -> str:
        return f"<Grid of {self.n_cells:,} cells in {', '.join(self.names)}>"


@functools.lru_cache(maxsize=4)
def _spread(count: int, dimensions: int) -> Floats:
    """Return centroids that divide the unit cube evenly. No seed has a part in them.

    This is the centroidal Voronoi tessellation of Vassiliades and others (2018), with the points of
    Roberts's additive sequence in place of random ones.
    """
    from scipy.spatial import KDTree

    root = 2.0
    for _ in range(64):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps = root ** -np.arange(1.0, dimensions + 1)
    points = (0.5 + np.arange(1, _POINTS * count + 1)[:, None] * steps) % 1
    centroids = points[:count].copy()
    for _ in range(_ROUNDS):
        # An exact search of a tree is slow in many dimensions.
        owners = KDTree(centroids).query(points, eps=dimensions / 4)[1]
        np.add.at(centroids, owners, points)
        centroids /= 1 + np.bincount(owners, minlength=count)[:, None]
    return centroids

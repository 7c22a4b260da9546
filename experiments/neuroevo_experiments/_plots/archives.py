"""An archive as a heat map."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes

from neuroevo import Archive, InputError, checks
from neuroevo_experiments._plots.labels import measure_words
from neuroevo_experiments._plots.style import colour_bar, new_axes

# A map has at most so many cells along a side. Cells around centroids are drawn in so many pixels.
_MOST_CELLS, _PIXELS = 200, 300

_drawn: WeakKeyDictionary[Axes, Archive] = WeakKeyDictionary()


def archive_on(ax: Axes) -> Archive | None:
    """Return the cells that `plot_archive` drew on these axes, for a page to read values from."""
    return _drawn.get(ax)


def plot_archive(
    archive: Archive,
    ax: Axes | None = None,
    *,
    measures: Sequence[str] | None = None,
    losses: tuple[float, float] | None = None,
) -> Axes:
    """Draw an archive as a heat map of its losses. Lower is brighter, and an empty cell is white.

    Args:
        archive: A result's `archive`, or one of a study's `archives`.
        ax: The axes to draw on. None makes a new figure.
        measures: One or two of the grid's measures to draw. None draws the first two. If the
            grid has more, each place shows the lowest loss over all values of the others.
        losses: The ends of the colour scale, so that several maps can share one. None fits the
            scale to this archive.

    Returns:
        The axes that were drawn on.
    """
    if not isinstance(archive, Archive):
        raise InputError(
            f"plot_archive needs an Archive, not {archive!r}. MAPElites, CMAMAE and Keep give one, "
            "and Archive(grid).added(members) makes one of any members, such as Novelty's."
        )
    flat = _flattened(archive, archive.names[:2] if measures is None else measures)
    grid, image, (low, high) = flat.grid, flat.loss_map(), losses or loss_range([flat])
    if grid.centroids is not None:
        steps = np.linspace(grid.low, grid.high, 2 * _PIXELS + 1)[1::2].T
        pixels = np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1)
        image = image[grid.cells_of(pixels.reshape(-1, len(steps)))].reshape(pixels.shape[:-1])
    is_strip = len(grid.names) == 1
    ax = ax or new_axes(5.0, 1.8 if is_strip else 4.0)
    left, right, bottom, top = [*np.column_stack([grid.low, grid.high]).ravel(), 0, 1][:4]
    drawn = ax.imshow(
        np.atleast_2d(image.T),
        cmap="viridis_r",
        vmin=low,
        vmax=high,
        origin="lower",
        extent=(left, right, bottom, top),
        aspect="auto",
        interpolation="none",
    )
    colour_bar(ax, drawn, "Loss", "max" if (flat.losses > high).any() else "neither")
    ax.set_xlabel(measure_words(grid.names[0]))
    if is_strip:
        ax.set_yticks([])
    else:
        ax.set_ylabel(measure_words(grid.names[1]))
    _drawn[ax] = flat
    return ax


def loss_range(archives: Iterable[Archive]) -> tuple[float, float]:
    """Return the ends of one colour scale for the archives. It stops at their `worst_loss`."""
    if not (filled := [x for x in archives if len(x)]):
        return 0.0, 1.0
    low, high = min(x.losses.min() for x in filled), max(x.losses.max() for x in filled)
    worst = max(x.worst_loss or 0 for x in filled)
    return float(low), float(worst if low < worst < high else high)


def _flattened(archive: Archive, measures: Sequence[str]) -> Archive:
    """Return an archive of the same members in only these measures, with few enough cells."""
    grid, names = archive.grid, checks.names("measures", measures, at_least=1)
    if len(names) > 2:
        raise InputError(f"A heat map shows one or two measures, not {len(names)}: {names}.")
    axes = [grid.names.index(checks.choice("measure", x, grid.names)) for x in names]
    sides, centroids = grid.shape, grid.centroids
    if centroids is not None and len(axes) < len(grid.names):
        side = max(4, math.ceil(2 * grid.n_cells ** (1 / len(grid.names))))
        sides, centroids = (side,) * len(grid.names), None
    ranges = {grid.names[k]: [grid.low[k], grid.high[k]] for k in axes}
    if centroids is not None:
        return Archive(ranges, centroids[:, axes], archive.worst_loss).added(archive)
    cells = {grid.names[k]: [*ranges[grid.names[k]], min(sides[k], _MOST_CELLS)] for k in axes}
    return Archive(cells, worst_loss=archive.worst_loss).added(archive)

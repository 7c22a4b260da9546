"""A column of the history against the work done."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from neuroevo import Floats, History, InputError, checks
from neuroevo_experiments._plots.curves import (
    Curve,
    Styles,
    draw_curves,
    finite,
    name_featured,
    own_legend,
    shared_legend,
)
from neuroevo_experiments._plots.labels import in_words, set_titles
from neuroevo_experiments._plots.style import line_styles, new_axes, one_for_each, panels, set_log

AXES = ("evaluations", "rows", "steps", "seconds")
_MAX_POINTS = 500


def plot_convergence(
    histories: Mapping[str, History | Sequence[History]],
    ax: Axes | None = None,
    *,
    x: str = "evaluations",
    y: str | None = None,
) -> Axes:
    """Each strategy's median as a line, in a band from the first to the third quartile.

    Args:
        histories: For each strategy's label, one run's history or several.
        ax: Where to draw; by default in a new figure.
        x: "evaluations", "seconds", an environment's "steps", or "rows", which is fair between
            batch sizes.
        y: Any column of the histories; a strategy that lacks it is left out. By default the
            return on a control problem, and else the loss.
    """
    runs = {str(k): list(h) if isinstance(h, Sequence) else [h] for k, h in histories.items()}
    if not runs or not all(h and all(isinstance(x, History) for x in h) for h in runs.values()):
        raise InputError('histories must map labels to histories: {"PSO": [result.history]}.')
    _check_columns(x, y, {column for own in runs.values() for h in own for column in h})
    ax, styles = ax or new_axes(), line_styles(runs)
    _draw_runs(ax, runs, styles, x, y)
    own_legend(ax, styles)
    return ax


def plot_study_convergence(
    histories: Mapping[tuple[str, str, int], History],
    axes: Sequence[Axes] | None = None,
    *,
    x: str = "evaluations",
    y: str | None = None,
) -> list[Axes]:
    """`plot_convergence` with a panel for each task and one legend, for a study's `histories`."""
    checks.choice("x", x, AXES)
    tasks: dict[str, dict[str, list[tuple[str, str, int]]]] = {}
    for key in histories:
        tasks.setdefault(key[0], {}).setdefault(key[1], []).append(key)
    styles, columns = line_styles(strategy for _, strategy, _ in histories), set[str]()
    axes = panels(len(tasks), styles) if axes is None else one_for_each(len(tasks), axes)
    for ax, keys in zip(axes, tasks.values(), strict=True):
        runs = {label: [histories[key] for key in own] for label, own in keys.items()}
        columns |= {column for own in runs.values() for h in own for column in h}
        _draw_runs(ax, runs, styles, x, y)
    _check_columns(x, y, columns)
    set_titles(axes, tasks)
    shared_legend(axes, styles)
    return axes


def _check_columns(x: str, y: str | None, columns: set[str]) -> None:
    if checks.choice("x", x, AXES) not in columns:
        raise InputError(f"No history has {x}. Draw against evaluations or seconds.")
    checks.choice("history column", y or "loss", sorted(columns))


def _draw_runs(
    ax: Axes, runs: Mapping[str, list[History]], styles: Styles, x: str, y: str | None
) -> None:
    y = y or ("return" if all("return" in h for own in runs.values() for h in own) else "loss")
    found = {label: quartiles(own, x, y, _MAX_POINTS) for label, own in runs.items()}
    draw_convergence(ax, {label: curve for label, curve in found.items() if curve}, styles, x, y)


def quartiles(histories: Iterable[History], x: str, y: str, points: int) -> Curve | None:
    """The median and the quartiles on a common grid; None if no run has these columns.

    A run's value holds until its next, and after its last. The grid starts where every run has one.
    """
    runs: list[tuple[Floats, Floats]] = []
    for history in histories:
        if x in history and y in history:
            at, values = history[x].astype(float), history[y].astype(float)
            if (is_known := ~np.isnan(at) & ~np.isnan(values)).any():
                runs.append((at[is_known], values[is_known]))
    if not runs:
        return None
    grid = np.unique(np.concatenate([at for at, _ in runs]))
    grid = grid[grid >= max(at[0] for at, _ in runs)]
    if len(grid) > points:
        space = np.geomspace if x == "seconds" and grid[0] > 0 else np.linspace
        grid = np.maximum(space(grid[0], grid[-1], points), grid[0])
    held = [values[np.searchsorted(at, grid, side="right") - 1] for at, values in runs]
    with np.errstate(invalid="ignore"):
        low, median, high = np.percentile(held, [25, 50, 75], axis=0)
    return Curve(grid, median, low, high)


def draw_convergence(
    ax: Axes,
    curves: Mapping[str, Curve],
    styles: Styles,
    x: str,
    y: str,
    featured: Collection[str] = (),
) -> None:
    draw_curves(ax, curves, styles, featured=featured)
    ax.set(xlabel=in_words(x), ylabel=in_words(y))
    medians = finite(curves)
    if y != "return" and medians.size and 0 < 10 * medians.min() < medians.max():
        # A loss that runs on towards zero would squeeze all else into the top of the panel.
        lows = np.concatenate([curve.low for curve in curves.values()])
        least = max(np.nanmin(lows), medians.min() / 3, 1e-7 * medians.max())
        set_log(ax.yaxis, least / 1.3, 1.6 * medians.max())
    first = min((curve.x[0] for curve in curves.values()), default=0)
    ends = [curve.x[-1] for curve in curves.values()]
    # On a linear axis, the quick strategies would be one stroke at its start.
    if first > 0 and (x == "seconds" or max(ends) > 20 * min(ends)):
        set_log(ax.xaxis, first / 1.2, 1.2 * max(ends))
    else:
        ax.set_xlim(left=0)
        ax.locator_params(axis="x", nbins=4)
    name_featured(ax, styles, featured)

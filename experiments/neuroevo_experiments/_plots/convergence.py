"""Convergence figures, which draw a column of the history against the work done."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neuroevo import Floats, History, InputError, checks
from neuroevo_experiments._plots.curves import (
    Curve,
    Styles,
    draw_curves,
    finite,
    name_featured,
    name_unseen,
    own_legend,
    percentiles,
    shared_legend,
)
from neuroevo_experiments._plots.labels import in_words
from neuroevo_experiments._plots.style import line_styles, new_axes, panels, set_log
from neuroevo_experiments._statistics.contest import OF_MEMBERS

_ALWAYS_LOG = ("seconds", "rows")
AXES = ("evaluations", "rows", "steps", "seconds")
_MAX_POINTS = 500

Key = tuple[str, str, int]


def plot_convergence(
    histories: Mapping[str, History | Sequence[History]],
    ax: Axes | None = None,
    *,
    x: str = "evaluations",
    y: str | None = None,
) -> Axes:
    """Draw each strategy's median progress, in a band from the first to the third quartile.

    Args:
        histories: One run's history, or a list of several, for each strategy's label.
        ax: The axes to draw on. None makes a new figure.
        x: The work to draw across: "evaluations", "seconds", an environment's "steps", or the
            "rows" read, which is fair between minibatch sizes.
        y: The column of the histories to draw. A strategy that lacks it is left out. None draws
            the training return on a control problem, and otherwise the loss.

    Returns:
        The axes that were drawn on.
    """
    runs = {str(k): list(h) if isinstance(h, Sequence) else [h] for k, h in histories.items()}
    if not runs or not all(h and all(isinstance(x, History) for x in h) for h in runs.values()):
        raise InputError('histories must map labels to histories: {"PSO": [result.history]}.')
    _check_columns(x, y, {column for own in runs.values() for h in own for column in h})
    ax, styles = ax or new_axes(), line_styles(runs)
    y = y or _usual_column(h for own in runs.values() for h in own)
    found = {label: quartiles(own, x, y, _MAX_POINTS) for label, own in runs.items()}
    draw_convergence(ax, {label: curve for label, curve in found.items() if curve}, styles, x, y)
    own_legend(ax, styles)
    return ax


def plot_study_convergence(
    histories: Mapping[Key, History],
    axes: Sequence[Axes] | None = None,
    *,
    x: str = "evaluations",
    y: str | None = None,
) -> list[Axes]:
    """Draw a study's convergence as `plot_convergence` does, with a panel for each task.

    A run that failed counts as infinitely bad from its start, as it does in the report.

    Args:
        histories: The `histories` of a `StudyResults`, by (task, strategy, seed).
        axes: The axes to draw on, one for each task. None makes a new figure.
        x, y: What to draw across and upwards, as for `plot_convergence`.

    Returns:
        The axes that were drawn on, one for each task.
    """
    checks.choice("x", x, AXES)
    # A study's own mapping knows the runs that rank last, of which the failed have no history.
    last_in: Any = functools.cache(getattr(histories, "last_in", lambda _: {}))
    tasks: dict[str, list[Key]] = {}
    for key in dict.fromkeys([*histories, *last_in(y or "loss")]):
        tasks.setdefault(key[0], []).append(key)
    styles, columns = line_styles(key[1] for keys in tasks.values() for key in keys), set[str]()
    axes = panels(tasks, styles, axes)
    for ax, keys in zip(axes, tasks.values(), strict=True):
        own = {key: histories.get(key) for key in keys}
        finished = [history for history in own.values() if history is not None]
        columns.update(*finished)
        column = y or _usual_column(finished)
        curves = task_curves(own, last_in(column), x, column, _MAX_POINTS)
        draw_convergence(ax, curves, styles, x, column)
    _check_columns(x, y, columns)
    shared_legend(axes, styles)
    return axes


def _check_columns(x: str, y: str | None, columns: set[str]) -> None:
    if checks.choice("x", x, AXES) not in columns:
        raise InputError(f"No history has {x}. Draw against evaluations or seconds.")
    checks.choice("history column", y or "loss", sorted(columns))


def _usual_column(histories: Iterable[History]) -> str:
    return "return" if all("return" in history for history in histories) else "loss"


def task_curves(
    runs: Mapping[Key, History | None], last: Mapping[Key, float], x: str, y: str, points: int
) -> dict[str, Curve]:
    """Return each strategy's curve on one task.

    `last` maps each run that ranks last to the infinite value that takes its history's place.
    """
    curves = {}
    for label in dict.fromkeys(key[1] for key in runs):
        own = {key: history for key, history in runs.items() if key[1] == label}
        sound = [h for key, h in own.items() if h is not None and key not in last]
        if curve := quartiles(sound, x, y, points, [last[key] for key in own if key in last]):
            curves[label] = curve
    return curves


def quartiles(
    histories: Sequence[History], x: str, y: str, points: int, last: Sequence[float] = ()
) -> Curve | None:
    """Return the median and the quartiles on a common grid, or None if no run has these columns.

    A run's value holds until its next value, and after its last. The grid starts where every run
    has a value. `last` adds runs that keep one infinite value throughout. If there are no other
    runs, the curve is empty.
    """
    runs: list[tuple[Floats, Floats]] = []
    for history in histories:
        if x in history and y in history:
            at, values = history[x].astype(float), history[y].astype(float)
            if (is_known := ~np.isnan(at) & ~np.isnan(values)).any():
                runs.append((at[is_known], values[is_known]))
    if not runs:
        return Curve(*np.empty((4, 0))) if last and not histories else None
    grid = np.unique(np.concatenate([at for at, _ in runs]))
    grid = grid[grid >= max(at[0] for at, _ in runs)]
    if len(grid) > points:
        ends = grid[0], grid[-1]
        if ends[0] <= 0:
            grid = np.linspace(*ends, points)
        elif x in _ALWAYS_LOG:
            grid = np.geomspace(*ends, points)
        else:  # The axis may turn out either way, so the grid is fine enough for both.
            grid = np.union1d(np.geomspace(*ends, points // 4), np.linspace(*ends, points * 3 // 4))
        grid = np.maximum(grid, ends[0])
    held = [values[np.searchsorted(at, grid, side="right") - 1] for at, values in runs]
    held += [np.full(len(grid), worst) for worst in last]
    low, median, high = percentiles(held, [25, 50, 75])
    return Curve(grid, median, low, high)


def draw_convergence(
    ax: Axes,
    curves: Mapping[str, Curve],
    styles: Styles,
    x: str,
    y: str,
    featured: Collection[str] = (),
) -> None:
    """Draw one panel's curves of the column `y` against `x`, and choose the axes' scales."""
    draw_curves(ax, curves, styles, featured=featured)
    ax.set(xlabel=in_words(x), ylabel=in_words(y))
    medians = finite(curve.y for curve in curves.values())
    is_gain = y == "return" or y.removeprefix("estimated_") in OF_MEMBERS
    if not is_gain and medians.size and 0 < 10 * medians.min() < medians.max():
        # A loss that runs on towards zero would squeeze all else into the top of the panel.
        lows = np.concatenate([curve.low for curve in curves.values()])
        least = max(lows.min(), medians.min() / 3, 1e-7 * medians.max())
        set_log(ax.yaxis, least / 1.3, 1.6 * medians.max())
    first = min((curve.x[0] for curve in curves.values() if len(curve.x)), default=0)
    ends = [curve.x[-1] for curve in curves.values() if len(curve.x)]
    # On a linear axis, the quick strategies would be one stroke at its start.
    if first > 0 and (x in _ALWAYS_LOG or max(ends) > 20 * min(ends)):
        set_log(ax.xaxis, first / 1.2, 1.2 * max(ends))
    else:
        ax.set_xlim(left=0)
        ax.locator_params(axis="x", nbins=4)
    name_unseen(ax, "half or more of the runs rank last")
    name_featured(ax, styles, featured)

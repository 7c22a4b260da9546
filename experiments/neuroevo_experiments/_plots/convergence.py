"""Loss against the work done."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from neuroevo import Floats, History, InputError, checks
from neuroevo_experiments._plots.style import (
    line_styles,
    new_axes,
    panels,
    plain,
    set_title,
    shared_legend,
    tidy,
)

_X_LABELS = {"evaluations": "Evaluations", "seconds": "Seconds", "rows": "Rows read"}
_MAX_POINTS = 500


def plot_convergence(
    histories: Mapping[str, History | Sequence[History]],
    ax: Axes | None = None,
    *,
    x: str = "evaluations",
) -> Axes:
    """Each strategy's median loss as a line, in a band from the first to the third quartile.

    Args:
        histories: For each strategy's label, one run's history or several.
        ax: Where to draw; by default in a new figure.
        x: "evaluations", "seconds", or "rows", which is fair between batch sizes.
    """
    runs = {str(k): list(h) if isinstance(h, Sequence) else [h] for k, h in histories.items()}
    if not runs or not all(h and all(isinstance(x, History) for x in h) for h in runs.values()):
        raise InputError('histories must map labels to histories: {"PSO": [result.history]}.')
    ax = ax or new_axes()
    _draw(ax, runs, line_styles(runs), x)
    lines = [line for line in ax.lines if line.get_gid()]
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False)
    return ax


def plot_study_convergence(
    histories: Mapping[tuple[str, str, int], History],
    axes: Sequence[Axes] | None = None,
    *,
    x: str = "evaluations",
) -> list[Axes]:
    """`plot_convergence` with a panel for each task and one legend, for a study's `histories`."""
    tasks: dict[str, dict[str, list[tuple[str, str, int]]]] = {}
    for key in histories:
        tasks.setdefault(key[0], {}).setdefault(key[1], []).append(key)
    styles = line_styles(strategy for _, strategy, _ in histories)
    axes = panels(len(tasks), len(styles)) if axes is None else list(np.ravel(np.array(axes)))
    if len(axes) != len(tasks):
        raise InputError(f"The study has {len(tasks)} tasks, but {len(axes)} axes were given.")
    for ax, (task, runs) in zip(axes, tasks.items(), strict=True):
        _draw(
            ax, {label: [histories[key] for key in keys] for label, keys in runs.items()}, styles, x
        )
        set_title(ax, task)
    shared_legend(axes)
    return axes


def _draw(
    ax: Axes, runs: Mapping[str, list[History]], styles: Mapping[str, dict[str, Any]], x: str
) -> None:
    ax.set(xlabel=_X_LABELS[checks.choice("x", x, _X_LABELS)], ylabel="Training loss")
    drawn = []
    for label, histories in runs.items():
        grid, (low, median, high) = _quartiles(histories, x)
        style = styles[label]
        ax.fill_between(grid, low, high, color=style["color"], alpha=0.15, linewidth=0)
        marker = "o" if len(grid) == 1 else None
        ax.plot(grid, median, label=plain(label), gid=label, linewidth=1.5, marker=marker, **style)
        drawn.append(median[np.isfinite(median)])
    medians = np.concatenate(drawn)
    if medians.size and medians.min() > 0 and medians.max() > 10 * medians.min():
        ax.set_yscale("log")
        # A loss that runs on towards zero would squeeze all else into the top of the panel.
        ax.set_ylim(
            bottom=max(ax.get_ylim()[0], 1e-7 * medians.max()),
            top=min(ax.get_ylim()[1], 4 * medians.max()),
        )
        # Within two powers of ten, those alone may leave the axis with a single number.
        if ax.get_ylim()[1] < 100 * ax.get_ylim()[0]:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=4)
    tidy(ax)


def _quartiles(histories: Sequence[History], x: str) -> tuple[Floats, Floats]:
    """A common grid, (points,), and the losses' quartiles on it, (3, points).

    A run's loss holds until its next generation, and after its last. The grid starts where every
    run has a loss.
    """
    curves = [(history[x], history["loss"]) for history in histories]
    grid = np.unique(np.concatenate([at for at, _ in curves]))
    grid = grid[grid >= max(at[0] for at, _ in curves)]
    if len(grid) > _MAX_POINTS:
        grid = np.linspace(grid[0], grid[-1], _MAX_POINTS)
    held = [loss[np.searchsorted(at, grid, side="right") - 1] for at, loss in curves]
    with np.errstate(invalid="ignore"):
        return grid, np.percentile(held, [25, 50, 75], axis=0)

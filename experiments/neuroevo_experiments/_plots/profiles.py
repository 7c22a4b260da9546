"""Figures of the share of runs that reached a target in time, or that scored above a level."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from neuroevo import InputError
from neuroevo_experiments._plots.curves import (
    Curve,
    Styles,
    draw_curves,
    name_featured,
    own_legend,
    shared_legend,
)
from neuroevo_experiments._plots.labels import plain
from neuroevo_experiments._plots.style import line_styles, new_axes, panels, series_of, set_log
from neuroevo_experiments._statistics.contest import aimed_runs
from neuroevo_experiments._statistics.estimates import performance_profile, share_solved

_THRESHOLDS, _MAX_STEPS = 101, 200


def plot_share_solved(runs: pd.DataFrame, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw the share of runs that have reached the target, against evaluations on a log scale.

    A cross marks the median length of the runs that missed the target or failed.

    Args:
        runs: The `runs` of a `StudyResults`. To pool the tasks, give all runs the same "task".
        axes: The axes to draw on, one for each task with a target. None makes a new figure.

    Returns:
        The axes that were drawn on, one for each task with a target.
    """
    aimed = aimed_runs(runs)
    if aimed.empty:
        raise InputError("No finished run has a target. Give the study or a task a target_loss.")
    styles, tasks = line_styles(runs["strategy"]), aimed.groupby("task", sort=False)
    axes = panels(aimed["task"].unique(), styles, axes)
    for ax, (_, own) in zip(axes, tasks, strict=True):
        draw_share_solved(ax, own, styles)
    shared_legend(axes, styles)
    return axes


def draw_share_solved(
    ax: Axes, runs: pd.DataFrame, styles: Styles, featured: Collection[str] = ()
) -> None:
    """Draw one panel of `plot_share_solved`, for runs that all have a target."""
    first, last = max(runs["evaluations"].min(), 1) / 2, max(runs["evaluations"].max(), 1) * 1.3
    curves = {}
    for label, own in runs.groupby("strategy", sort=False):
        spent, solved = own["evaluations"].to_numpy(float), own["solved"].to_numpy(bool)
        at = np.unique([first, *spent[solved], last])
        at = at if len(at) <= _MAX_STEPS else np.geomspace(first, last, _MAX_STEPS)
        curves[label] = Curve(at, share_solved(spent, solved, at))
        if not solved.all():
            end = np.median(spent[~solved], keepdims=True)
            name = f"{series_of(label)}-{ax.figure.axes.index(ax)}-end"
            ax.plot(
                end, share_solved(spent, solved, end), "x", color=styles[label]["color"], gid=name
            )
    draw_curves(ax, curves, styles, featured=featured, steps=True)
    ax.set(xlabel="Evaluations", ylabel="Share of runs solved", ylim=(-0.03, 1.03))
    set_log(ax.xaxis, first, last)
    name_featured(ax, styles, featured)


def plot_performance_profiles(
    scores: Mapping[str, ArrayLike], ax: Axes | None = None, *, name: str = "Score"
) -> Axes:
    """Draw the share of each strategy's runs that score above each level, in a 95% band.

    Args:
        scores: An array (runs, tasks) for each strategy's label. All must share one scale.
        ax: The axes to draw on. None makes a new figure.
        name: The name of that scale, which labels the axis.

    Returns:
        The axes that were drawn on.
    """
    ax, styles = ax or new_axes(), line_styles(scores)
    draw_profiles(ax, scores, styles, name)
    own_legend(ax, styles)
    return ax


def draw_profiles(
    ax: Axes,
    scores: Mapping[str, ArrayLike],
    styles: Styles,
    name: str,
    featured: Collection[str] = (),
    bands: bool = True,
) -> None:
    """Draw the curves of `plot_performance_profiles` in given styles, without a legend."""
    pooled = np.concatenate([np.ravel(x) for x in scores.values()]).astype(float)
    low, high = np.nanmin(pooled), np.nanmax(pooled)
    levels = np.linspace(low - 0.01 * (high - low or 1), high, _THRESHOLDS)
    shares = {label: performance_profile(own, levels) for label, own in scores.items()}
    curves = {label: Curve(levels, *x[: 3 if bands else 1]) for label, x in shares.items()}
    draw_curves(ax, curves, styles, featured=featured)
    ax.set(xlabel=plain(name), ylabel="Share of runs above it", ylim=(-0.03, 1.03))
    name_featured(ax, styles, featured)

"""Figures of a topology search."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, ScalarFormatter

from neuroevo import Floats, History, InputError, Scored
from neuroevo_experiments._plots.style import BLUE, GREEN, VERMILION, new_axes, tidy


def plot_front(front: Sequence[Scored] | Floats, ax: Axes | None = None) -> Axes:
    """Training loss against links, for a result's `front` or one of a study's `fronts`."""
    if not len(front):
        raise InputError("There is no front to draw. The strategy 'pareto-enzo' gives one.")
    points = (
        front
        if isinstance(front, np.ndarray)
        else np.array([(x.n_weights, loss) for x, loss in front])
    )
    ax = ax or new_axes()
    ax.step(points[:, 0], points[:, 1], ".-", where="post", color=BLUE)
    ax.set(
        xlabel="Links", ylabel="Training loss", xscale="symlog" if points[:, 0].min() < 1 else "log"
    )
    ax.set_xticks(
        [x for x in (1, 3, 10, 30, 100, 300, 1000, 3000) if points[0, 0] <= x <= points[-1, 0]]
        or points[:, 0]
    )
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    ax.set_ylim(bottom=min(0, points[:, 1].min()))
    return tidy(ax)


def plot_pruning_phases(history: History, ax: Axes) -> Axes:
    """Test error after each deletion, by what was deleted. The history needs snapshots."""
    errors, deleted = 100 * (1 - history["test_score"]), history["deleted"]
    ax.plot(errors, color="0.7", linewidth=1)
    for code, (label, look, colour) in enumerate(
        (("input", "o", BLUE), ("hidden unit", "s", VERMILION), ("link", ".", GREEN)), 1
    ):
        steps = np.flatnonzero(deleted == code)
        ax.plot(steps, errors[steps], look, color=colour, markersize=4, label=label)
    ax.set(xlabel="Pruning step", ylabel="Test error, %")
    ax.legend(title="Deleted", frameon=False, fontsize="small")
    return tidy(ax)


def plot_population_errors(history: History, ax: Axes) -> Axes:
    """The population's worst, mean and best test error by generation. It needs snapshots."""
    for name, dash, colour in (
        ("worst", ":", VERMILION),
        ("mean", "-", BLUE),
        ("best", "--", GREEN),
    ):
        ax.plot(100 * (1 - history[f"test_{name}"]), dash, color=colour, label=name)
    ax.set(xlabel="Generation", ylabel="Test error, %")
    ax.legend(frameon=False, fontsize="small")
    return tidy(ax)

"""Figures of a topology search."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, ScalarFormatter

from neuroevo import Floats, Graph, History, InputError, Network, Rung, Scored
from neuroevo_experiments._plots.style import BLUE, GREEN, VERMILION, new_axes, tidy
from neuroevo_experiments._words import several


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
    ax.set(ylabel="Training loss")
    _links_axis(ax, points[:, 0])
    ax.set_ylim(bottom=min(0, points[:, 1].min()))
    return tidy(ax)


def plot_curve(
    curve: Sequence[Rung],
    ax: Axes | None = None,
    *,
    chosen: Network | Graph | None = None,
    score: str = "score",
) -> Axes:
    """Held-out score against links, for a result's `curve`, with a ring at the `chosen` network."""
    points = np.array([(x.network.n_weights, x.score) for x in curve if not np.isnan(x.score)])
    if not len(points):
        raise InputError("There is no curve to draw. The strategy 'shrink' gives one, with folds.")
    ax = ax or new_axes()
    ax.plot(*points.T, ".-", color=BLUE)
    if chosen is not None:
        ring = points[points[:, 0] == chosen.n_weights]
        label = f"Chosen: {several(chosen.n_weights, 'link')}"
        ax.plot(*ring.T, "o", color=VERMILION, fillstyle="none", markersize=11, label=label)
        ax.legend(loc="lower right")
    ax.set(ylabel=f"Held-out {score}")
    _links_axis(ax, points[:, 0])
    return tidy(ax)


def _links_axis(ax: Axes, links: Floats) -> None:
    ax.set(xlabel="Links", xscale="symlog" if links.min() < 1 else "log")
    ticks = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 100_000)
    ax.set_xticks([x for x in ticks if links[0] <= x <= links[-1]] or links)
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())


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

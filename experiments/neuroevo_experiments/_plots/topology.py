"""Figures of a search that grows or shrinks its network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from neuroevo import Floats, Graph, History, Indices, InputError, Network, Result, Rung
from neuroevo_experiments._plots.labels import in_words
from neuroevo_experiments._plots.style import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    links_axis,
    new_axes,
    tidy,
)
from neuroevo_experiments._words import several

_HUES = to_rgba_array([BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, "0.6"])[:, :3]
# Each hue comes plain, pale and dark. With few colours, neighbours would often share one.
_COLOURS = np.concatenate([_HUES, 0.55 + 0.45 * _HUES, 0.65 * _HUES])
# With more species in a generation, the lines between them would hide them.
_MAX_OUTLINED = 40
_SIZES = {
    "weights": (BLUE, "-", "Links"),
    "mean_weights": (SKY, "--", "Enabled links, population's mean"),
    "hidden_units": (VERMILION, "-", "Hidden units"),
}


def plot_species(result: Result[Any], ax: Axes | None = None) -> Axes:
    """Draw the size of each species by generation, stacked with the oldest at the bottom.

    Args:
        result: The result of a NEAT run. For a chain, the last stage with species is drawn.
        ax: The axes to draw on. None makes a new figure.

    Returns:
        The axes that were drawn on.
    """
    if not isinstance(result, Result):
        raise InputError(f"Give the result of evolve, not a {type(result).__name__}.")
    if result.census is None:
        raise InputError("This result has no species to draw. The strategy 'neat' gives them.")
    generations, species, members = result.census[np.lexsort(result.census.T[1::-1])].T
    sizes = np.bincount(generations, members)
    tops = members.cumsum() - (sizes.cumsum() - sizes)[generations]
    by_species = species.argsort(kind="stable")
    lives = np.split(by_species, np.flatnonzero(np.diff(species[by_species])) + 1)
    is_outlined = np.bincount(generations).max() <= _MAX_OUTLINED
    ax = ax or new_axes(6.0)
    bands = PolyCollection(
        [_band(generations[rows], tops[rows] - members[rows], tops[rows]) for rows in lives],
        facecolors=_COLOURS[np.arange(len(lives)) % len(_COLOURS)],
        edgecolors="white",
        linewidths=0.3 if is_outlined else 0,
    )
    ax.add_collection(bands)
    ax.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(0, sizes.max()))
    ax.set(xlabel="Generation", ylabel="Members")
    living = np.count_nonzero(generations == generations[-1])
    ax.set_title(f"{len(lives):,} species, {living:,} in the last generation", fontsize="medium")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return tidy(ax)


def _band(generations: Indices, bottoms: Floats, tops: Floats) -> Floats:
    """Return an outline in steps, so that neighbours meet where a species begins or ends."""
    x = (generations[:, None] + [-0.5, 0.5]).ravel()
    return np.column_stack([np.append(x, x[::-1]), np.append(bottoms, tops[::-1]).repeat(2)])


def plot_size(result: Result[Any] | History, ax: Axes | None = None) -> Axes:
    """Draw the best network's numbers of links and hidden units against evaluations.

    Args:
        result: The result or the history of a run whose strategy changes the topology.
        ax: The axes to draw on. None makes a new figure.

    Returns:
        The axes that were drawn on.
    """
    history = result.history if isinstance(result, Result) else result
    if not isinstance(history, History):
        raise InputError(f"Give a result or its history, not a {type(history).__name__}.")
    columns = {name: history[name] for name in _SIZES if name in history}
    if not columns:
        raise InputError(
            "This history has no sizes to draw. A strategy that changes the topology gives them."
        )
    ax = ax or new_axes()
    for name, values in columns.items():
        colour, dash, label = _SIZES[name]
        marker = "o" if len(values) == 1 else ""
        spent = history["evaluations"]
        ax.step(spent, values, where="post", color=colour, ls=dash, marker=marker, label=label)
    ax.set(xlabel=in_words("evaluations"), ylabel="Size", xlim=(0, None), ylim=(0, None))
    ax.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter="{x:,.0f}")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.legend(frameon=False, fontsize="small")
    return tidy(ax)


def plot_curve(
    curve: Sequence[Rung],
    ax: Axes | None = None,
    *,
    chosen: Network | Graph | None = None,
    score: str = "score",
) -> Axes:
    """Draw the held-out score of a shrinking network against its number of links.

    Args:
        curve: The `curve` of a result of the strategy "shrink".
        ax: The axes to draw on. None makes a new figure.
        chosen: A network whose size gets a ring, such as `result.network`. None draws no ring.
        score: The name of the score, such as "accuracy", which labels the axis.

    Returns:
        The axes that were drawn on.
    """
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
    links_axis(ax, points[:, 0])
    return tidy(ax)


def plot_pruning_phases(history: History, ax: Axes) -> Axes:
    """Draw the test error after each deletion, by what was deleted. The history needs snapshots."""
    errors, deleted = 100 * (1 - history["test_score"]), history["deleted"]
    ax.plot(errors, color="0.7", linewidth=1)
    kinds = ("input", "o", BLUE), ("hidden unit", "s", VERMILION), ("link", ".", GREEN)
    for code, (label, look, colour) in enumerate(kinds, 1):
        steps = np.flatnonzero(deleted == code)
        ax.plot(steps, errors[steps], look, color=colour, markersize=4, label=label)
    ax.set(xlabel="Pruning step", ylabel="Test error, %")
    ax.legend(title="Deleted", frameon=False, fontsize="small")
    return tidy(ax)


def plot_population_errors(history: History, ax: Axes) -> Axes:
    """Draw the worst, mean and best test error by generation. The history needs snapshots."""
    lines = ("worst", ":", VERMILION), ("mean", "-", BLUE), ("best", "--", GREEN)
    for name, dash, colour in lines:
        ax.plot(100 * (1 - history[f"test_{name}"]), dash, color=colour, label=name)
    ax.set(xlabel="Generation", ylabel="Test error, %")
    ax.legend(frameon=False, fontsize="small")
    return tidy(ax)

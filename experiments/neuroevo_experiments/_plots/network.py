"""A drawing of a network's live links."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path

from neuroevo import Floats, InputError, Network
from neuroevo_experiments._plots.labels import shortened
from neuroevo_experiments._plots.style import BLUE, VERMILION, new_axes
from neuroevo_experiments._words import number

_MAX_LINKS, _FEW_LINKS, _MAX_NAMES = 3_000, 150, 80
# In heights of the drawing.
_BOWS, _CLEAR = np.array(sorted(np.linspace(-0.6, 0.6, 61), key=abs)), 0.07


def plot_network(
    network: Network,
    ax: Axes | None = None,
    *,
    input_names: Sequence[object] | None = None,
    output_names: Sequence[object] | None = None,
) -> Axes:
    """Live units by layer, and links as thick as their weights are large.

    Of a very large network, only the 3,000 strongest links are drawn, and the title says so.
    """
    live, starts = network.live_units.copy(), np.cumsum([0, *network.sizes])
    live[network.targets[network.links]] = True
    columns = [a + np.flatnonzero(live[a:b]) for a, b in itertools.pairwise(starts)]
    columns = [columns[0], *(units for units in columns[1:] if len(units))]
    tallest = max(map(len, columns))
    ax = ax or new_axes(
        min(14, 3.4 + 0.9 * len(columns)), float(np.clip(1.4 + 0.2 * tallest, 3.2, 14))
    )
    places = np.zeros((starts[-1], 2))
    for x, units in enumerate(columns):
        places[units, 0] = x / (len(columns) - 1)
        places[units, 1] = 1 - (np.arange(len(units)) + 0.5) / max(1, len(units))
        if 0 < x < len(columns) - 1 and network.shortcuts:  # Out of the way of passing links.
            places[units, 1] += (-1) ** x * 0.22 / max(1, len(units))
    drawn = _draw_links(ax, network, places, places[live])
    size = float(np.clip(2400 / tallest, 6, 110))
    ax.scatter(
        places[live, 0],
        places[live, 1],
        s=size,
        color="white",
        edgecolor="0.2",
        zorder=3,
        clip_on=False,
    )
    for names, side in ((input_names, 0), (output_names, -1)):
        if names is not None:
            _label(ax, names, network.sizes[side], columns[side] - starts[side - (side < 0)], side)
    cut = f" (the strongest {drawn:,} drawn)" if drawn < network.n_weights else ""
    ax.set_title(f"{network.topology}, {network.n_weights:,} links{cut}", fontsize="medium")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    ax.set_axis_off()
    _draw_key(ax, network, drawn)
    return ax


def _widths(shares: Floats, links: int) -> Floats:
    """For weights as shares of the largest."""
    return np.asarray((0.4 + 2.4 * np.sqrt(shares)) * (1 if links <= _FEW_LINKS else 0.3))


def _draw_key(ax: Axes, network: Network, links: int) -> None:
    largest, shares = np.abs(network.weights[network.links]).max(initial=0), np.array([1, 0.1])
    keys = [Line2D([], [], color=colour) for colour in (BLUE, VERMILION)]
    keys += [Line2D([], [], color="0.3", linewidth=width) for width in _widths(shares, links)]
    words = ["positive", "negative", *(f"weight ±{number(largest * share, 2)}" for share in shares)]
    where: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    ax.legend(keys, words, ncols=2, frameon=False, fontsize="small", **where)


def _draw_links(ax: Axes, network: Network, places: Floats, units: Floats) -> int:
    links = network.links[np.abs(network.weights[network.links]).argsort()[-_MAX_LINKS:]]
    weights = network.weights[links]
    ends = zip(places[network.sources[links]], places[network.targets[links]], strict=True)
    curve = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
    shares = np.abs(weights) / (np.abs(weights).max(initial=0) or 1)
    lines = PathCollection(
        [Path(np.array([a, _bend(a, b, units), b]), curve) for a, b in ends],
        facecolors="none",
        edgecolors=[BLUE if weight >= 0 else VERMILION for weight in weights],
        linewidths=list(_widths(shares, len(links))),
        alpha=0.85 if len(links) <= _FEW_LINKS else 0.4,
    )
    lines.set_transform(ax.transData)
    ax.add_collection(lines, autolim=False)
    return len(links)


def _bend(start: Floats, end: Floats, units: Floats) -> Floats:
    """A curve's control point: the least bow with which a link clears the units that it passes."""
    middle = (start + end) / 2
    passed = units[(units[:, 0] > start[0] + 1e-9) & (units[:, 0] < end[0] - 1e-9)]
    if not len(passed):
        return middle
    along = (passed[:, 0] - start[0]) / (end[0] - start[0])
    bows = _BOWS[np.abs(middle[1] + _BOWS / 2 - 0.5) < 0.52]
    heights = start[1] + along * (end[1] - start[1]) + 2 * along * (1 - along) * bows[:, None]
    clearance = np.abs(heights - passed[:, 1]).min(axis=1)
    return np.array([middle[0], middle[1] + bows[np.minimum(clearance, _CLEAR).argmax()]])


def _label(ax: Axes, names: Sequence[object], count: int, live: Sequence[int], side: int) -> None:
    if len(names) != count:
        what = "output" if side else "input"
        raise InputError(f"The network has {count} {what}s, but {len(names)} names were given.")
    texts = shortened(map(str, names))
    for place, unit in enumerate(live if len(live) <= _MAX_NAMES else ()):
        ax.annotate(
            texts[unit],
            (-side, 1 - (place + 0.5) / len(live)),
            xytext=(9 if side else -9, 0),
            textcoords="offset points",
            ha="left" if side else "right",
            va="center",
            fontsize="small",
        )

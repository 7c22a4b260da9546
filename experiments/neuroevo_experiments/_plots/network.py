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
from neuroevo_experiments._plots.style import BLUE, VERMILION, new_axes, short

_MAX_LINKS, _MAX_NAMES = 3_000, 80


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
    drawn = _draw_links(ax, network, places)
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
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.02, 1.02))
    ax.set_axis_off()
    keys = [Line2D([], [], color=colour) for colour in (BLUE, VERMILION)]
    where: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    ax.legend(keys, ["positive", "negative"], ncols=2, frameon=False, fontsize="small", **where)
    return ax


def _draw_links(ax: Axes, network: Network, places: Floats) -> int:
    links = network.links[np.abs(network.weights[network.links]).argsort()[-_MAX_LINKS:]]
    weights = network.weights[links]
    ends = places[network.sources[links]], places[network.targets[links]]
    curve = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
    step = 1 / (len(np.unique(places[:, 0])) - 1 or 1)
    # A shortcut bows outwards, so that it does not seem to end at a unit that it passes.
    bow = np.where(ends[1][:, 0] - ends[0][:, 0] > 1.5 * step, 0.12, 0.0)
    middles = (ends[0] + ends[1]) / 2
    middles[:, 1] += np.where(middles[:, 1] >= 0.5, bow, -bow)
    strength = np.sqrt(np.abs(weights) / (np.abs(weights).max(initial=0) or 1))
    sparse = len(links) <= 150
    lines = PathCollection(
        [Path(np.array(points), curve) for points in zip(ends[0], middles, ends[1], strict=True)],
        facecolors="none",
        edgecolors=[BLUE if weight >= 0 else VERMILION for weight in weights],
        linewidths=list((0.4 + 2.4 * strength) * (1 if sparse else 0.3)),
        alpha=0.85 if sparse else 0.4,
    )
    lines.set_transform(ax.transData)
    ax.add_collection(lines, autolim=False)
    return len(links)


def _label(ax: Axes, names: Sequence[object], count: int, live: Sequence[int], side: int) -> None:
    if len(names) != count:
        what = "output" if side else "input"
        raise InputError(f"The network has {count} {what}s, but {len(names)} names were given.")
    for place, unit in enumerate(live if len(live) <= _MAX_NAMES else ()):
        ax.annotate(
            short(str(names[unit])),
            (-side, 1 - (place + 0.5) / len(live)),
            xytext=(9 if side else -9, 0),
            textcoords="offset points",
            ha="left" if side else "right",
            va="center",
            fontsize="small",
        )

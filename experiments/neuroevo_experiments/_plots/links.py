"""The links in a drawing of a network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from neuroevo import Floats, Graph, Network
from neuroevo_experiments._plots.style import BLUE, VERMILION
from neuroevo_experiments._words import number

_MAX_LINKS, _FEW_LINKS, _MAX_ARROWS = 3_000, 60, 150
# In heights of the drawing.
_BOWS, _CLEAR = np.array(sorted(np.linspace(-0.6, 0.6, 61), key=abs)), 0.07
_DASHES = (0, (3, 1.5))


def draw_links(ax: Axes, network: Any, places: Floats, units: Floats) -> int:
    """Draw the strongest links, and return how many were drawn.

    `places` is (units, 2), for all units. `units` holds the places of the drawn units, which the
    links bend around.
    """
    links = network.links[np.abs(network.weights[network.links]).argsort()[-_MAX_LINKS:]]
    weights = network.weights[links]
    delayed = network.delayed[links] if network.carries_memory() else np.zeros(len(links), bool)
    ends = zip(places[network.sources[links]], places[network.targets[links]], delayed, strict=True)
    heights = np.unique(units[:, 0], return_counts=True)[1]
    room = np.minimum(1, [3 / len(heights), 4 / heights.max()])
    paths = [
        _delayed(a, b, room) if late else _curve(a, _bend(a, b, units), b) for a, b, late in ends
    ]
    colours = [BLUE if weight >= 0 else VERMILION for weight in weights]
    widths = _widths(np.abs(weights) / (np.abs(weights).max(initial=0) or 1), len(links))
    lines = PathCollection(
        paths,
        facecolors="none",
        edgecolors=colours,
        linewidths=list(widths),
        linestyles=[_DASHES if late else "solid" for late in delayed] or "solid",
        alpha=0.2 + 0.65 * _boldness(len(links)),
        clip_on=False,
    )
    lines.set_transform(ax.transData)
    ax.add_collection(lines, autolim=False)
    for k in np.flatnonzero(delayed) if delayed.sum() <= _MAX_ARROWS else ():
        tail, head = map(tuple, BezierSegment(paths[k].vertices)([0.68, 0.7]))
        look: dict[str, Any] = {"color": colours[k], "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
        size = 9 + 3 * widths[k]
        ax.add_patch(
            FancyArrowPatch(
                tail, head, mutation_scale=size, arrowstyle="-|>", clip_on=False, **look
            )
        )
    return len(links)


def link_keys(network: Network | Graph, drawn: int) -> dict[str, Line2D]:
    """Return the legend's entries for the links' colours, widths and dashes."""
    largest, shares = np.abs(network.weights[network.links]).max(initial=0), np.array([1, 0.1])
    keys = {"positive": Line2D([], [], color=BLUE), "negative": Line2D([], [], color=VERMILION)}
    for share, width in zip(shares, _widths(shares, drawn), strict=True):
        keys[f"weight ±{number(largest * share, 2)}"] = Line2D([], [], color="0.3", linewidth=width)
    if network.carries_memory():
        keys["delayed a step"] = Line2D([], [], color="0.3", linestyle=_DASHES)
    return keys


def _widths(shares: Floats, links: int) -> Floats:
    """Return line widths in points, for weights that are given as shares of the largest."""
    return np.asarray((0.4 + 2.4 * np.sqrt(shares)) * _boldness(links))


def _boldness(links: int) -> float:
    """Return a factor that makes many links thinner and paler, lest they hide each other."""
    return float(np.clip(np.sqrt(_FEW_LINKS / max(1, links)), 0.3, 1))


def _curve(*points: Floats) -> Path:
    """Return the Bezier curve of three or four control points."""
    kind = Path.CURVE3 if len(points) == 3 else Path.CURVE4
    return Path(np.array(points), [Path.MOVETO, *[kind] * (len(points) - 1)])


def _delayed(start: Floats, end: Floats, room: Floats) -> Path:
    """Return a delayed link's path: a loop, or a bow to its left, so that opposite links part.

    `room` scales the path across and up, where the units are close together.
    """
    across, up = end - start
    if not (across or up):
        return _curve(start, *(start + room * [[0.08, 0.15], [-0.08, 0.15]]), end)
    leftward = 0.3 * up if across else 0.3 * up + 0.04 * np.sign(up)
    return _curve(start, (start + end) / 2 + [-room[0] * leftward, 0.3 * across], end)


def _bend(start: Floats, end: Floats, units: Floats) -> Floats:
    """Return the control point of the least bow with which a link clears the units on its way."""
    middle = (start + end) / 2
    passed = units[(units[:, 0] > start[0] + 1e-9) & (units[:, 0] < end[0] - 1e-9)]
    if not len(passed):
        return middle
    along = (passed[:, 0] - start[0]) / (end[0] - start[0])
    bows = _BOWS[np.abs(middle[1] + _BOWS / 2 - 0.5) < 0.52]
    heights = start[1] + along * (end[1] - start[1]) + 2 * along * (1 - along) * bows[:, None]
    clearance = np.abs(heights - passed[:, 1]).min(axis=1)
    return np.array([middle[0], middle[1] + bows[np.minimum(clearance, _CLEAR).argmax()]])

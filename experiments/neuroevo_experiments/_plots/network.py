"""A drawing of a network's live units and links."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from neuroevo import Floats, Graph, Indices, InputError, Mask, Network
from neuroevo_experiments._plots.labels import shortened
from neuroevo_experiments._plots.style import BLUE, VERMILION, new_axes
from neuroevo_experiments._words import number, several

_MAX_NAMES = 80
_MARKERS = {"tanh": "o", "logistic": "s", "relu": "^", "identity": "D"}
_MARKERS |= {"sine": "P", "gaussian": "p", "square": "v", "abs": "X", "step": "h"}
_MAX_LINKS, _FEW_LINKS, _MAX_ARROWS = 3_000, 60, 150
# These lengths are in units of the drawing's height.
_BOWS, _CLEAR = np.array(sorted(np.linspace(-0.6, 0.6, 61), key=abs)), 0.07
_DASHES = (0, (3, 1.5))


def plot_network(
    network: Network | Graph,
    ax: Axes | None = None,
    *,
    input_names: Sequence[object] | None = None,
    output_names: Sequence[object] | None = None,
) -> Axes:
    """Draw a network's live units by layer, with thicker links for larger weights.

    Delayed links are dashed arrows. A graph's hidden units have a shape for each activation. Of a
    very large network, only the 3,000 strongest links are drawn, and the title says so.

    Args:
        network: A `Network` or a `Graph` with weights.
        ax: The axes to draw on. None makes a new figure.
        input_names, output_names: A label for each input or output. None leaves them out.

    Returns:
        The axes that were drawn on.
    """
    if not isinstance(network, Network | Graph):
        raise InputError(f"Only a Network or a Graph can be drawn, not a {type(network).__name__}.")
    live, depths = network.live_units.copy(), _depths(network)
    live[network.targets[network.links]] = True
    columns = [np.flatnonzero(live & (depths == depth)) for depth in range(depths[-1] + 1)]
    columns = [columns[0], *(units for units in columns[1:] if len(units))]
    tallest, has_memory = max(map(len, columns)), network.carries_memory()
    width = 3.4 + (1.3 if has_memory else 0.9) * len(columns)
    ax = ax or new_axes(min(14, width), float(np.clip(1.4 + 0.2 * tallest, 3.2 + has_memory, 14)))
    skips = depths[network.targets] - depths[network.sources] > 1
    places = _places(columns, len(depths), bool(skips[network.links].any()))
    keys = _draw_links(ax, network, places, places[live])
    keys |= _draw_units(ax, network, places, live, tallest)
    for names, side in ((input_names, 0), (output_names, -1)):
        if names is not None:
            units = np.flatnonzero(depths == depths[side])
            _label(ax, names, len(units), columns[side] - units[0], side)
    title = f"{network.topology}, {several(network.n_weights, 'link')}"
    if isinstance(network, Network) and network.bits:
        zeros = np.count_nonzero(network.rounded_weights[network.links] == 0)
        title += f" of {network.bits} bits" + f", of which {zeros:,} are 0" * bool(zeros)
    cut = f" (the strongest {_MAX_LINKS:,} drawn)" if network.n_weights > _MAX_LINKS else ""
    ax.set_title(title + cut, fontsize="medium")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    ax.set_axis_off()
    where: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    if network.n_weights:
        ncols = -(-len(keys) // 2) if len(keys) < 7 else -(-len(keys) // 3)
        ax.legend(keys.values(), keys, ncols=ncols, frameon=False, fontsize="small", **where)
    return ax


def _depths(network: Network | Graph) -> Indices:
    if isinstance(network, Graph):
        return network.depths
    return np.repeat(np.arange(len(network.sizes)), network.sizes)


def _places(columns: list[Indices], units: int, has_shortcuts: bool) -> Floats:
    places = np.zeros((units, 2))
    for x, own in enumerate(columns):
        places[own, 0] = x / (len(columns) - 1)
        places[own, 1] = 1 - (np.arange(len(own)) + 0.5) / max(1, len(own))
        # Shift a hidden layer out of the way of the links that pass it.
        if 0 < x < len(columns) - 1 and has_shortcuts:
            places[own, 1] += (-1) ** x * 0.22 / max(1, len(own))
    return places


def _draw_units(
    ax: Axes, network: Network | Graph, places: Floats, live: Mask, tallest: int
) -> dict[str, Line2D]:
    """Draw the live units, and return the legend's entries for their shapes."""
    markers, keys = np.full(len(places), "o"), {}
    fills = np.full(len(places), "white")
    if isinstance(network, Graph):
        fills[: network.n_inputs] = fills[-network.n_outputs :] = "0.8"
        markers[network.n_inputs : -network.n_outputs] = [_MARKERS[x] for x in network.hidden]
        look: dict[str, Any] = {"linestyle": "", "color": "0.2", "markerfacecolor": "white"}
        names = {x for unit, x in enumerate(network.hidden, network.n_inputs) if live[unit]}
        keys = {x: Line2D([], [], marker=_MARKERS[x], **look) for x in sorted(names)}
    size = float(np.clip(2400 / tallest, 6, 110))
    for marker in np.unique(markers[live]).tolist():
        own = live & (markers == marker)
        (x, y), fill = places[own].T, fills[own].tolist()
        ax.scatter(x, y, size, fill, marker=marker, edgecolor="0.2", zorder=3, clip_on=False)
    return keys


def _label(ax: Axes, names: Sequence[object], count: int, live: Indices, side: int) -> None:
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


def _draw_links(ax: Axes, network: Any, places: Floats, units: Floats) -> dict[str, Line2D]:
    """Draw the strongest links, and return the legend's entries for colours, widths and dashes.

    `places` is (units, 2), for all units. `units` holds the places of the drawn units, which the
    links bend around.
    """
    links, weights = network.links, network.weights
    if isinstance(network, Network) and network.bits:  # A weight that rounds to 0 is left out.
        weights = network.rounded_weights
        links = links[weights[links] != 0]
    links = links[np.abs(weights[links]).argsort()[-_MAX_LINKS:]]
    weights = weights[links]
    delayed = network.delayed[links] if network.carries_memory() else np.zeros(len(links), bool)
    ends = zip(places[network.sources[links]], places[network.targets[links]], delayed, strict=True)
    heights = np.unique(units[:, 0], return_counts=True)[1]
    room = np.minimum(1, [3 / len(heights), 4 / heights.max()])
    paths = [
        _delayed(a, b, room) if late else _curve(a, _bend(a, b, units), b) for a, b, late in ends
    ]
    colours = [BLUE if weight >= 0 else VERMILION for weight in weights]
    # Many links are drawn thinner and paler, lest they hide each other.
    boldness = np.clip(np.sqrt(_FEW_LINKS / max(1, len(links))), 0.3, 1)
    largest = np.abs(weights).max(initial=0)
    widths = _width(np.abs(weights) / (largest or 1)) * boldness
    lines = PathCollection(
        paths,
        facecolors="none",
        edgecolors=colours,
        linewidths=list(widths),
        linestyles=[_DASHES if late else "solid" for late in delayed] or "solid",
        alpha=0.2 + 0.65 * boldness,
        clip_on=False,
    )
    lines.set_transform(ax.transData)
    ax.add_collection(lines, autolim=False)
    for k in np.flatnonzero(delayed) if delayed.sum() <= _MAX_ARROWS else ():
        tail, head = map(tuple, BezierSegment(paths[k].vertices)([0.68, 0.7]))
        look: dict[str, Any] = {"color": colours[k], "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
        look |= {"mutation_scale": 9 + 3 * widths[k], "arrowstyle": "-|>"}
        ax.add_patch(FancyArrowPatch(tail, head, clip_on=False, **look))
    keys = {"positive": Line2D([], [], color=BLUE), "negative": Line2D([], [], color=VERMILION)}
    for share in (1, 0.1):
        key = Line2D([], [], color="0.3", linewidth=_width(share) * boldness)
        keys[f"weight ±{number(largest * share, 2)}"] = key
    if network.carries_memory():
        keys["delayed a step"] = Line2D([], [], color="0.3", linestyle=_DASHES)
    return keys


def _width(share: Any) -> Any:
    """Return the line width in points for weights that are given as shares of the largest."""
    return 0.4 + 2.4 * np.sqrt(share)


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

"""A drawing of a network's live links."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from neuroevo import Floats, Graph, Indices, InputError, Mask, Network
from neuroevo_experiments._plots.labels import shortened
from neuroevo_experiments._plots.links import draw_links, link_keys
from neuroevo_experiments._plots.style import new_axes
from neuroevo_experiments._words import several

_MAX_NAMES = 80
_MARKERS = {"tanh": "o", "logistic": "s", "relu": "^", "identity": "D"}
_MARKERS |= {"sine": "P", "gaussian": "p", "square": "v"}


def plot_network(
    network: Network | Graph,
    ax: Axes | None = None,
    *,
    input_names: Sequence[object] | None = None,
    output_names: Sequence[object] | None = None,
) -> Axes:
    """Draw the live units by layer, and each link as thick as its weight is large.

    Delayed links are dashed arrows. A graph's hidden units have a shape for each activation. Of a
    very large network, only the 3,000 strongest links are drawn, and the title says so.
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
    drawn = draw_links(ax, network, places, places[live])
    keys = link_keys(network, drawn) | _draw_units(ax, network, places, live, tallest)
    for names, side in ((input_names, 0), (output_names, -1)):
        if names is not None:
            units = np.flatnonzero(depths == depths[side])
            _label(ax, names, len(units), columns[side] - units[0], side)
    cut = f" (the strongest {drawn:,} drawn)" if drawn < network.n_weights else ""
    ax.set_title(
        f"{network.topology}, {several(network.n_weights, 'link')}{cut}", fontsize="medium"
    )
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    ax.set_axis_off()
    where: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    if drawn:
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
        if 0 < x < len(columns) - 1 and has_shortcuts:  # Out of the way of passing links.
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

"""The colours, dashes, axes and panels that all figures share."""

import hashlib
import math
import textwrap
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import (
    EngFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    ScalarFormatter,
)

from neuroevo import Floats, InputError
from neuroevo_experiments._plots.labels import shortened

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
BLUE, VERMILION, SKY, ORANGE = "#0072B2", "#D55E00", "#56B4E9", "#E69F00"
GREEN, PURPLE, BLACK = "#009E73", "#CC79A7", "#000000"

# Each dash has its marker, so that strategies differ where they have no line too.
_DASHES: dict[Any, str] = {
    "-": "o",
    "--": "s",
    ":": "^",
    "-.": "D",
    (0, (7, 1.5)): "v",
    (0, (4, 1, 1, 1, 1, 1)): "P",
    (0, (1, 3)): "X",
    (0, (3, 4)): "*",
}
_STYLES = [
    (colour, dash)
    for dash in _DASHES
    for colour in (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
]
_FIXED = {
    "pso": (SKY, "--"),
    "gilt-pso": (BLUE, "-"),
    "ga": (ORANGE, "--"),
    "gilt-ga": (VERMILION, "-"),
    "bp": (BLACK, ":"),
    "backprop": (BLACK, ":"),
    "backpropagation": (BLACK, ":"),
    "mbp": (BLACK, ":"),
    "obs": (SKY, "--"),
    "unit-obs": (BLUE, "-"),
    "enzo": (ORANGE, "-"),
    "guided-enzo": (VERMILION, "-"),
    "pareto-enzo": (PURPLE, "-"),
}

LEGEND_LENGTH = 50


def line_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Give each strategy a colour and a dash that follow from its label alone.

    A strategy thus looks the same in every figure. If two in one figure would look alike, the later
    in alphabetical order takes the least used colour.
    """
    styles: dict[str, tuple[str, Any]] = {}
    for label in sorted(set(labels), key=lambda label: (label.lower() not in _FIXED, label)):
        own = _FIXED.get(label.lower()) or _STYLES[zlib.crc32(label.encode()) % 7]
        taken = list(styles.values())
        colours = [colour for colour, _ in taken]
        styles[label] = min(
            [own, *_STYLES], key=lambda style: (colours.count(style[0]), taken.count(style))
        )
    return {label: {"color": colour, "linestyle": dash} for label, (colour, dash) in styles.items()}


def marker_of(style: dict[str, Any]) -> str:
    """Return the marker that goes with a style's dash."""
    return _DASHES[style["linestyle"]]


def series_of(label: str) -> str:
    """Return a name for a strategy that is safe as an id in an SVG file and on a page."""
    return f"series-{hashlib.sha256(label.encode('utf-8', 'replace')).hexdigest()[:10]}"


def set_log(axis: Axis, low: float, high: float) -> None:
    """Make an axis logarithmic, with these limits and with plain numbers as its ticks."""
    assert axis.axes
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
    # Over less than two powers of ten, ticks at the powers alone may give only one number.
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(4))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 100 * low else (1,), numticks=6))
    # Longer numbers would run into each other.
    axis.set_major_formatter(EngFormatter(sep="") if low >= 1 and high >= 1e5 else "{x:g}")
    axis.set_minor_locator(NullLocator())


def links_axis(ax: Axes, links: Floats) -> None:
    """Make the x-axis a logarithmic one for these counts of links, which are in order."""
    ax.set(xlabel="Links", xscale="symlog" if links.min() < 1 else "log")
    ticks = (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 100_000)
    ax.set_xticks([x for x in ticks if links[0] <= x <= links[-1]] or links)
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())


def colour_bar(ax: Axes, drawn: ScalarMappable, label: str, extend: str = "neither") -> None:
    """Add a colour scale that is part of the axes, so that it stays beside them on a page."""
    ax.figure.colorbar(drawn, ax.inset_axes((1.04, 0, 0.05, 1)), label=label, extend=extend)


def tidy(ax: Axes) -> Axes:
    """Give the axes a faint grid, and remove the top and the right of their frame."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def new_axes(width: float = 5.0, height: float = 3.4) -> Axes:
    """Return the axes of a new figure, whose size is in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def legend_columns(labels: Collection[str], inches: float) -> int:
    """Return how many columns of these labels fit into a legend of this width."""
    return max(1, int(inches / (0.7 + 0.08 * max(map(len, shortened(labels, LEGEND_LENGTH))))))


def panels(
    titles: Collection[str],
    legend: Collection[str] = (),
    axes: Sequence[Axes] | None = None,
    height: float = 2.8,
    wide: float = 3.2,
    *,
    in_pyplot: bool = True,
) -> list[Axes]:
    """Return axes with these titles: the given `axes`, or else the panels of a new figure.

    A new figure has room below for a `legend` of these labels. A panel's size is in inches.
    Without `in_pyplot`, pyplot never hears of the figure, so it needs no backend and no closing.
    """
    if axes is None:
        axes = _grid(len(titles), legend, height, wide, in_pyplot)
    found = list(np.ravel(np.array(axes)))
    if len(found) != len(titles):
        raise InputError(f"There are {len(titles)} tasks, but {len(found)} axes were given.")
    for ax, title in zip(found, shortened(map(str, titles), 90), strict=True):
        ax.set_title(textwrap.fill(title, 34), fontsize="medium", y=1)
    return found


def _grid(
    count: int, legend: Collection[str], height: float, wide: float, in_pyplot: bool
) -> list[Axes]:
    columns = min(count, 2 if count == 4 else 3 if count <= 9 else 5 if count % 5 == 0 else 4)
    rows, width = math.ceil(count / columns), max(wide * columns, 5.0)
    height *= rows
    if legend:
        height = max(height, 3.3) + 0.22 * math.ceil(len(legend) / legend_columns(legend, width))
    figure = (plt.figure if in_pyplot else Figure)(figsize=(width, height), layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]

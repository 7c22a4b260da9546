"""One look for every figure."""

import math
import textwrap
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
BLUE, VERMILION, SKY, ORANGE = "#0072B2", "#D55E00", "#56B4E9", "#E69F00"
GREEN, PURPLE, BLACK = "#009E73", "#CC79A7", "#000000"

_DASHES = ("-", "--", ":", "-.")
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


def line_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a dash for each strategy, which follow from its label alone.

    So a strategy looks the same in every figure, unless two in one figure would look alike: then
    the later in alphabetical order takes the least used colour.
    """
    styles: dict[str, tuple[str, str]] = {}
    for label in sorted(set(labels), key=lambda label: (label.lower() not in _FIXED, label)):
        own = _FIXED.get(label.lower()) or _STYLES[zlib.crc32(label.encode()) % 7]
        taken = list(styles.values())
        colours = [colour for colour, _ in taken]
        styles[label] = min(
            [own, *_STYLES], key=lambda style: (colours.count(style[0]), taken.count(style))
        )
    return {label: {"color": colour, "linestyle": dash} for label, (colour, dash) in styles.items()}


def plain(text: str) -> str:
    """A user's text, escaped so that matplotlib shows it as typed."""
    return text.replace("$", r"\$")


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(plain(textwrap.fill(text, 34, max_lines=3, placeholder="…")), fontsize="medium")


def short(text: str, length: int = 32) -> str:
    """A label on one line, escaped, with its middle cut out if it is long."""
    text = " ".join(text.split())
    return plain(
        text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"
    )


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def new_axes(width: float = 5.0, height: float = 3.4) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def panels(count: int, legend_entries: int = 0, height: float = 2.8) -> list[Axes]:
    """A new figure with that many axes, and room for a shared legend below."""
    columns = min(count, 2 if count == 4 else 3 if count <= 9 else 5 if count % 5 == 0 else 4)
    rows = math.ceil(count / columns)
    width = max(3.2 * columns, 5.0)
    height = height * rows + 0.25 * math.ceil(legend_entries / (width // 1.8))
    _, grid = plt.subplots(
        rows, columns, figsize=(width, height), layout="constrained", squeeze=False
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return list(grid.flat[:count])


def shared_legend(axes: Sequence[Axes]) -> None:
    """One legend below a figure's panels, with every labelled line once."""
    lines = {str(line.get_gid()): line for ax in axes for line in ax.lines if line.get_gid()}
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    column_inches = 0.7 + 0.09 * min(60, max(map(len, lines)))
    figure.legend(
        lines.values(),
        [short(label, 60) for label in lines],
        loc="outside lower center" if figure.get_constrained_layout() else "lower center",
        ncols=max(1, int(figure.get_figwidth() / column_inches)),
        frameon=False,
    )

"""One look for every figure."""

import hashlib
import math
import re
import textwrap
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from neuroevo import InputError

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
_WORDS = {
    "loss": "Training loss",
    "train_loss": "Training loss",
    "return": "Return",
    "evaluations": "Evaluations",
    "seconds": "Seconds",
    "rows": "Rows read",
    "steps": "Steps",
    "weights": "Links",
    "test_score": "Test score",
    "validation_score": "Validation score",
}


def line_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a dash for each strategy, which follow from its label alone.

    So a strategy looks the same in every figure, unless two in one figure would look alike: then
    the later in alphabetical order takes the least used colour.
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
    return _DASHES[style["linestyle"]]


def series_of(label: str) -> str:
    """A name that is safe as an id in a figure's file, and on a page."""
    return f"series-{hashlib.sha256(label.encode('utf-8', 'replace')).hexdigest()[:10]}"


def plain(text: str) -> str:
    """A user's text, escaped so that matplotlib shows it as typed."""
    printable = "".join(x if x.isprintable() or x == "\n" else " " for x in text)
    return printable.replace("$", r"\$")


def set_titles(axes: Sequence[Axes], titles: Iterable[str]) -> None:
    for ax, title in zip(axes, shortened(titles, 90), strict=True):
        ax.set_title(textwrap.fill(title, 34), fontsize="medium", y=1)


def shortened(labels: Iterable[str], length: int = 32) -> list[str]:
    """Labels on one line, escaped. Long ones lose their middles, but never what tells them apart.

    >>> shortened([f"Swarm cognitive=1.5 inertia={x} social=1.5" for x in (0.5, 0.7)], 24)
    ['Swarm … inertia=0.5 …', 'Swarm … inertia=0.7 …']
    """
    whole = [" ".join(label.split()) for label in labels]
    families: dict[str, list[str]] = {}
    for label in sorted(set(whole)):
        families.setdefault(re.split("[ =]", label)[0], []).append(label)
    short = {}
    for family in families.values():
        shared = set.intersection(*(set(label.split()[1:]) for label in family))
        for label in family:
            short[label] = _cut(label, length) if len(family) == 1 else _gist(label, shared, length)
    counts = Counter(short.values())
    for number, (label, text) in enumerate(list(short.items()), 1):
        if counts[text] > 1:
            short[label] = f"{text} ({number})"
    return [plain(short[label]) for label in whole]


def _gist(label: str, shared: set[str], length: int) -> str:
    """First the words go that all of its family have, and then the ends of the options' names."""
    if len(label) > length:
        label = re.sub("…( …)+", "…", " ".join("…" if x in shared else x for x in label.split()))
    if len(label) > length:
        label = re.sub(r"(?:\w+\.)*(\w{3})\w{2,}=", r"\1.=", label).removesuffix(" …")
    return _cut(label, length * 3 // 2)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


def in_words(column: str) -> str:
    """An axis's label for a column of the runs or of a history."""
    return _WORDS.get(column) or plain(_cut(column, 40))


def set_log(axis: Axis, low: float, high: float) -> None:
    """A logarithmic axis with these limits, and plain numbers."""
    assert axis.axes
    axis.axes.set(**{f"{axis.axis_name}scale": "log", f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
    # Within two powers of ten, those alone may leave the axis with a single number.
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(4))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 100 * low else (1,), numticks=6))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def new_axes(width: float = 5.0, height: float = 3.4) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def legend_columns(labels: Collection[str], inches: float) -> int:
    return max(1, int(inches / (0.7 + 0.08 * max(map(len, shortened(labels, LEGEND_LENGTH))))))


def panels(
    count: int, legend: Collection[str] = (), height: float = 2.8, wide: float = 3.2
) -> list[Axes]:
    """A new figure with that many axes, and room below for a legend of these labels."""
    columns = min(count, 2 if count == 4 else 3 if count <= 9 else 5 if count % 5 == 0 else 4)
    rows, width = math.ceil(count / columns), max(wide * columns, 5.0)
    height *= rows
    if legend:
        height = max(height, 3.3) + 0.22 * math.ceil(len(legend) / legend_columns(legend, width))
    _, grid = plt.subplots(
        rows, columns, figsize=(width, height), layout="constrained", squeeze=False
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return list(grid.flat[:count])


def one_for_each(tasks: int, axes: Sequence[Axes]) -> list[Axes]:
    given = list(np.ravel(np.array(axes)))
    if len(given) != tasks:
        raise InputError(f"There are {tasks} tasks, but {len(given)} axes were given.")
    return given

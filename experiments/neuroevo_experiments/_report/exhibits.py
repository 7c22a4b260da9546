"""The two kinds of exhibit in a report: tables and figures."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from neuroevo_experiments._files import csv_text

#: Text is broken into lines of about so many characters.
MAX_CELL_WIDTH = 26
#: A figure has at most so many panels.
MAX_PANELS = 20


@dataclass(frozen=True)
class Figure:
    """A figure that `draw` makes on demand, so that only one is open at a time.

    `name` is the stem of its files' names.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[], Axes]


def paged_figures(
    name: str,
    title: str,
    panels: list[str],
    caption: Callable[[list[str]], str],
    draw: Callable[[list[str]], Axes],
) -> Iterator[Figure]:
    """Yield as many figures as the panels need. `caption` and `draw` get one figure's panels."""
    pages = math.ceil(len(panels) / MAX_PANELS)
    for k in range(pages):
        own = panels[k * MAX_PANELS : (k + 1) * MAX_PANELS]
        suffix, part = f"-{k + 1}" if k else "", f" ({k + 1} of {pages})" if pages > 1 else ""
        yield Figure(name + suffix, title + part, caption(own), functools.partial(draw, own))


@dataclass(frozen=True)
class Table:
    """A table of text, whose first `labels` columns are labels and the rest mostly numbers.

    Attributes:
        marks: "best" or "tied", by the numbers of a row and a column.
        data: The unrounded numbers, for the CSV file.
    """

    name: str
    title: str
    caption: str
    cells: pd.DataFrame
    labels: int = 1
    marks: Mapping[tuple[int, int], str] = field(default_factory=dict)
    data: pd.DataFrame | None = None

    @property
    def head(self) -> list[str]:
        """The columns' names, each on one line."""
        return [" ".join(str(cell).split()) for cell in self.cells.columns]

    @functools.cached_property
    def body(self) -> list[list[str]]:
        """The rows of cells, each cell on one line."""
        return [[" ".join(str(cell).split()) for cell in row] for row in self.cells.to_numpy()]

    def widths(self) -> list[int]:
        """Return each column's width in characters, once its head and long cells are wrapped."""
        columns = zip(self.head, zip(*self.body, strict=True), strict=True)
        longest = (max(map(len, [*name.split(), *cells])) for name, cells in columns)
        return [
            min(max(width, len(name) // 2 + 1), MAX_CELL_WIDTH)
            for width, name in zip(longest, self.head, strict=True)
        ]

    def column_groups(self, line: int) -> list[list[int]]:
        """Split the columns into groups that each fit in a line of so many characters.

        Each group begins with the rows' label. If there are two labels, the first gets no column,
        because it heads a group of rows.
        """
        widths, label = [width + 2 for width in self.widths()], self.labels - 1
        room, count = line - widths[label], 1
        columns = np.arange(self.labels, len(widths))
        while count < len(columns) and any(
            sum(widths[k] for k in group) > room for group in np.array_split(columns, count)
        ):
            count += 1
        return [[label, *group.tolist()] for group in np.array_split(columns, count)]

    def markdown(self) -> str:
        """Return the table as Markdown, with its title and caption."""

        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)

        body = [list(map(escape, row)) for row in self.body]
        for (row, column), mark in self.marks.items():
            stars = "**" if mark == "best" else "*"
            body[row][column] = f"{stars}{body[row][column]}{stars}"
        rule = ["---" if k < self.labels else "---:" for k in range(len(self.head))]
        lines = (f"| {' | '.join(row)} |\n" for row in (map(escape, self.head), rule, *body))
        return f"**{escape(self.title)}.** {escape(self.caption)}\n\n{''.join(lines)}"

    def csv(self) -> str:
        """Return the unrounded numbers as CSV, or the cells if the table has no `data`."""
        return csv_text(self.cells if self.data is None else self.data)

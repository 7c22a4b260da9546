"""A report's tables and figures, and tables as Markdown and LaTeX."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    # After a row's end, these would be read as options of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
    "±": r"\textpm{}",
}


@dataclass(frozen=True)
class Figure:
    """`draw` makes it, so that only one is open at a time. `name` is its files' stem."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Axes]


@dataclass(frozen=True)
class Table:
    """Cells of text, of which the first `labels` columns are labels and the rest numbers."""

    name: str
    title: str
    caption: str
    cells: pd.DataFrame
    labels: int = 1

    def _rows(self, escape: Callable[[str], str]) -> list[list[str]]:
        rows = [self.cells.columns, *self.cells.to_numpy()]
        return [[escape(" ".join(str(cell).split())) for cell in row] for row in rows]

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)

        head, *body = self._rows(escape)
        rule = ["---" if k < self.labels else "---:" for k in range(len(head))]
        lines = (f"| {' | '.join(row)} |\n" for row in (head, rule, *body))
        return f"**{escape(self.title)}.** {escape(self.caption)}\n\n{''.join(lines)}"

    def latex(self) -> str:
        """A tabular for the booktabs package."""
        head, *body = (
            " & ".join(row) + r" \\"
            for row in self._rows(lambda x: x.translate(str.maketrans(_LATEX)))
        )
        columns = "l" * self.labels + "r" * (self.cells.shape[1] - self.labels)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", "\\end{tabular}\n"])


def number(value: float, digits: int = 3) -> str:
    """A number with so many significant digits, or "-" for none.

    >>> number(0.95), number(12345.6), number(3.2e-7), number(float("nan"))
    ('0.950', '12,346', '3.20e-07', '-')
    """
    if math.isnan(value):
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e9 or value == 0:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def count(value: float) -> str:
    """A count, or a median of counts."""
    return f"{value:,.1f}".removesuffix(".0")

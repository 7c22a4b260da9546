"""A table of the report, and its files in Markdown, LaTeX and CSV."""

import functools
import itertools
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neuroevo_experiments._files import csv_text

#: Text is broken into lines of about so many characters.
MAX_CELL_WIDTH = 26
# An article's text block, in characters and lines of \footnotesize.
_LINE, _LINES = 84, 38
# LaTeX holds back only so many floats.
_FLOATS = 10
_SIGNS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After a row's end, these would be read as options of the line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
    "±": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "∞": r"$\infty$",
    "…": r"\ldots{}",
}
# What pdfLaTeX can set without another package.
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")
_LETTERS = set("ßæÆøØłŁœŒ°\N{EN DASH}\N{EM DASH}")
_GREEK = re.compile(
    "GREEK (?:SMALL LETTER (?!OMICRON)|CAPITAL LETTER (?=GAM|DEL|THE|LAM|XI|PI|SIG|PHI|PSI|OME))"
    "([A-Z]+)"
)


@dataclass(frozen=True)
class Table:
    """A table of text, whose first `labels` columns are labels and the rest mostly numbers.

    Attributes:
        name: The stem of its files' names.
        marks: "best" or "tied", by the numbers of a row and a column.
        data: The unrounded numbers, for the CSV file. Without them, that file holds the cells.
    """

    name: str
    title: str
    caption: str
    cells: pd.DataFrame
    labels: int = 1
    marks: Mapping[tuple[int, int], str] = field(default_factory=dict)
    data: pd.DataFrame | None = None

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        """The content of the table's files, by their suffixes."""
        csv = csv_text(self.cells if self.data is None else self.data)
        texts = {"md": _markdown(self), "tex": _latex(self), "csv": csv}
        return {suffix: text.encode("utf-8", "replace") for suffix, text in texts.items()}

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


def _markdown(table: Table) -> str:
    """Return the table as Markdown, with its title and caption."""

    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)

    body = [list(map(escape, row)) for row in table.body]
    for (row, column), mark in table.marks.items():
        stars = "**" if mark == "best" else "*"
        body[row][column] = f"{stars}{body[row][column]}{stars}"
    rule = ["---" if k < table.labels else "---:" for k in range(len(table.head))]
    lines = (f"| {' | '.join(row)} |\n" for row in (map(escape, table.head), rule, *body))
    return f"**{escape(table.title)}.** {escape(table.caption)}\n\n{''.join(lines)}"


def escaped(text: str) -> str:
    r"""Escape text for LaTeX.

    >>> print(escaped("σ_0 < -2"))
    $\sigma$\_0 \textless{} $-$2
    """  # noqa: RUF002
    signs = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", signs))


def _character(sign: str) -> str:
    if sign in _SIGNS or sign in _LETTERS:
        return _SIGNS.get(sign, sign)
    if not sign.isprintable():
        return " "
    base, *accents = list(unicodedata.normalize("NFD", sign))
    if base.isascii() and len(accents) < 2 and set(accents) <= _ACCENTS and ord(sign) < 0x180:
        return sign
    if greek := _GREEK.fullmatch(unicodedata.name(sign, "")):
        name = greek[1].lower().replace("lamda", "lambda")
        return f"$\\{name.capitalize() if sign.isupper() else name}$"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it prints the number.
    return rf"{{\ifdefined\Umathcode {sign}\else [U+{ord(sign):04X}]\fi}}"


def _latex(table: Table) -> str:
    """Return the table as floats that each fit an article's page, and need only booktabs."""
    parts = list(itertools.product(table.column_groups(_LINE), _pages(table)))
    floats = []
    for k, (columns, rows) in enumerate(parts):
        part = f" ({k + 1} of {len(parts)})" if len(parts) > 1 else ""
        caption = escaped(f"{table.title}{part}. {'' if k else table.caption}".replace("?.", "?"))
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption.strip()}}}\label{{tab:{table.name}{f'-{k + 1}' if k else ''}}}",
            r"\smallskip",
            *_tabular(table, columns, rows),
            r"\end{table}",
        ]
        if k % _FLOATS == _FLOATS - 1:
            lines.append(r"\clearpage")
        floats.append("\n".join(lines) + "\n")
    return "\n".join(["% Needs \\usepackage{booktabs}.", *floats])


def _pages(table: Table) -> Iterator[list[int]]:
    """Yield the numbers of the rows that fit on each page."""
    page: list[int] = []
    lines = 0
    for row, cells in enumerate(table.body):
        height = max(len(textwrap.wrap(x, MAX_CELL_WIDTH)) for x in cells[table.labels - 1 :])
        if table.labels > 1 and (not row or cells[0] != table.body[row - 1][0]):
            height += len(textwrap.wrap(cells[0], _LINE // 2))
        if page and lines + height > _LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _tabular(table: Table, columns: list[int], rows: list[int]) -> Iterator[str]:
    head, body, widths = table.head, table.body, table.widths()
    sides = {k: "l" if k < table.labels else "r" for k in columns}

    def cell(text: str, column: int, mark: str = "", at: str = "t") -> str:
        style = {"best": r"\textbf{{\boldmath {}}}", "tied": r"\textit{{{}}}"}.get(mark, "{}")
        lines = [style.format(escaped(x)) for x in textwrap.wrap(text, widths[column])]
        if len(lines) < 2:
            return "".join(lines)
        stacked = r"\\".join(lines)
        return rf"\begin{{tabular}}[{at}]{{@{{}}{sides[column]}@{{}}}}{stacked}\end{{tabular}}"

    yield rf"\begin{{tabular}}{{{''.join(sides.values())}}}"
    yield r"\toprule"
    yield " & ".join(cell(head[k], k, at="b") for k in columns) + r" \\"
    yield r"\midrule"
    for row in rows:
        if table.labels > 1 and (row == rows[0] or body[row][0] != body[row - 1][0]):
            for line in textwrap.wrap(body[row][0], _LINE // 2):
                yield rf"\multicolumn{{{len(columns)}}}{{l}}{{\textsl{{{escaped(line)}}}}} \\"
        cells = (cell(body[row][k], k, table.marks.get((row, k), "")) for k in columns)
        yield " & ".join(cells) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"

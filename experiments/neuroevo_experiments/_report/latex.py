"""A table as LaTeX floats that fit an article's page. They need only the package booktabs."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Iterator

from neuroevo_experiments._report.exhibits import MAX_CELL_WIDTH, Table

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


def escaped(text: str) -> str:
    r"""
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


def latex(table: Table) -> str:
    """A table too wide or too long for a page becomes several."""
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

"""Telling numbers from text, cell by cell."""

import numpy as np
import pandas as pd

from neuroevo import Floats, InputError
from neuroevo.models import folded

# Among numbers these also mean "missing". Among text they may be categories.
_NO_NUMBER = ("none", "-", "--", "\u2013", "\u2014", ".")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def _pattern(decimal: str) -> str:
    groups = "[, ']" if decimal == "." else "[. ']"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)"
    return rf"[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}|(?i:inf|infinity))"


def _bare(cells: pd.Series) -> pd.Series:
    """Without currency signs and accountants' brackets, and with a plain minus."""
    signed = cells.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    return signed.str.replace(r"^([+-]?)[$€£¥] ?| ?[$€£¥]$", r"\1", regex=True)


def looks_numeric(cells: pd.Series) -> pd.Series:
    """Whether each cell is a number, with either decimal mark."""
    return _bare(cells).str.fullmatch(f"(?:{_pattern('.')}|{_pattern(',')}) ?%?").astype(bool)


def is_missing(cells: pd.Series) -> pd.Series:
    """Whether each cell of a column of numbers stands for no value."""
    return cells.isin([cell for cell in cells.unique() if folded(cell) in ("", *_NO_NUMBER)])


def decimal_mark(cells: pd.Series, continental: bool) -> str:
    """The mark that a table's numbers use, if they leave no doubt.

    `continental` files, with semicolons, may mean a thousand by "1.000".
    """
    # One plain number with a dot speaks for all of them, which saves time.
    dotted = cells.str.fullmatch(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))").astype(bool)
    cells = pd.concat([cells[dotted][:1], cells[~dotted]])
    marked = _bare(cells[cells.str.contains("[.,]")]).str.rstrip(" %")
    doubtful = marked[marked.str.fullmatch(_EITHER)]
    sure = marked.drop(doubtful.index)
    dots, commas = (sure[sure.str.fullmatch(_pattern(mark))] for mark in ".,")
    if bool(len(dots)) != bool(len(commas)):
        return "." if len(dots) else ","
    both = [*dots[:1], *commas[:1]] or doubtful[continental | doubtful.str.contains(",")][
        :1
    ].tolist()
    if not both:
        return "."
    raise InputError(
        f"With numbers like {' and '.join(map(repr, both))}, the decimal mark is unclear. "
        "Give --decimal . or --decimal ,"
    )


def parsed(cells: pd.Series, decimal: str) -> pd.Series:
    """Floats, with NaN for every cell that is no number. "12%" is 0.12."""
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=object)
    simple = texts.str.fullmatch(r"-?\d+(?:\.\d+)?" if decimal == "." else r"-?\d+").astype(bool)
    values = texts.where(simple, "nan").to_numpy(dtype=float)
    values[~simple] = _dressed(texts[~simple], decimal)
    return pd.Series(values[codes], cells.index)


def _dressed(texts: pd.Series, decimal: str) -> Floats:
    bare = _bare(texts)
    sound = bare.str.fullmatch(f"{_pattern(decimal)} ?%?").astype(bool)
    plain = bare.str.replace("[, '%]" if decimal == "." else "[. '%]", "", regex=True)
    numbers = plain.str.replace(",", ".").where(sound, "nan").to_numpy(dtype=float)
    return np.asarray(np.where(bare.str.endswith("%"), numbers / 100, numbers))

"""Telling numbers from text, cell by cell."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroevo import Floats, InputError, Mask
from neuroevo.models import Notation

_POINT, _COMMA = Notation("."), Notation(",")
_PLAIN = {".": re.compile(r"-?\d+(?:\.\d+)?"), ",": re.compile(r"-?\d+")}
_SURE_POINT = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))")
_MARK = re.compile("[.,\uff0e\uff0c]")
_NINES = re.compile(r"-99+(?:\.9*)?|999+(?:\.9*)?")


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    if _PLAIN["."].fullmatch(cell):
        return True
    readings = (notation.number(cell) for notation in (_POINT, _COMMA))
    return any(x is not None and not math.isnan(x) for x in readings)


def is_gap(cell: str) -> bool:
    """Whether a cell among numbers stands for no value."""
    return not cell[-1:].isdigit() and math.isnan(_POINT.number(cell) or 0.0)


def looks_numeric(cells: pd.Series) -> pd.Series:
    return pd.Series([is_number(cell) for cell in cells.tolist()], cells.index, dtype=bool)


def marks_of(cell: str) -> list[str]:
    """The decimal marks with which it is a number. Empty if it has neither a point nor a comma."""
    if _SURE_POINT.fullmatch(cell):
        return ["."]
    if not _MARK.search(cell):
        return []
    return [x.decimal for x in (_POINT, _COMMA) if x.number(cell) is not None]


def decimal_mark(cells: Iterable[str], continental: bool, usual: str = "") -> str:
    """The mark that a table's numbers use, or "" if they have none.

    `usual` settles any doubt. `continental` files, with semicolons, may mean a thousand by "1.000".
    """
    sure: dict[str, str] = {}
    doubtful = []
    for cell in cells:
        marks = marks_of(cell)
        if len(marks) == 1:
            sure.setdefault(marks[0], cell)
        elif marks and not is_gap(cell):
            doubtful.append(cell)
    if len(sure) == 1:
        return next(iter(sure))
    if not sure and (usual or not doubtful):
        return usual
    unclear = [sure[x] for x in ".," if sure] or [x for x in doubtful if continental or "," in x]
    if not unclear:
        return "."
    examples = " and ".join(map(repr, unclear[: max(1, len(sure))]))
    raise InputError(
        f"With numbers like {examples}, the decimal mark is unclear. "
        "Give --decimal . or --decimal ,"
    )


def parsed(cells: ArrayLike, notation: Notation) -> tuple[Floats, Mask]:
    """Floats, with NaN for each cell that is no number; and which of those are not missing."""
    codes, distinct = pd.factorize(np.asarray(cells))
    plain = _PLAIN[notation.decimal or "."].fullmatch
    numbers = [
        float(cell) if plain(cell) and not notation.dates else notation.number(cell)
        for cell in distinct
    ]
    values = np.array(numbers, dtype=float)
    values[np.isin(values, notation.missing_numbers)] = np.nan
    return values[codes], np.array([x is None for x in numbers], dtype=bool)[codes]


def likely_marker(values: Floats) -> float | None:
    """A value such as -9999 that lies further from the others than they do from each other."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 3:
        return None
    for end, rest in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        if _NINES.fullmatch(f"{end:.12g}") and np.abs(rest - end).min() > np.ptp(rest):
            return float(end)
    return None

"""Telling numbers from text, cell by cell. Dates and amounts with a unit are numbers too."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroevo import Floats, InputError, Mask
from neuroevo.models import Notation, folded

_POINT, _COMMA = Notation("."), Notation(",")
_PLAIN = {".": re.compile(r"-?\d+(?:\.\d+)?"), ",": re.compile(r"-?\d+")}
_SURE_POINT = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))")
_MARK = re.compile("[.,\uff0e\uff0c]")
_NINES = re.compile(r"(?:-9|99)9+\.(?:0|9+)")
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y"),
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DATE_LIKE = re.compile(r"\w+[-/. ]\w+[-/.,]? ?\d\d")
_AMOUNT = re.compile(r"(.*?\d) ?((?![eE][+-]?\d)(?:[^\W\d]|°)\S{0,11})")


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    if _PLAIN["."].fullmatch(cell):
        return True
    readings = (notation.number(cell) for notation in (_POINT, _COMMA))
    return any(x is not None and not math.isnan(x) for x in readings)


def is_gap(cell: str) -> bool:
    """Say whether a cell among numbers stands for no value."""
    return not cell[-1:].isdigit() and math.isnan(_POINT.number(cell) or 0.0)


def marks_of(cell: str) -> list[str]:
    """Return the decimal marks with which the cell reads as a number.

    The list is empty if the cell has neither a point nor a comma.
    """
    if _SURE_POINT.fullmatch(cell):
        return ["."]
    if not _MARK.search(cell):
        return []
    return [x.decimal for x in (_POINT, _COMMA) if x.number(cell) is not None]


def decimal_mark(cells: Iterable[str], continental: bool, usual: str = "") -> str:
    """Return the decimal mark that a table's numbers use, or "" if they have none.

    `usual` settles any doubt. A `continental` file, which has semicolons between its cells, may
    mean a thousand by "1.000".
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
    """Read cells as floats, with NaN for each that is no number.

    The second result marks the cells that are neither numbers nor missing.
    """
    codes, distinct = pd.factorize(np.asarray(cells))
    plain = _PLAIN[notation.decimal or "."].fullmatch
    numbers = [
        float(cell) if plain(cell) and not notation.dates else notation.number(cell)
        for cell in distinct
    ]
    values = np.array(numbers, dtype=float)
    values[np.isin(values, notation.missing_numbers)] = np.nan
    return values[codes], np.array([x is None for x in numbers], dtype=bool)[codes]


def markers_in(values: Floats) -> list[float]:
    """Find the markers: numbers such as -9999 that stand for a missing value.

    A marker lies far from the other values. It is also all nines, or negative and repeated.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return []
    low, high = float(distinct[0]), float(distinct[-1])
    # A true price of 999 lies nearer to the other values. A code that fills most of the rows
    # carries information, so it is no marker either.
    is_odd = high > max(0, 5 * distinct[-2]) and 2 * counts[-1] < counts.sum()
    if is_odd and _NINES.fullmatch(str(high)) and is_apart(high, values, by_sign=False):
        return [high, *markers_in(values[values < high])]
    nines = bool(_NINES.fullmatch(str(low)))
    # A small fraction is more likely a zero that was standardised, or its logarithm.
    if nines or (counts[0] > 1 and (low % 1 == 0 or low < -50)):
        for k in range(3 if nines else 1, 0, -1):  # -9999 may have relatives, such as -8888.
            if distinct[k - 1] < 0 and is_apart(distinct[k - 1], distinct[k:], by_sign=nines):
                return list(distinct[:k].tolist())
    return []


def is_apart(marker: float, values: Floats, by_sign: bool) -> bool:
    """Say whether a marker lies far from the other values.

    The gap must exceed both their span and ten times the largest step between them. With `by_sign`,
    it is enough that the marker is -99 or less and no other value is negative.
    """
    rest = np.unique(values[~np.isnan(values) & (values != marker)]) * -np.sign(marker)
    if len(rest) < 2:
        return False
    bulk = np.sort(rest)[: int(0.9 * len(rest)) + 1]  # A long tail must not hide a marker.
    is_far = bulk[0] + abs(marker) > max(np.ptp(bulk), 10 * np.diff(bulk).max(), 2)
    return bool(is_far or (by_sign and marker <= -99 and bulk[0] >= 0))


def date_formats(cells: Collection[str]) -> list[str]:
    """Return the formats that read most of these distinct cells as dates, each as other dates."""
    present = [cell for cell in cells if not is_gap(cell)]
    cells = [cell for cell in present if _DATE_LIKE.match(cell)]
    if 2 * len(cells) <= len(present):
        return []
    found: dict[tuple[float | None, ...], str] = {}
    for dates in ("iso", *(day + time for day in _DAYS for time in _TIMES)):
        read = Notation(dates=dates).number
        if all(read(cell) is not None for cell in cells):
            if dates == "iso":
                return [dates]
            found.setdefault(tuple(map(read, cells)), dates)
    return list(found.values())


def amount(cell: str) -> tuple[str, str] | None:
    """Return the number and the unit of a cell such as "39.1 mm", or None if it has no unit."""
    found = _AMOUNT.fullmatch(cell)
    return (found[1], found[2]) if found and is_number(found[1]) else None


def units_of(cells: Collection[str]) -> list[str]:
    """Return the units, commonest first, if most cells are amounts of three sizes or more."""
    amounts = [found for cell in cells if (found := amount(cell))]
    if len({number for number, _ in amounts}) < 3 or 2 * len(amounts) < len(cells):
        return []
    spellings = {folded(unit): unit for _, unit in reversed(amounts)}
    return [spellings[key] for key, _ in Counter(folded(x) for _, x in amounts).most_common()]

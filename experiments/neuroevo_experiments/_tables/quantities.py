"""Columns of text that are numbers after all: dates, and amounts with a unit."""

import re
from collections import Counter
from collections.abc import Collection

from neuroevo.models import Notation, folded
from neuroevo_experiments._tables.numbers import is_gap, is_number

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y"),
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DATE_LIKE = re.compile(r"\w+[-/. ]\w+[-/.,]? ?\d\d")
_AMOUNT = re.compile(r"(.*?\d) ?((?![eE][+-]?\d)(?:[^\W\d]|°)\S{0,11})")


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

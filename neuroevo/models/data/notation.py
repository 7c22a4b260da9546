"""How a table writes its values: spellings, numbers, units and dates."""

from __future__ import annotations

import functools
import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from neuroevo.checks import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?"})
# Among numbers these also mean "missing". Among text they may be categories.
_NO_NUMBER = frozenset({"", "none", "-", "--", "\u2013", "\u2014", "."})
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CURRENCY = re.compile(r"^([+-]?)[$€£¥] ?| ?[$€£¥]$")
_GROUPS = {".": "[, ']", ",": "[. ']"}
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?|inf|infinity) ?%?"
    )
    for mark, groups in _GROUPS.items()
}


def folded(value: object) -> str:
    """Return the spelling by which column names and categories are matched.

    The text is put in lower case, surplus spaces are removed, and full-width characters become
    plain ones. A missing value gives "", and a whole number loses its decimals.

    Args:
        value: A name or a cell, of any type.

    >>> folded("  New  YORK "), folded(None), folded("N/A"), folded(3.0)
    ('new york', '', '', '3')
    """
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    text = str(value) if str(value).isascii() else str(value).translate(_NARROW)
    text = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return "" if value is None or text in MISSING else text


@dataclass(frozen=True)
class Notation:
    """How one column of a table writes its numbers, its dates and its missing values.

    Attributes:
        decimal: The decimal mark, "." or ",". It is "" if the table showed none, and "." is then
            assumed.
        missing: The words or numbers, as text, that mean a missing value in this column. The usual
            words, such as "NA", need not be listed.
        unit: The unit that may follow a number, such as "mm".
        dates: A `strptime` format or "iso" for a column of dates, and otherwise "". A date becomes
            days since 1970-01-01, in UTC if it names a time zone. ISO dates are read with any
            format.

    >>> Notation(",", unit="mm").number("1.200,5 mm"), Notation(missing=("-99",)).number(-99.0)
    (1200.5, nan)
    >>> Notation(dates="%d/%m/%Y").number("02/01/1970")
    1.0
    """

    decimal: str = ""
    missing: tuple[str, ...] = ()
    unit: str = ""
    dates: str = ""

    def __post_init__(self) -> None:
        words = (None,) if isinstance(self.missing, str) else tuple(self.missing)
        object.__setattr__(self, "missing", words)
        is_text = all(isinstance(text, str) for text in (self.unit, self.dates, *words))
        if self.decimal not in ("", ".", ",") or not is_text:
            raise InputError(
                "A Notation takes '.' or ',' as decimal, a list of text as missing, and text as "
                "unit and dates."
            )

    @functools.cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The entries of `missing` that are numbers."""
        numbers = (_plain_number(folded(word), self.decimal) for word in self.missing)
        return tuple(x for x in numbers if x is not None and math.isfinite(x))

    def text(self, value: object) -> str:
        """Return a cell as `folded` spells it, or "" if the cell is one of the words of `missing`.

        Args:
            value: The cell, of any type.
        """
        text = folded(value)
        return "" if text in map(folded, self.missing) else text

    def number(self, value: object) -> float | None:
        """Read a cell as a number, such as 0.12 from "12%".

        Args:
            value: The cell, as text, a number or a date.

        Returns:
            The number, or NaN for a missing value, or None for text that is not a number.
        """
        text = self.text(value)
        if self.unit and text not in _NO_NUMBER:  # "kW" and "n/a kW" are missing too.
            text = self.text(text.removesuffix(folded(self.unit)))
        if text in _NO_NUMBER or text == "nat":
            return math.nan
        if self.dates and isinstance(value, str | date | np.datetime64):
            return _days(text, self.dates)
        if not isinstance(value, str):
            number = as_float(value)
        else:
            number = _plain_number(text, self.decimal)
        return math.nan if number in self.missing_numbers else number


def as_float(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _plain_number(text: str, decimal: str) -> float | None:
    """Read a number that may have thousands, a currency, brackets for minus or a percent sign."""
    text, decimal = text.replace("\u2212", "-"), decimal or "."
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):  # SAP writes the minus sign last.
        text = f"-{text[:-1]}"
    text = _CURRENCY.sub(r"\1", text)
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    number = float(re.sub(f"{_GROUPS[decimal]}|%", "", text).replace(",", "."))
    return number / 100 if text.endswith("%") else number


def _days(text: str, dates: str) -> float | None:
    try:
        if _ISO_DATE.match(text):
            moment = datetime.fromisoformat(text.upper())
        else:
            moment = datetime.strptime(text, dates)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400

"""Numbers and lists as they appear in sentences and tables."""

import math
from collections.abc import Callable, Iterable, Sequence


def number(value: float, digits: int = 3) -> str:
    """Format a number with so many significant digits, or give "-" for NaN.

    >>> number(0.95), number(12345.6), number(3.2e-7), number(float("nan"))
    ('0.950', '12,346', '3.20e-07', '-')
    """
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e9 or value == 0:
        return f"{value + 0.0:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def interval(low: float, high: float, digits: int = 3) -> str:
    """Format an interval as "low to high", or give "-" if there is none."""
    return "-" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def count(value: float) -> str:
    """Format a count, or a median of counts, which may end in .5."""
    return f"{value:,.1f}".removesuffix(".0") if math.isfinite(value) else number(value)


def several(amount: int, noun: str, verbs: str = "") -> str:
    """Put an amount before a noun and any verb. `verbs` holds the singular and the plural.

    >>> several(1, "run", "is are"), several(1200, "strategy")
    ('1 run is', '1,200 strategies')
    """
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    words = [f"{amount:,}", noun if amount == 1 else plural]
    if verbs:
        words.append(verbs.split()[0 if amount == 1 else 1])
    return " ".join(words)


def capitalized(text: str) -> str:
    """Raise the first letter and, unlike `str.capitalize`, leave the other letters alone.

    >>> capitalized("test R²")
    'Test R²'
    """
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join names for a sentence, and only count those beyond the first few.

    >>> listed("abc"), listed("abcdef", most=3)
    ('a, b and c', 'a, b and 4 others')
    """
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def grouped(names: Iterable[str], words: Callable[[str], str]) -> dict[str, list[str]]:
    """Gather the names that get the same words, so that a sentence says those words once.

    >>> grouped(["iris", "Iris", "wine"], str.lower)
    {'iris': ['iris', 'Iris'], 'wine': ['wine']}
    """
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(words(name), []).append(name)
    return groups

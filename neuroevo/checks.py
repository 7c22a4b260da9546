"""Checks of options, for the authors of strategies.

Each check returns the value that it accepts, or raises an `InputError` that names the option.
"""

import difflib
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import TypeVar

__all__ = [
    "InputError",
    "choice",
    "flag",
    "integer",
    "jobs",
    "names",
    "nested",
    "number",
    "share",
    "signature",
    "unknown",
]

_Value = TypeVar("_Value")

_MAX_DEPTH = 100
# The most genes that an optimizer may hold in all its candidates, which is 1 GB in float32.
MAX_POPULATION_VALUES = 250_000_000
_SYNONYMS = {"sigmoid": "logistic", "linear": "identity", "cross_entropy": "log_loss"}


class InputError(ValueError):
    """A mistake in the arguments or the data. The message names the value, and says what to do."""


def integer(name: str, value: object, *, at_least: int, at_most: float = math.inf) -> int:
    """Check that a value is a whole number within limits, and return it as an int.

    Args:
        name: The option's name, for the error message.
        value: The value to check. True and False are refused.
        at_least, at_most: The lowest and the highest value allowed.
    """
    if isinstance(value, Integral) and not isinstance(value, bool):
        whole = int(value)
        if at_least <= whole <= at_most:
            return whole
    limits = f"at least {at_least}" + (f" and at most {at_most:,}" if at_most < math.inf else "")
    raise InputError(f"{name} must be a whole number of {limits}, not {value!r}.")


def jobs(name: str, value: object) -> int:
    """Check a number of workers, and return that number.

    Args:
        name: The option's name, for the error message.
        value: A whole number from 1 to 1,024, or -1 for the number of cores.
    """
    if value == -1:
        from joblib import cpu_count

        return int(cpu_count())
    return integer(f"{name}, unless it is -1,", value, at_least=1, at_most=1024)


def number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
) -> float:
    """Check that a value is a finite number within limits, and return it as a float.

    Args:
        name: The option's name, for the error message.
        value: The value to check. True and False are refused.
        above: A lower limit that is itself not allowed.
        at_least, at_most: The lowest and the highest value allowed.
    """
    if isinstance(value, Real) and not isinstance(value, bool):
        real = float(value)
        if math.isfinite(real) and real > above and at_least <= real <= at_most:
            return real
    limits = {"above": above, "of at least": at_least, "at most": at_most}
    wanted = " and".join(f" {words} {x:g}" for words, x in limits.items() if math.isfinite(x))
    raise InputError(f"{name} must be a finite number{wanted}, not {value!r}.")


def share(name: str, value: object) -> float:
    """Check that a value is a probability or a fraction, and return it as a float.

    Args:
        name: The option's name, for the error message.
        value: The value to check, which must lie from 0 to 1.
    """
    return number(name, value, at_least=0, at_most=1)


def flag(name: str, value: object) -> bool:
    """Check that a value is True or False, and return it as a bool.

    Args:
        name: The option's name, for the error message.
        value: The value to check. Being truthy is not enough, since the text "false" is truthy.
    """
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def choice(name: str, value: object, known: Iterable[str]) -> str:
    """Check that a value is one of some known names, and return it.

    Args:
        name: The option's name, for the error message.
        value: The value to check.
        known: The names that are allowed. The error suggests the nearest one.
    """
    listed = list(known)
    if not isinstance(value, str) or value not in listed:
        raise InputError(unknown(name, value, listed))
    return value


def names(name: str, value: object, *, at_least: int) -> tuple[str, ...]:
    """Check that a value lists the names of different measures, and return them as a tuple.

    Args:
        name: The option's name, for the error message.
        value: The value to check, which must be a list or a tuple of strings.
        at_least: The fewest names allowed.
    """
    listed = tuple(value) if isinstance(value, list | tuple) else ()
    if not all(isinstance(x, str) for x in listed) or not at_least <= len({*listed}) == len(listed):
        raise InputError(
            f"{name} must list the names of {at_least} or more different measures, as in "
            f'["x", "y"], not {value!r}.'
        )
    return listed


def nested(name: str, value: _Value) -> _Value:
    """Check that dicts, lists and tuples are nested at most 100 deep, and return the value.

    Args:
        name: The option's name, for the error message.
        value: The value to check, such as the options read from a file.
    """
    level: list[object] = [value]
    for _ in range(_MAX_DEPTH + 1):
        holders = {id(x): x for x in level if isinstance(x, Mapping | list | tuple)}.values()
        if not holders:
            return value
        level = [part for x in holders for part in (x.values() if isinstance(x, Mapping) else x)]
    raise InputError(f"{name} nests tables or lists more than {_MAX_DEPTH} deep. Flatten it.")


def unknown(name: str, value: object, known: Iterable[str]) -> str:
    """Return the error message for an unknown name, which suggests the nearest known one.

    Args:
        name: The kind of thing that was named, such as "activation".
        value: The unknown name.
        known: The names that are allowed.

    >>> unknown("activation", "Tahn", ["relu", "tanh"])
    "Unknown activation 'Tahn'. Did you mean 'tanh'? Choose from: relu, tanh."
    """
    listed = sorted(known)
    folded = {name.casefold(): name for name in listed}
    word = str(value).casefold()
    nearest = difflib.get_close_matches(_SYNONYMS.get(word, word), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return f"Unknown {name} {value!r}.{hint} Choose from: {', '.join(listed) or '(none)'}."


def signature(function: Callable[..., object]) -> inspect.Signature:
    """Return a function's `inspect.Signature`, without evaluating its annotations.

    From Python 3.14 on, `inspect.signature` evaluates annotations, and fails if one names a class
    that is not imported.

    Args:
        function: Any callable, such as an operator that a user gave.
    """
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)

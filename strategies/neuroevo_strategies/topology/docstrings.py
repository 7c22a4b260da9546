"""Lets a strategy's docstring show the options and slots that its base classes describe."""

import inspect
import re
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def with_inherited_entries(kind: _Class) -> _Class:
    """Add the bases' entries of `Args:` and `Slots:` to a class's docstring.

    An entry is left out if the class, or a nearer base, describes one of its names itself. The
    options come in the order of the signature, so apply this after `dataclass`.
    """
    if kind.__doc__ is None:  # Python runs with -OO.
        return kind
    text = inspect.cleandoc(kind.__doc__) + "\n"
    options = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
    places = {name: k for k, name in enumerate(options)}
    for heading in ("Args", "Slots"):
        entries: list[str] = []
        for owner in kind.__mro__:
            known = {name for entry in entries for name in _names(entry)}
            entries += [x for x in _entries(owner, heading) if known.isdisjoint(_names(x))]
        if entries:
            entries.sort(key=lambda entry: places.get(_names(entry)[0], 0))
            section = f"{heading}:\n{''.join(entries)}"
            own = _section(text, heading)
            text = text.replace(own, section) if own else f"{text}\n{section}"
    kind.__doc__ = text
    return kind


def _section(text: str, heading: str) -> str:
    found = re.search(rf"^{heading}:\n(?: {{4}}.*\n)+", text, re.MULTILINE)
    return found[0] if found else ""


def _entries(kind: type, heading: str) -> list[str]:
    """Return each entry of a section in the class's own docstring, with all its lines."""
    section = _section(inspect.cleandoc(kind.__doc__ or "") + "\n", heading)
    return re.findall(r"^ {4}\S.*\n(?: {5}.*\n)*", section, re.MULTILINE)


def _names(entry: str) -> list[str]:
    return re.findall(r"\w+", re.split(r"[:(]", entry)[0])

"""A class's options: the parameters of its constructor, kept as attributes of the same names.

The check of keywords, the repr, changed copies, digests and stored files all rely on that rule.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self

from neuroevo import checks
from neuroevo.checks import InputError, unknown


class OptionError(InputError, TypeError):
    """The error for an unknown keyword. It is also the TypeError that Python would raise."""


@functools.cache
def _parameters(factory: Callable[..., object]) -> tuple[inspect.Parameter, ...]:
    if not isinstance(factory, type):
        return tuple(checks.signature(factory).parameters.values())
    # A class with **options is taken to pass them on to the next base class that has any.
    found: dict[str, inspect.Parameter] = {}
    for own in (
        vars(base)["__init__"] for base in factory.__mro__[:-1] if "__init__" in vars(base)
    ):
        if parameters := _parameters(own)[1:]:
            found = {name: p for name, p in found.items() if p.kind is not p.VAR_KEYWORD}
            found.update({p.name: p for p in parameters if p.name not in found})
        if not any(p.kind is p.VAR_KEYWORD for p in found.values()):
            break
    return tuple(found.values())


def option_names(factory: Callable[..., object]) -> list[str]:
    """List the parameters of a function or constructor, and those that it passes to a base."""
    return [p.name for p in _parameters(factory) if p.kind is not p.VAR_POSITIONAL]


def option_defaults(factory: Callable[..., object]) -> dict[str, Any]:
    """Return the default of each option that has one."""
    return {p.name: p.default for p in _parameters(factory) if p.default is not p.empty}


def options_of(built: object) -> dict[str, Any]:
    """Return the options that an object keeps, with their values."""
    return {name: vars(built)[name] for name in option_names(type(built)) if name in vars(built)}


def _check_names(factory: Callable[..., object], names: Iterable[str]) -> None:
    parameters = _parameters(factory)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    known = option_names(factory)
    for name in names:
        if name not in known:
            raise OptionError(unknown(f"{factory.__name__} option", name, known))


def check_options(factory: Callable[..., object], names: Collection[str]) -> None:
    """Refuse options that the class or function does not take, and the lack of one it needs."""
    _check_names(factory, names)
    for p in _parameters(factory):
        variadic = p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        if p.default is p.empty and not variadic and p.name not in names:
            raise OptionError(f"{factory.__name__} needs the option {p.name!r}.")


def imported(what: str, name: str) -> Callable[..., object]:
    """Import the class or function that "my_module:Name" names."""
    try:
        found: object = pkgutil.resolve_name(name)
    except (ImportError, SyntaxError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load the {what} {name!r}: {error}.") from error
    if not callable(found):
        raise InputError(f"{name!r} must name a class or a function.")
    return found


class Configurable:
    """A base class that suggests the nearest option for a mistyped one, and shows its options."""

    def __new__(cls, *args: Any, **options: Any) -> Self:
        if options:  # Copying passes no options, so it skips the check.
            _check_names(cls, options)
        return super().__new__(cls)

    def __repr__(self) -> str:
        defaults = {name: repr(x) for name, x in option_defaults(type(self)).items()}
        shown = []
        for name, value in options_of(self).items():
            if (text := repr(value)) != defaults.get(name):
                shown.append(f"{name}={value.__name__ if inspect.isfunction(value) else text}")
        return f"{type(self).__name__}({', '.join(shown)})"


class Recorded(Configurable):
    """A base class that keeps its constructor's arguments, from which a changed copy is made."""

    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **options: Any) -> Self:
        self = super().__new__(cls, *args, **options)
        self._given = args, options
        return self

    def given_options(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the arguments given to the constructor: any positional ones, then the named."""
        arguments, options = self._given
        factory: Callable[..., object] = type(self)
        named = [p.name for p in _parameters(factory) if p.kind is p.POSITIONAL_OR_KEYWORD]
        if len(arguments) > len(named):
            return arguments, dict(options)
        return (), {**dict(zip(named, arguments, strict=False)), **options}

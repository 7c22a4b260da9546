"""What optimizers and strategies share: checked option names and a readable repr."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self

from neuroevo.checks import InputError, unknown


class OptionError(InputError, TypeError):
    """An unknown keyword. It is also the TypeError that Python itself would raise."""


@functools.cache
def _parameters(factory: Callable[..., object]) -> tuple[inspect.Parameter, ...]:
    if not isinstance(factory, type):
        return tuple(inspect.signature(factory).parameters.values())
    initializer = inspect.getattr_static(factory, "__init__")
    return () if initializer is object.__init__ else _parameters(initializer)[1:]


def _check_names(factory: Callable[..., object], names: Iterable[str]) -> None:
    parameters = _parameters(factory)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    known = [p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]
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


class Configurable:
    """Suggests the nearest option for a mistyped one, in subclasses too."""

    def __new__(cls, *args: Any, **options: Any) -> Self:
        _check_names(cls, options)
        return super().__new__(cls)

    def __repr__(self) -> str:
        changed = []
        factory: Callable[..., object] = type(self)
        for parameter in _parameters(factory):
            value = getattr(self, parameter.name, parameter.default)
            if repr(value) != repr(parameter.default):
                shown = value.__name__ if inspect.isfunction(value) else repr(value)
                changed.append(f"{parameter.name}={shown}")
        return f"{type(self).__name__}({', '.join(changed)})"

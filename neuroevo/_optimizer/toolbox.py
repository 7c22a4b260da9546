"""DEAP's toolbox, made to refuse changes that would silently do nothing."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

from deap import base

from neuroevo._optimizer import stock
from neuroevo._optimizer.stock import Operator
from neuroevo._options import Recorded, options_of
from neuroevo.checks import InputError

_MEANT = {"selection": "select", "crossover": "mate", "cx": "mate", "mutation": "mutate"}


class Toolbox(Recorded, base.Toolbox):  # type: ignore[misc]
    """A `deap.base.Toolbox` whose slots are an algorithm's steps."""

    _registered_with: dict[str, Any] | None = None

    def __new__(cls, *args: Any, **options: Any) -> Self:
        # Here and not in __init__, so that a subclass need not call super().__init__().
        self = super().__new__(cls, *args, **options)
        self.__dict__ = {**vars(base.Toolbox()), **vars(self)}
        return self

    def __init__(self) -> None:
        pass

    def register(self, alias: str, function: Operator, *args: Any, **kwargs: Any) -> None:
        """Put an operator in a slot, as in DEAP. One that cannot work on weights is refused."""
        if not callable(getattr(self, alias, function)):
            raise InputError(f"{alias!r} is an option of {type(self).__name__}, not a slot.")
        if not hasattr(self, alias) and hasattr(self, _MEANT.get(alias, "")):
            raise InputError(f"Nothing would call {alias!r}. The slot is {_MEANT[alias]!r}.")
        stock.check(alias, functools.partial(function, *args, **kwargs))
        super().register(alias, function, *args, **kwargs)
        if self._registered_with is None:
            self._registered_with = self._numbers()

    def decorate(self, alias: str, *decorators: Callable[[Operator], Operator]) -> None:
        """As in DEAP. The operator keeps its signature, so a batched one stays batched."""
        signature = inspect.signature(getattr(self, alias).func)
        super().decorate(alias, *decorators)
        getattr(self, alias).func.__signature__ = signature

    def check_unchanged(self) -> None:
        """Refuse to start if an option was assigned after the operators were given its value."""
        for name, value in (self._registered_with or {}).items():
            if getattr(self, name) != value:
                kind = type(self).__name__
                raise InputError(
                    f"{name} was changed after this {kind} was built, which its operators would "
                    f"not notice. Build another: {kind}({name}={getattr(self, name)!r})."
                )

    def _numbers(self) -> dict[str, Any]:
        return {name: x for name, x in options_of(self).items() if isinstance(x, int | float)}

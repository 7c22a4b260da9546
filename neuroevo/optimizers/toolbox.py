"""DEAP's toolbox, made to refuse changes that would silently do nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any, Self

from deap import base

from neuroevo import checks
from neuroevo.base.options import Recorded, options_of
from neuroevo.checks import InputError
from neuroevo.optimizers import deap_operators
from neuroevo.optimizers.deap_operators import Operator

_MEANT = {
    "selection": "select",
    "crossover": "mate",
    "cx": "mate",
    "mutation": "mutate",
    "speciation": "speciate",
    "compatibility": "distance",
}
# The names of known slots. Any other name may be a helper that the user's own operators call.
_SLOTS = (
    *("populate", "select", "mate", "mutate", "evaluate", "map"),
    *("velocity", "donors", "sample", "shape", "direction", "train", "survive", "ranking"),
)
_INSTEAD = {
    "evaluate": "The problem scores the candidates: give your function to Fitness.",
    "map": "To score in parallel, give the problem n_jobs.",
}


class Toolbox(Recorded, base.Toolbox):  # type: ignore[misc]
    """A `deap.base.Toolbox` whose slots are an algorithm's steps.

    A slot is a name under which a function, its operator, is registered. Registering another
    operator there changes that step of the algorithm.
    """

    #: The slots that the class calls. If a class sets this itself, a run refuses an operator in any
    #: other of the usual slots. That includes "evaluate" and "map", since the problem scores.
    slot_names: tuple[str, ...] = ()
    _registered_with: dict[str, Any] | None = None

    def __new__(cls, *args: Any, **options: Any) -> Self:
        # This is not in __init__, so that a subclass need not call super().__init__().
        self = super().__new__(cls, *args, **options)
        self.__dict__ = {**vars(base.Toolbox()), **vars(self)}
        return self

    def __init__(self) -> None:
        pass

    def register(self, alias: str, function: Operator, *args: Any, **kwargs: Any) -> None:
        """Put an operator in a slot, as in DEAP.

        Args:
            alias: The slot's name, such as "mutate".
            function: The operator. One of DEAP's that cannot work on weights is refused.
                `selRoulette`, for example, favours the worse individual when minimising.
            args, kwargs: Arguments to pass to the operator in every call. Give DEAP's operators
                theirs by name. In a list for DEAP's `low`, `up`, `mu` or `sigma`, give a value for
                each of the network's genes or for each live one. Every block then gets its part of
                the list.
        """
        if not callable(getattr(self, alias, function)):
            raise InputError(f"{alias!r} is an option of {type(self).__name__}, not a slot.")
        if not hasattr(self, alias) and hasattr(self, _MEANT.get(alias, "")):
            raise InputError(f"Nothing would call {alias!r}. The slot is {_MEANT[alias]!r}.")
        deap_operators.check(alias, functools.partial(function, *args, **kwargs))
        super().register(alias, function, *args, **kwargs)
        if self._registered_with is None:
            self._registered_with = self._numbers()

    def decorate(self, alias: str, *decorators: Callable[[Operator], Operator]) -> None:
        """Wrap a slot's operator, as in DEAP. A batched operator stays batched.

        Args:
            alias: The slot's name.
            *decorators: Functions that each take an operator and return another, applied in order.
        """
        plain = getattr(self, alias)
        if not hasattr(plain, "func"):
            raise InputError(f"{alias!r} was not registered, so it cannot be decorated.")
        function = plain.func
        for decorator in decorators:
            function = decorator(function)
        if function is not plain.func:
            function.__signature__ = checks.signature(plain.func)
            function.deap_name = deap_operators.deap_name(plain.func)
        self.register(alias, function, *plain.args, **plain.keywords)

    def check_slots(self, also: Collection[str] = ()) -> None:
        """Refuse an operator in a slot that is neither in `slot_names` nor in `also`.

        :meta private:
        """
        if "slot_names" not in vars(type(self)):
            return
        for slot in _SLOTS:
            operator = vars(self).get(slot)
            is_given = callable(operator) and getattr(operator, "func", operator) is not map
            if is_given and slot not in (*self.slot_names, *also):
                advice = _INSTEAD.get(slot, f"Its slots are: {', '.join(self.slot_names)}.")
                raise InputError(f"{type(self).__name__} would never call {slot!r}. {advice}")

    def check_unchanged(self) -> None:
        """Refuse to start if an option was assigned after the operators were given its value.

        :meta private:
        """
        for name, value in (self._registered_with or {}).items():
            if getattr(self, name) != value:
                kind = type(self).__name__
                raise InputError(
                    f"{name} was changed after this {kind} was built, which its operators would "
                    f"not notice. Build another: {kind}({name}={getattr(self, name)!r})."
                )

    def forget_options(self) -> None:
        """Drop the record of the constructor's arguments, so that a running copy may adapt them.

        :meta private:
        """
        self._given, self._registered_with = ((), {}), {}

    def _numbers(self) -> dict[str, Any]:
        return {name: x for name, x in options_of(self).items() if isinstance(x, int | float)}

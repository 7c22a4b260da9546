"""A copy of a built strategy with other options."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from neuroevo.base.options import check_options, given_options
from neuroevo.checks import InputError
from neuroevo.run.whole import WholeGenome
from neuroevo.storage.fingerprint import fingerprint


def rebuilt(original: Any, changes: Mapping[str, Any], make: Callable[..., Any]) -> Any:
    """Call the constructor again with changed options, and keep the operators registered since.

    "optimizer__population" changes an option of the option "optimizer", through `make`.
    """
    rest, given = given_options(original)
    options = {**given, **{name: x for name, x in changes.items() if "__" not in name}}
    nested: dict[str, dict[str, Any]] = {}
    for name, value in changes.items():
        outer, _, inner = name.partition("__")
        if inner:
            nested.setdefault(outer, {})[inner] = value
    check_options(type(original), {*options, *nested})
    for outer, inner_changes in nested.items():
        part = options.get(outer) or getattr(original, outer, None)
        if part is None:
            raise InputError(f"{outer!r} of {original!r} has no options of its own.")
        options[outer] = make(
            part.optimizer if isinstance(part, WholeGenome) else part, **inner_changes
        )
    copy, plain = type(original)(*rest, **options), type(original)(*rest, **given)
    for slot, operator in vars(original).items():
        if isinstance(operator, partial) and slot not in options:
            own = getattr(operator.func, "__self__", None) is original
            if not own and fingerprint(operator) != fingerprint(getattr(plain, slot, None)):
                setattr(copy, slot, operator)
    return copy

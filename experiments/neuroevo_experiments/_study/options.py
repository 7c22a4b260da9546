"""A strategy with every option, its defaults too, as the report lists it."""

import inspect
from functools import partial

from neuroevo import Optimizer, Strategy, checks
from neuroevo_experiments._tasks.grid import name_of, shown


def described(value: object) -> str:
    """Describe a value as text. A strategy shows all its options, even those at their defaults.

    >>> from neuroevo_strategies import Rprop
    >>> "decay=" in described(Rprop()), "decay=" in repr(Rprop())
    (True, False)
    """
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(described, value))}]"
    if not isinstance(value, Strategy | Optimizer):
        return repr(value) if isinstance(value, str) else str(shown(value))
    if type(value).__name__ == "WholeGenome":
        return described(vars(value)["optimizer"])
    names = [x for kind in type(value).__mro__ for x in _parameters(kind) if x in vars(value)]
    parts: dict[str, str] = {}
    for name in names:
        # A base class may hold the same list under another name, as Islands does for a Race.
        option = vars(value)[name]
        is_nested = isinstance(option, tuple) and any(isinstance(x, Strategy) for x in option)
        if not (is_nested and any(option is vars(value)[x] for x in parts)):
            parts[name] = described(option)
    for slot, operator in vars(value).items():
        if isinstance(operator, partial) and slot not in ("clone", "map"):
            parts[slot] = _operator(operator, parts)
    return f"{type(value).__name__}({', '.join(f'{k}={x}' for k, x in parts.items())})"


def _parameters(kind: type) -> list[str]:
    constructor = vars(kind).get("__init__")
    return list(checks.signature(constructor).parameters) if inspect.isfunction(constructor) else []


def _operator(operator: partial[object], options: dict[str, str]) -> str:
    """Name an operator, with those of its arguments that no option shows already."""
    arguments = {name: described(x) for name, x in operator.keywords.items()}
    own = ", ".join(f"{name}={x}" for name, x in arguments.items() if x != options.get(name))
    return f"{name_of(operator)}({own})" if own else name_of(operator)

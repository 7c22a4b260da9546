"""Building a strategy from its name and options. Any package can add names as entry points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeAlias

from neuroevo.base.options import check_options, imported
from neuroevo.checks import InputError, choice, nested
from neuroevo.optimizers.base import Optimizer
from neuroevo.run.strategy import Strategy
from neuroevo.run.whole import WholeGenome
from neuroevo.storage.digests import fingerprint

#: A strategy, an optimizer, a name, or a dict of options with a "kind". See `make_strategy`.
StrategyLike: TypeAlias = Strategy[Any] | Optimizer | str | Mapping[str, Any]


@functools.cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="neuroevo.strategies")}


def strategy_names() -> list[str]:
    """Return the names of all registered strategies, such as "pso", in sorted order."""
    return sorted(_entry_points())


def strategy_factory(kind: str) -> Callable[..., object]:
    """Return the class or function that builds the strategy of this name.

    Args:
        kind: A registered name such as "pso", or an import path such as "my_module:MyStrategy".
    """
    if isinstance(kind, str) and ":" in kind:
        return imported("strategy", kind)
    point = _entry_points()[choice("strategy", kind, _entry_points())]
    factory: Callable[..., object] = point.load()
    return factory


def make_strategy(spec: StrategyLike, /, **options: Any) -> Strategy[Any] | Optimizer:
    """Build a strategy or an optimizer from its name, or make a changed copy of one.

    Args:
        spec: A name, a strategy or optimizer that is already built, or a dict of options with the
            key "kind". The kind may be a name, a class, or a built strategy or optimizer.
        **options: Options for the constructor. A double underscore reaches a nested option:
            `optimizer__population` sets the `population` of the strategy's `optimizer`.

    Returns:
        The strategy or optimizer. One that was already built comes back as it is. With options, it
        comes back as a changed copy that keeps the operators you registered.

    >>> make_strategy("pso", population=30)
    PSO(population=30)
    >>> make_strategy({"kind": "layered", "optimizer": {"kind": "ga", "population": 40}})
    Layered(optimizer=GA(population=40))
    """
    built: object = spec
    factory: Callable[..., object] | None = None
    nested("The strategy", [spec, options])
    if isinstance(spec, Mapping):
        if "kind" not in spec:
            raise InputError(f'The strategy {dict(spec)} needs a kind, such as kind = "pso".')
        options = {**spec, **options}
        kind = options.pop("kind")
        built = spec = kind if isinstance(kind, Strategy | Optimizer) else str(kind)
        factory = kind if callable(kind) else None
    if isinstance(spec, str):
        factory = factory or strategy_factory(spec)
        direct = {name: options.pop(name) for name in list(options) if "__" not in name}
        check_options(factory, direct)
        built = factory(**direct)
    if not isinstance(built, Strategy | Optimizer):
        hint = f" Write {built.__name__}(), with brackets." if isinstance(built, type) else ""
        raise InputError(f"{built!r} is not a strategy, an optimizer or the name of one.{hint}")
    return _rebuilt(built, options) if options else built


def as_strategy(spec: StrategyLike) -> Strategy[Any]:
    """Return a `Strategy` for anything that `evolve` accepts as one.

    Args:
        spec: Anything that `make_strategy` takes. An optimizer becomes a strategy that searches the
            whole genome with that optimizer.
    """
    built = make_strategy(spec)
    return WholeGenome(built) if isinstance(built, Optimizer) else built


def _rebuilt(original: Any, changes: Mapping[str, Any]) -> Any:
    """Call the constructor again with changed options, and keep the operators registered since.

    "optimizer__population" changes an option of the option "optimizer".
    """
    rest, given = original.given_options()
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
        options[outer] = make_strategy(
            part.optimizer if isinstance(part, WholeGenome) else part, **inner_changes
        )
    copy, plain = type(original)(*rest, **options), type(original)(*rest, **given)
    for slot, operator in vars(original).items():
        if isinstance(operator, functools.partial) and slot not in options:
            own = getattr(operator.func, "__self__", None) is original
            if not own and fingerprint(operator) != fingerprint(getattr(plain, slot, None)):
                setattr(copy, slot, operator)
    return copy

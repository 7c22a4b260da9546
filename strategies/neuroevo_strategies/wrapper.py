"""The bases of the strategies that run other strategies: one of them, or a list."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from numpy.random import Generator

from neuroevo import Evolvable, InputError, Run, State, Strategy, StrategyLike, as_strategy

_FORWARDED = (
    *("default_budget", "changes_topology", "returns_graph", "grows_units"),
    *("network_types", "seeks_finite_start"),
)


@dataclass(kw_only=True)
class Around(State[Evolvable]):
    """A state that holds the state of the strategy within."""

    inner: State[Any]


A = TypeVar("A", bound=Around)
S = TypeVar("S", bound=State[Any])


class Wrapper(Strategy[A]):
    """The base of a strategy that runs another, and takes over that one's traits and bounds."""

    def __init__(self, strategy: Strategy[Any]) -> None:
        self._inner = strategy
        for name in _FORWARDED:
            setattr(self, name, getattr(strategy, name))

    def initial_network(self, network: Evolvable, rng: Generator) -> Evolvable:
        return self._inner.initial_network(network, rng)

    def within_bounds(self, network: Evolvable) -> Any:
        return self._inner.within_bounds(network)

    def adopt(self, state: A, networks: Sequence[Evolvable], run: Run) -> None:
        self._inner.adopt(state.inner, networks, run)


class Listing(Strategy[S]):
    """The base of a strategy that takes others one by one, or as the list in one keyword."""

    #: The name of that keyword, such as "stages".
    _keyword: ClassVar[str]

    def _listed(
        self,
        positional: Sequence[StrategyLike],
        by_keyword: Sequence[StrategyLike],
        default: Sequence[StrategyLike] = (),
    ) -> tuple[Strategy[Any], ...]:
        """Build the strategies that the constructor was given, in either of the two ways."""
        is_misplaced = any(isinstance(x, list | tuple) for x in positional)
        is_list = isinstance(by_keyword, list | tuple)
        given = is_list and (positional or by_keyword or default)
        if is_misplaced or not given or (positional and by_keyword):
            name, keyword = type(self).__name__, self._keyword
            raise InputError(
                f'Give the {keyword} as {name}("de", "pso"), or as a list, `{keyword}`.'
            )
        return tuple(map(as_strategy, given))

    def given_options(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # A changed copy can replace the strategies only if they have a name.
        strategies, options = super().given_options()
        return (), options | ({self._keyword: strategies} if strategies else {})


def layers_of(strategy: Strategy[Any]) -> list[Strategy[Any]]:
    """List a strategy, the one that it wraps, and so on inwards."""
    inner = strategy._inner if isinstance(strategy, Wrapper) else None  # noqa: SLF001
    return [strategy, *(layers_of(inner) if inner else ())]


def progress_of(run: Run) -> float:
    """Return the share of the run that is over.

    That is its `spent_share`. A run with no budget and no `total_steps` goes by `max_seconds`, or
    else counts as one of 10,000 evaluations.
    """
    if run.budget or run.total_steps:
        return run.spent_share
    return run.seconds / run.max_seconds if run.max_seconds else run.evaluations / 10_000


def step_within(state: Around, strategy: Strategy[Any], run: Run) -> Mapping[str, float]:
    """Step the inner state, and copy its outcome outwards, even if the budget ends in mid-step."""
    inner = state.inner
    inner.ranking_memory = state.ranking_memory
    try:
        return strategy.step(inner, run) or {}
    finally:
        state.show(inner)
        state.finished = inner.finished

"""`State`: what a running strategy remembers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from typing_extensions import TypeVar

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.members.members import Members
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network

N = TypeVar("N", bound=Evolvable, default=Network)


@stored("Rung")
class Rung(NamedTuple):
    """One size on the curve of a "shrink" run: a network, its loss and its held-out score.

    Attributes:
        network: The network of this size.
        loss: That network's loss on the problem.
        score: The accuracy or R² of this size on held-out rows, or NaN if none were held out.
    """

    network: Network
    loss: float
    score: float


class _Extra:
    """A field of `State` that stands for the entry of its name in `extras`, or for `empty`."""

    def __init__(self, empty: object) -> None:
        self._empty = empty

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, state: object, kind: type | None = None) -> Any:
        return getattr(state, "extras", {}).get(self._name, self._empty)

    def __set__(self, state: Any, value: object) -> None:
        extras = state.extras = getattr(state, "extras", {})  # An old file's state has none yet.
        extras[self._name] = value
        if value is self._empty:
            del extras[self._name]


@stored("State")
@dataclass(kw_only=True)
class State(Generic[N]):
    """All that a running strategy remembers.

    To add fields, write a subclass with `@dataclass(kw_only=True)`. A checkpoint saves fields that
    are arrays, networks, plain values, generators, started optimizers, dataclasses or containers of
    those.

    Attributes:
        network: The best network so far, in the strategy's own sense of best.
        loss: That network's true loss, unless `estimated` is set.
        estimated: Whether `loss` comes from a sample. The run then measures the loss properly at
            its end.
        fresh_loss: On a noisy problem, set this to `loss` if the loss was measured on a sample that
            played no part in choosing the network. Otherwise `evolve` pays to score the network
            again for the history, since the lowest of several noisy losses is too low.
        finished: Set this to True to end the run.
        message: Anything that the user should know about the outcome. It becomes `result.message`.
        missed_bound: Set this to True while `network` misses the strategy's error bound or size
            limit. A study ranks such a run last.
        population, losses: The last generation's networks, and the loss of each.
        stopped_early: Whether an infinite value in `losses` may only mean that scoring stopped once
            the candidate had lost. `Result.losses` then scores those candidates in full.
        extras: The strategy's own results by name, such as {"archive": ...}. Each becomes an
            attribute of the `Result`. Replace a value in each step, and do not change it in place.
            The history follows the values that are `Members`, and on a noisy problem the run ends
            by measuring them afresh. If a value has a method `extras_for(network)`, the run calls
            it with the network that it returns, which may not be the state's last. The method
            returns a dict of extras to replace.
        best_of: The key in `extras` of a front or an archive whose best member is `network`, or "".
            Once the members are measured afresh, the network is chosen among them again.
        front, curve, census: Short forms for the `extras` of these names, which `Result` describes.
        ranking_memory: The dict that a ranking gets as its `memory`. See `ranked`.
        cache: A dict for anything that can be made again, such as a scorer. A checkpoint leaves it
            out.
    """

    network: N
    loss: float = math.inf
    estimated: bool = False
    fresh_loss: float = math.nan
    finished: bool = False
    message: str = ""
    missed_bound: bool = False
    population: Sequence[N] = ()
    losses: Floats | Sequence[float] = field(default=(), repr=False, compare=False)
    stopped_early: bool = False
    extras: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    best_of: str = ""
    front: _Extra = _Extra(())
    curve: _Extra = _Extra(())
    census: _Extra = _Extra(None)
    ranking_memory: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def offer(self, network: N, loss: float) -> None:
        """Make a network the state's best if its loss is lower than the state's.

        Args:
            network: The network that was scored.
            loss: Its loss.
        """
        if loss < self.loss:
            self.network, self.loss = network, loss

    def show(self, inner: State[Any]) -> None:
        """Copy the outcome of another state: its network, loss, message, population and extras.

        An extra of this state stays until the other state has one of the same name.

        Args:
            inner: The state of a strategy that runs within this one.
        """
        for name in _OUTCOME:
            setattr(self, name, getattr(inner, name))
        self.extras = {**self.extras, **inner.extras}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}


_OUTCOME = (
    *("network", "loss", "estimated", "fresh_loss", "message", "missed_bound"),
    *("population", "losses", "stopped_early", "best_of"),
)


def each_member(extras: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the extras with a change made to each member of a front, a curve or the like.

    Such an extra is a tuple of named tuples, which have the fields `network` and `loss`.
    """
    return {
        name: tuple(map(change, x)) if type(x) is tuple and all(map(_is_member, x)) else x
        for name, x in extras.items()
    }


def members_among(extras: dict[str, Any]) -> dict[str, Members]:
    """Return the extras that are `Members`, such as a `Front` or an `Archive`."""
    return {name: x for name, x in extras.items() if isinstance(x, Members)}


def _is_member(item: object) -> bool:
    return {"network", "loss"} <= set(getattr(item, "_fields", ()))

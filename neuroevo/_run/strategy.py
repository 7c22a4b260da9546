"""The base class of strategies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from neuroevo._network.network import Network
from neuroevo._options import Recorded
from neuroevo._run.context import Run
from neuroevo._stored import stored


@stored("Scored")
class Scored(NamedTuple):
    """A network and its loss."""

    network: Network
    loss: float


@stored("State")
@dataclass(kw_only=True)
class State:
    """All that a running strategy remembers. A subclass adds its own fields.

    A checkpoint saves fields that are arrays, networks, plain values, generators, optimizers,
    dataclasses or containers of those.

    Attributes:
        network: The best network so far, in the strategy's own sense of best.
        loss: That network's true loss, unless it is `estimated`.
        estimated: Whether the loss is from a sample. The run then ends by measuring it properly.
        finished: Set it to end the run.
        message: Anything that the user should know about the outcome.
        population: The networks now alive, if the strategy evolves whole networks.
        front: The best network found of each size, if the strategy keeps those.
        cache: For what can be made again, such as a scorer. A checkpoint leaves it out.
    """

    network: Network
    loss: float = math.inf
    estimated: bool = False
    finished: bool = False
    message: str = ""
    population: tuple[Network, ...] = ()
    front: tuple[Scored, ...] = ()
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def offer(self, network: Network, loss: float) -> None:
        """Keep this network if its loss is the lowest yet."""
        if loss < self.loss:
            self.network, self.loss = network, loss

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}


S = TypeVar("S", bound=State)


class Strategy(Recorded, ABC, Generic[S]):
    """A way to improve a network. It holds options only, so one instance serves many runs."""

    #: The budget when the user gives none. None runs until the strategy finishes.
    default_budget: int | None = 10_000
    #: Whether the network that it returns may have other links than the one it got.
    changes_topology: bool = False

    @abstractmethod
    def start(self, network: Network, run: Run) -> S:
        """The first state, or an InputError if this network and problem cannot work.

        The network has its weights and output function. Nothing is scored here.
        """

    @abstractmethod
    def step(self, state: S, run: Run) -> Mapping[str, float] | None:
        """Advance one generation. What it returns joins the history's row.

        A charge that the budget cannot pay ends the run in mid-step, so `state.network` and
        `state.loss` must agree whenever the step scores something.
        """

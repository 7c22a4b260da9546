"""The base class of strategies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from neuroevo.base.options import Recorded
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network
from neuroevo.run.run import Run
from neuroevo.run.state import State

S = TypeVar("S", bound=State[Any])


class Strategy(Recorded, ABC, Generic[S]):
    """A way to improve a network. It holds options only, so one instance serves many runs."""

    #: The budget when the user gives none. None runs until the strategy finishes.
    default_budget: int | None = 10_000
    #: Whether the network that it returns may have other links than the one it got.
    changes_topology: bool = False
    #: Whether it returns a `Graph`, whatever it got.
    returns_graph: bool = False
    #: Whether it adds the hidden units that it needs, and is best begun with none.
    grows_units: bool = False
    #: The kinds of network that it takes. Any other is refused before work.
    network_types: tuple[type[Evolvable], ...] = (Network,)
    #: Whether to look for other start weights, and start again, while no loss has been finite.
    seeks_finite_start: bool = False

    @abstractmethod
    def start(self, network: Any, run: Run) -> S:
        """The first state, or an InputError if this network and problem cannot work.

        The network has its weights and output function. Nothing is scored here.
        """

    @abstractmethod
    def step(self, state: S, run: Run) -> Mapping[str, float] | None:
        """Advance one generation. What it returns joins the history's row.

        A charge that the budget cannot pay ends the run in mid-step, so `state.network` and
        `state.loss` must agree whenever the step scores something.
        """

"""The base class of strategies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.random import Generator

from neuroevo.base.options import Recorded
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable, check_genome
from neuroevo.networks.network import Network
from neuroevo.run.run import Run
from neuroevo.run.search import BlockSearch
from neuroevo.run.state import State

S = TypeVar("S", bound=State[Any])


class Strategy(Recorded, ABC, Generic[S]):
    """The base class of everything that `evolve` can run.

    A subclass writes `start` and `step`. A strategy holds only its options, as attributes with the
    names of its constructor's parameters. All that changes during a run belongs in the `State`, so
    that one instance can serve many runs.
    """

    #: The budget if the user gives none. With None, the run lasts until the strategy finishes.
    default_budget: int | None = 10_000
    #: Whether the network that the strategy returns may have other links than the one it got.
    changes_topology: bool = False
    #: Whether the strategy returns a `Graph`, whatever kind of network it got.
    returns_graph: bool = False
    #: Whether the strategy adds the hidden units that it needs. The estimators and
    #: `neuroevo train` then start it with none.
    grows_units: bool = False
    #: The kinds of network that the strategy takes. Any other is refused before any work.
    network_types: tuple[type[Evolvable], ...] = (Network,)
    #: Whether the run looks for other start weights while no loss has been finite. The strategy's
    #: generations then alternate with 32 random trials at growing distances, and the strategy
    #: starts again from the best trial that has a finite loss. Optimizers always get this help.
    seeks_finite_start: bool = False

    @abstractmethod
    def start(self, network: Any, run: Run) -> S:
        """Return the first `State`. This method must not score anything.

        Args:
            network: The network to start from. It has its weights and its output function.
            run: The run, with the problem, the budget and the random generator.

        Raises:
            InputError: If the strategy cannot work with this network and problem.
        """

    @abstractmethod
    def step(self, state: S, run: Run) -> Mapping[str, float] | None:
        """Advance the search by one generation, and update the state in place.

        If the budget cannot pay for some work, the run ends in the middle of the step. So
        `state.network` and `state.loss` must agree whenever the step scores something.

        Args:
            state: The state that `start` returned, or that a checkpoint restored.
            run: The run through which all scoring must go.

        Returns:
            Numbers to add to this generation's entry in the history, by column name, or None.
        """

    def adopt(self, state: S, networks: Sequence[Any], run: Run) -> None:
        """Take the networks of `evolve(start=...)` into a new state.

        By default this does nothing, so the strategy just starts from the best network.

        Args:
            state: The state that `start` has just returned for the first of the networks.
            networks: The earlier networks, best first.
            run: The present run.
        """

    def immigrate(self, state: S, networks: Sequence[Any], losses: Floats, run: Run) -> None:
        """Take migrants from another search into a running state. `Islands` calls this.

        By default, the strategy starts again from the best migrant if that is better than its own
        network. It then calls `adopt` with the migrants and its own last generation.

        Args:
            state: The strategy's state between two steps.
            networks: The migrants, best first.
            losses: Their losses, (migrants,), measured on the same sample as `state.loss`.
            run: The present run.
        """
        if not losses[0] < state.loss:
            return
        best, own = networks[0], np.argsort(state.losses, kind="stable").tolist()
        with suppress(InputError):  # Too little budget may be left for it to plan with.
            new = self.start(best, run)
            if type(self).adopt is not Strategy.adopt:  # A large model's members take much memory.
                met = [*networks, *(state.population[k] for k in own)]
                fit = [x for x in met if self.changes_topology or BlockSearch.are_alike(x, best)]
                self.adopt(new, fit, run)
            new.network, new.loss, new.estimated = best, float(losses[0]), state.estimated
            vars(state).update(vars(new), ranking_memory=state.ranking_memory)

    def epoch_cost(self, network: Any) -> int:
        """Return the evaluations that count as one epoch if a topology search trains with this.

        Args:
            network: The network to be trained.
        """
        return 1

    def within_bounds(self, network: Any) -> Any:
        """Return the nearest network that this strategy allows. By default it allows every one.

        Args:
            network: A start network that the strategy did not propose itself.
        """
        return network

    def initial_network(self, network: Evolvable, rng: Generator) -> Evolvable:
        """Return the network with start weights. A run calls this if the network has none.

        Args:
            network: The network without weights.
            rng: The generator to draw the weights from.
        """
        drawn = network.initialized(rng)
        check_genome(drawn)
        return drawn

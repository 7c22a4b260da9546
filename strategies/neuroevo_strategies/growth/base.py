"""The loop that the growers share."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

from neuroevo import InputError, Network, Run, State, checks
from neuroevo.storage import stored
from neuroevo_strategies.topology.base import SearchState, TopologySearch, needs_rows
from neuroevo_strategies.topology.search import Search, Trained, option


class Patience:
    """A check that a positive value has fallen by a share `gain` within the last `epochs`."""

    def __init__(self, epochs: int, gain: float) -> None:
        self._epochs, self._gain = epochs, gain
        self._mark, self._marked_at = math.inf, 0

    def is_over(self, value: float, epoch: int) -> bool:
        """Note the value at this epoch, and return whether patience has run out."""
        if value < (1 - self._gain) * self._mark:
            self._mark, self._marked_at = value, epoch
        return epoch - self._marked_at >= self._epochs


@stored("Grower.state")
@dataclass(kw_only=True)
class _Growth(SearchState):
    current: Network | None = None


@stored("Grower", options="all")
@dataclass(kw_only=True, eq=False, repr=False)
class Grower(TopologySearch[_Growth]):
    """Start with the inputs linked to the outputs, and add hidden units until the bound is met.

    Args:
        max_units: The most hidden units to add.
        first_epochs: The number of epochs for which the given network is trained to derive a bound.
        min_epochs: The training after a new unit ends once the loss has not fallen by 1% for this
            many epochs, or for 50 if that is more.
        max_epochs: The most epochs of the training after a new unit.
    """

    max_units: int = option(30, checks.integer, at_least=0)

    @abstractmethod
    def grow(self, network: Network, search: Search) -> Trained:
        """Return a trained network with one more hidden unit."""

    def start(self, network: Network, run: Run) -> _Growth:
        name = type(self).__name__
        needs_rows(run, name)
        if not network.mask.all():
            raise InputError(f"{name} builds its own network, and cannot keep a mask. Use 'enzo'.")
        return self.first_state(_Growth, network, run)

    def advance(self, state: _Growth, search: Search) -> None:
        if state.current is not None:
            trained = self.grow(state.current, search)
        else:
            if self.bound is None:
                self.train_reference(state, search)
                search = replace(search, bound=state.bound)
            sizes = [state.reference.sizes[0], state.reference.sizes[-1]]
            direct = state.reference.replace(sizes=sizes, shortcuts=True, weights=None, mask=None)
            trained = self.settle(direct.initialized(search.rng), search)
        if state.current is None or trained.within or trained.loss < state.loss:
            self.accept(state, trained, search)
        state.current = trained.network
        state.finished = trained.within or sum(trained.network.sizes[1:-1]) >= self.max_units

    def settle(self, network: Network, search: Search) -> Trained:
        """Train until the loss stagnates."""
        patience = Patience(max(50, self.min_epochs), 0.01)

        def done(state: State, spent: int) -> bool:
            return patience.is_over(state.loss, spent) or spent >= self.max_epochs

        state, epochs = search.train_until(network, done, self.max_epochs)
        within = search.meets_bound(state.network, state.loss)
        return Trained(state.network, state.loss, within, epochs)

"""Greedy pruning: delete, retrain, and restore the last network if the bound is lost."""

from __future__ import annotations

from dataclasses import dataclass

from neuroevo import Network, Run, checks
from neuroevo.storage import stored
from neuroevo_strategies.topology.base import SearchState, TopologySearch
from neuroevo_strategies.topology.criteria import Criterion, magnitude, obd, obs, unit_obs
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.search import Search, Trained, option

__all__ = ["Prune"]

# The criteria of each method, in order. Each is used until one of its deletions fails.
_PHASES: dict[str, tuple[Criterion, ...]] = {
    "mbp": (magnitude,),
    "obd": (obd,),
    "obs": (obs,),
    "unit-obs": (unit_obs, obs),
}
_INPUT, _HIDDEN_UNIT, _LINK = 1, 2, 3


def prune_once(
    network: Network, search: Search, criterion: Criterion, tries: int = 1
) -> Trained | None:
    """Try the `tries` cheapest deletions, and return the first that retrains to the bound."""
    for deletion in criterion(network, search)[:tries]:
        trained = search.retrain(deletion.apply())
        if trained.within:
            return trained
    return None


@stored("Prune.state")
@dataclass(kw_only=True)
class _Pruning(SearchState):
    phase: int = -1


@with_inherited_entries
@stored("Prune", options="all")
@dataclass(eq=False, repr=False)
class Prune(TopologySearch[_Pruning]):
    """Train the network, then delete links and retrain for as long as it meets the error bound.

    The procedure is that of section 1.1 in Ragg, Braun and Landsberg's comparative study. Optimal
    Brain Damage (OBD) is by Le Cun, Denker and Solla (1990), Optimal Brain Surgeon (OBS) by Hassibi
    and Stork (1992), and unit-OBS by Stahlberger (1996).

    If no network meets the bound, the one with the lowest loss is returned, and
    `result.missed_bound` is true. The history gains the columns "weights", "bound" and "deleted".
    "deleted" is 1 for an input, 2 for a hidden unit, 3 for a link and 0 for nothing.

    Args:
        criterion: The rule that ranks the possible deletions. It is "mbp" (the smallest weight
            first), "obd", "obs", "unit-obs" (whole units first, and then OBS), or a function like
            those in `neuroevo_strategies.topology.criteria`.
        tries: The number of the cheapest deletions to try before giving up. The literature tries
            one.
    """

    criterion: str | Criterion = "obs"
    tries: int = option(1, checks.integer, at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.criterion):
            checks.choice("criterion", self.criterion, _PHASES)

    @property
    def _phases(self) -> tuple[Criterion, ...]:
        return (self.criterion,) if callable(self.criterion) else _PHASES[self.criterion]

    def start(self, network: Network, run: Run) -> _Pruning:
        if obd in self._phases:
            run.derivatives(network)
        if obs in self._phases:
            run.derivatives(network).check_matrix_size()
        return self.first_state(_Pruning, network, run)

    def advance(self, state: _Pruning, search: Search) -> dict[str, float]:
        if state.phase < 0:
            state.finished = not self.train_reference(state, search).within
            state.phase = 0
            return {"deleted": 0}
        before, criterion = state.network, self._phases[state.phase]
        pruned = prune_once(before, search, criterion, self.tries)
        if pruned is None:
            state.phase += 1
            state.finished = state.phase == len(self._phases)
            return {"deleted": 0}
        self.accept(state, pruned, search)
        if criterion is not unit_obs:
            return {"deleted": _LINK}
        lost = before.live_units & ~pruned.network.live_units
        return {"deleted": _HIDDEN_UNIT if lost[before.sizes[0] :].any() else _INPUT}

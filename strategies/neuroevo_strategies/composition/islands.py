"""Strategies side by side, with migration."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import (
    BudgetSpent,
    Evolvable,
    Floats,
    Indices,
    InputError,
    Network,
    Run,
    State,
    Strategy,
    StrategyLike,
    as_graph,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity.base import Collector
from neuroevo_strategies.diversity.keep import Watcher
from neuroevo_strategies.wrapper import Listing, layers_of

__all__ = ["Islands"]

_MAX_ISLANDS = 1000


@stored("Islands.state")
@dataclass(kw_only=True)
class Archipelago(State[Evolvable]):
    """Each island's state and counts.

    Attributes:
        spent: The evaluations of each island.
        waits: The generations that each island has to run before the next migration.
        standing: Each island's ranks at the migrations, summed with fading weights.
        began, winner: For a `Race`, the share of the run at its start, and who alone goes on.
    """

    islands: list[State[Any]]
    spent: Indices
    waits: Indices
    standing: Floats
    began: float = 0.0
    winner: int | None = None

    def at_work(self) -> list[int]:
        return [
            k for k, x in enumerate(self.islands) if not x.finished and self.winner in (None, k)
        ]


@stored(
    "Islands",
    options=("islands", "copies", "interval", "migrants", "topology"),
    derived=("changes_topology", "returns_graph", "grows_units", "seeks_finite_start"),
)
class Islands(Listing[Archipelago]):
    """Run strategies side by side on one budget, and let them send each other their best networks.

    Each generation goes to the island that has spent the fewest evaluations, and the history names
    it in the column "island". Schedules, such as L-SHADE's, end with the run. An island that
    finishes leaves its share to the others.

    At a migration, the islands' best networks are scored together, which the budget pays for. On a
    noisy problem they share one fresh sample, and the result comes from the island that has ranked
    best on the last few samples. An island takes no migrant that lies outside its bounds. What it
    does with the others is up to its `Strategy.immigrate`:

    - In "ga", "de", "pso", "l-shade" and "cosyne", they replace worse members, from the worst on,
      in up to half of the places.
    - CMA-ES, an NES, "openai-es", "ars" and "pgpe" move their mean to a migrant that beats their
      own network, and keep their step size and shape.
    - `Layered` and `Cooperative` continue every block from such a migrant.
    - `Chain` hands the migrants to its running stage.
    - All others start again from such a migrant. NEAT keeps its members, but forms new species.

    An optimizer beside NEAT starts again whenever a better graph with other links arrives. "rprop"
    cannot take a graph, so that pair is refused. Islands compare only losses, so strategies that
    seek a small size, a front or an archive are refused too.

    Args:
        *strategies: A strategy for each island. The default is "cr-fm-nes" and "l-shade".
        islands: The same strategies as one list, which is how a study file gives them.
        copies: The number of islands that each of the strategies gets.
        interval: The least number of generations that every island runs between two migrations. On
            a noisy problem, the first migration comes after at most three.
        migrants: The number of networks that an island receives at a migration. With 0, the islands
            work alone.
        topology: With "ring", an island's migrants come from the island before it. With "all", they
            come from any other.

    >>> Islands("ga", copies=4, topology="all")
    Islands(islands=(GA(),), copies=4, topology='all')
    """

    network_types = (Evolvable,)  # Each island declares its own types.
    #: The share of an island's standing that outlasts a migration.
    fading = 0.5
    _keyword = "islands"

    def __init__(
        self,
        *strategies: StrategyLike,
        islands: Sequence[StrategyLike] = (),
        copies: int = 1,
        interval: int = 10,
        migrants: int = 1,
        topology: str = "ring",
    ) -> None:
        self.islands = self._listed(strategies, islands, ("cr-fm-nes", "l-shade"))
        most = _MAX_ISLANDS // len(self.islands)
        self.copies = checks.integer("copies", copies, at_least=1, at_most=most)
        self.interval = checks.integer("interval", interval, at_least=1, at_most=10**9)
        self.migrants = checks.integer("migrants", migrants, at_least=0)
        self.topology = checks.choice("topology", topology, ("ring", "all"))
        if len(self._all) < 2:
            raise InputError(f"{self.islands[0]!r} would be alone. Add another strategy.")
        check_by_loss(self, self.islands)
        self.changes_topology = self.returns_graph = any(x.returns_graph for x in self.islands)
        self.grows_units = all(x.grows_units for x in self.islands)
        self.seeks_finite_start = any(x.seeks_finite_start for x in self.islands)

    @property
    def _all(self) -> tuple[Strategy[Any], ...]:
        return self.islands * self.copies

    def initial_network(self, network: Evolvable, rng: Generator) -> Evolvable:
        return self.islands[0].initial_network(network, rng)

    def within_bounds(self, network: Evolvable) -> Any:
        return self.islands[0].within_bounds(network)

    def start(self, network: Evolvable, run: Run) -> Archipelago:
        # A share of a run may be given very little, which ends its work and is no error.
        budget = run.remaining if run.budget and run.parent is None else None
        for strategy in self.islands:
            run.check(strategy, network, budget)
            if self.returns_graph and self.migrants and isinstance(network, Network):
                # A migrant will be a graph, with other links than the start has.
                run.check(strategy, as_graph(network.without(network.links[:1])), None)
        zeros = np.zeros(len(self._all), np.intp)
        state = Archipelago(
            network=self.within_bounds(network),
            islands=[State(network=network) for _ in zeros],
            spent=zeros,
            # On a noisy problem only a migration shows which island leads, so the first comes soon.
            waits=zeros + (min(3, self.interval) if run.problem.noisy else self.interval),
            standing=zeros.astype(float),
        )
        state.islands = [x.start(network, _share(state, k, run)) for k, x in enumerate(self._all)]
        return state

    def adopt(self, state: Archipelago, networks: Sequence[Evolvable], run: Run) -> None:
        for k, strategy in enumerate(self._all):
            strategy.adopt(state.islands[k], networks, _share(state, k, run))

    def step(self, state: Archipelago, run: Run) -> dict[str, float]:
        if state.winner is None and state.waits[state.at_work()].max() <= 0:
            self._migrate(state, run)
        while True:
            k = min(state.at_work(), key=state.spent.item)
            island, share = state.islands[k], _share(state, k, run)
            try:
                row = self._all[k].step(island, share)
            except BudgetSpent as spent:
                if spent.needed > run.remaining or state.at_work() == [k]:
                    raise
                island.finished = True  # It has reached a limit of its own, as a Chain does.
                continue
            finally:
                state.spent[k] = share.evaluations
                _show(state, island, run)
            state.waits[k] -= 1
            state.finished = not state.at_work()
            return {**(row or {}), "island": k}

    def _migrate(self, state: Archipelago, run: Run) -> None:
        sent = [_emigrants(island, self.migrants) for island in state.islands]
        homes = np.repeat(np.arange(len(sent)), [len(x) for x in sent])
        networks = [network for group in sent for network in group]
        losses = run.score(networks, again=len(networks)).losses
        own, order = losses[homes.searchsorted(range(len(sent)))], losses.argsort(kind="stable")
        state.standing = self.fading * state.standing + np.sort(own).searchsorted(own)
        state.waits[:] = self.interval
        for k, (strategy, island) in enumerate(zip(self._all, state.islands, strict=True)):
            island.loss, island.estimated = float(own[k]), run.problem.noisy
            is_source = homes == (k - 1) % len(sent) if self.topology == "ring" else homes != k
            rows = order[(is_source & (losses < math.inf))[order]][: self.migrants].tolist()
            # Moving a migrant within this island's bounds would change its loss.
            if rows := [i for i in rows if strategy.within_bounds(networks[i]) is networks[i]]:
                arrivals = [networks[i] for i in rows]
                strategy.immigrate(island, arrivals, losses[rows], _share(state, k, run))


def check_by_loss(outer: object, strategies: Sequence[Strategy[Any]]) -> None:
    """Refuse strategies whose best network is not simply the one with the lowest loss."""
    name = type(outer).__name__
    for x in strategies:
        keeps = any(isinstance(layer, Collector | Watcher) for layer in layers_of(x))
        if keeps or (x.changes_topology and not x.returns_graph):
            raise InputError(
                f"{name} would compare networks by their loss alone, but {x!r} also seeks a size "
                f"or a variety. Put it after {name} in a Chain; Keep goes around {name}."
            )


def _emigrants(island: State[Any], count: int) -> list[Evolvable]:
    """Return the island's network, and then the best of its last generation."""
    best = np.argsort(island.losses, kind="stable")[: max(0, count - 1)]
    return [island.network, *(island.population[k] for k in best.tolist())]


def _share(state: Archipelago, k: int, run: Run) -> Run:
    """Return an island's share of the run, which plans for an equal part of the budget."""
    if (name := f"run {k}") not in state.cache:
        state.cache[name] = run.on(run.problem)
    share: Run = state.cache[name]
    share.evaluations, share.first_step = state.spent.item(k), run.first_step
    if run.budget:
        peers, left = list({k, *state.at_work()}), min(run.budget - run.evaluations, run.remaining)
        share.budget = max(1, (left + int(state.spent[peers].sum())) // len(peers))
    return share


def _show(state: Archipelago, island: State[Any], run: Run) -> None:
    """Show this island's generation, and the best network of all the islands."""
    best = state.islands[state.standing.argmin()] if run.problem.noisy else island
    if run.problem.noisy or best.loss < state.loss:
        state.network, state.loss, state.fresh_loss = best.network, best.loss, best.fresh_loss
        state.estimated, state.extras = best.estimated or run.problem.noisy, {**best.extras}
    state.population, state.losses = island.population, island.losses
    state.stopped_early, idle = island.stopped_early, np.count_nonzero(state.spent == 0)
    state.message = f"{idle} island(s) never ran. Raise the budget." if idle else ""

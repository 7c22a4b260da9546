"""What the searches that keep a front or an archive share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import (
    BlockSearch,
    Evolvable,
    GeneRows,
    Indices,
    InputError,
    Members,
    Run,
    State,
    Strategy,
    blocks_of,
    whole,
)
from neuroevo.storage import stored
from neuroevo_strategies.diversity.upkeep import Upkeep, averaged, members_of

_MAX_BYTES = 8_000_000_000


@stored("Collector.state")
@dataclass(kw_only=True)
class Collection(State[Evolvable]):
    """The state of a `Collector`.

    Attributes:
        like: The start network. Unless topologies change, members differ from it only in genes.
        block: The genes that the next children may change. `Layered` sets it for each visit.
        kept: The front or the archive.
        earlier: The networks of `evolve(start=...)`, until the first generation has taken them.
        breeding: The state of the NEAT that makes the children, if one does.
        search: Whatever else the strategy remembers.
    """

    like: Evolvable
    block: Indices
    kept: Upkeep
    earlier: Sequence[Evolvable] = ()
    breeding: Any = None
    search: Any = None


class Collector(Strategy[Collection]):
    """The base of the strategies that make children of the networks in a front or an archive.

    Members are whole networks. So under `Layered` or `Cooperative`, all blocks share one state, and
    a block only says which genes the children of a generation may change.
    """

    network_types: tuple[type[Evolvable], ...] = (Evolvable,)
    seeks_finite_start = True
    default_budget = 30_000
    #: The name of the `Result`'s attribute that holds what it keeps.
    keeps: str

    @abstractmethod
    def empty(self) -> Any:
        """Return the `Front` or the `Archive` that a run begins with."""

    @abstractmethod
    def children(self, state: Collection, run: Run) -> Sequence[Any]:
        """Return the networks of the next generation."""

    def start(self, network: Evolvable, run: Run) -> Collection:
        empty, network = self.empty(), self.within_bounds(network)
        run.require_measures(empty.names)
        check_room(empty, network, run)
        (block,) = blocks_of(network, whole)
        state = Collection(network=network, like=network, block=block, kept=Upkeep(empty))
        state.extras, state.best_of = {self.keeps: empty}, self.keeps
        if run.evaluations or (run.parent and run.parent.evaluations):
            state.earlier = (network,)  # It took work to find, as by an earlier stage of a chain.
        return state

    def adopt(self, state: Collection, networks: Sequence[Evolvable], run: Run) -> None:
        state.earlier = networks

    def step(self, state: Collection, run: Run) -> dict[str, float]:
        children = self.children(state, run)
        if run.problem.noisy:
            rows, old = self.doubted(state, len(children), run)
            entered = _joined(children, old.networks, state.network)
            scores = run.score(entered, again=len(old) + 1)
            new = members_of(children, scores, slice(len(children)))
            again = averaged(old, members_of(old.networks, scores, slice(len(children), -1)))
            state.loss = state.fresh_loss = float(scores.losses[-1])
            state.estimated = True
            self.take_sampled(state, new, rows, again, run)
        else:
            new = members_of(children, run.score(children))
            self.take_exact(state, new, run)
        state.population, state.losses, state.earlier = children, new.losses, ()
        state.extras = {**state.extras, self.keeps: (shown := state.kept.shown)}
        self.learn(state, shown, new)
        self.choose(state, shown, new, run)
        return {}

    def doubted(self, state: Collection, children: int, run: Run) -> tuple[Indices, Members]:
        """Choose the members to score again on a noisy problem. Return their indices and them."""
        return state.kept.doubted(children, run.rng)

    def take_exact(self, state: Collection, new: Members, run: Run) -> None:
        """Offer the children to what is kept, on a problem that is not noisy."""
        state.kept = state.kept.with_exact(new)

    def take_sampled(
        self, state: Collection, new: Members, rows: Indices, again: Members, run: Run
    ) -> None:
        """Offer the children to what is kept, on a noisy problem. See `Upkeep.with_sampled`."""
        state.kept = state.kept.with_sampled(new, rows, again)

    def learn(self, state: Collection, shown: Any, new: Members, /) -> None:
        """Adapt the search to the children, once they have been offered."""

    def choose(self, state: Collection, shown: Members, new: Members, run: Run) -> None:
        """Make the member with the lowest loss the state's network, or a child if there is none."""
        among = shown if len(shown) else new
        best = int(among.losses.argmin())
        loss = among.losses[best]
        if run.problem.noisy:
            state.network = among[best].network if loss < np.inf else state.network
        elif loss < state.loss or (len(shown) and loss > state.loss):
            state.network, state.loss = among[best]
        elif len(shown) and not len(among[[best]].holding(state.network)):
            state.network = among[best].network  # Another of the same loss may have left.

    def gene_rows(self, state: Collection, genes: Any) -> GeneRows:
        """Return the networks that have these values for all live genes, (networks, genes)."""
        if "live" not in state.cache:
            state.cache.update(live=np.flatnonzero(state.like.mask), scoring={})
        return GeneRows(state.like, state.cache["live"], genes, state.cache["scoring"])

    def within_bounds(self, network: Evolvable) -> Evolvable:
        return BlockSearch.within_bounds(self.bounded(), network)

    @abstractmethod
    def bounded(self) -> Any:
        """Return the optimizer, as a template, whose bounds the members keep."""


def check_room(empty: Any, network: Evolvable, run: Run, size: int = 0) -> None:
    """Refuse an archive whose members would not fit in memory. Without a grid, it has `size`."""
    members = min(empty.grid.n_cells if hasattr(empty, "grid") else size, run.budget or np.inf)
    # A shelf has room for half as many again, and the old one lives while the new one is filled.
    needed = 3 * members * network.weights.nbytes
    if needed > _MAX_BYTES:
        raise InputError(
            f"An archive of {members:,} networks with {network.n_genes:,} genes each would take "
            f"{needed / 1e9:,.1f} GB; the limit is {_MAX_BYTES / 1e9:g} GB. Use a smaller archive "
            "or a smaller network."
        )


def _joined(children: Sequence[Any], old: Sequence[Any], last: Evolvable) -> Sequence[Any]:
    if not isinstance(children, GeneRows):
        return [*children, *old, last]
    middle = [old.genes] if isinstance(old, GeneRows) else []  # It is no GeneRows while empty.
    parts = [children.genes, *middle, last.weights[None, children.block]]
    return GeneRows(children.like, children.block, np.concatenate(parts))

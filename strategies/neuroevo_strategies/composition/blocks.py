"""What Layered and Cooperative share: a search for each block, and the order of their turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from neuroevo import (
    BlockSearch,
    Evolvable,
    Floats,
    Indices,
    InputError,
    Optimizer,
    PartitionLike,
    Run,
    State,
    Strategy,
    StrategyLike,
    as_partition,
    blocks_of,
    checks,
    make_strategy,
    tensor_blocks,
)
from neuroevo.storage import stored
from neuroevo_strategies.composition.memory import check_memory
from neuroevo_strategies.diversity.base import Collection, Collector
from neuroevo_strategies.diversity.keep import Watcher
from neuroevo_strategies.optimizers.low_rank_es import Centre, LowRankES


@stored("Blockwise.state")
@dataclass(kw_only=True)
class Turns(State[Evolvable]):
    """A search for each block, and the order of their turns.

    Attributes:
        changes: How often the network has changed.
        seen: For each search, how many of those changes it knows of.
        shared: The one state of `LowRankES` or of a strategy with a front or an archive, or None.
    """

    #: When `Novelty` starts the strategy again, the blocks go on taking their turns.
    outlives_restart = ("generation", "order")

    searches: list[Any]
    order: Indices
    seen: Indices
    generation: int = 0
    changes: int = 0
    shared: Collection | Centre | None = None


@stored("Blockwise.block")
class _Block(NamedTuple):
    """Stands in for a block's search where all blocks share one. It has nothing to forget."""

    block: Indices

    def pause(self) -> None: ...

    def resume(self, network: Evolvable, keep: float) -> None: ...


class Blockwise(Strategy[Turns]):
    """The base of the strategies that give each block of a partition a copy of one optimizer."""

    network_types = (Evolvable,)
    seeks_finite_start = True
    _ADVICE: ClassVar[str]

    def __init__(self, optimizer: StrategyLike, partition: PartitionLike, order: str) -> None:
        built = make_strategy(optimizer)
        if isinstance(built, Watcher):
            outer, inner = type(built).__name__, type(self).__name__
            raise InputError(f"{outer} goes around {inner}, as in {outer}({inner}(...), ...).")
        if isinstance(built, Collector) and built.changes_topology:
            raise InputError(
                f"{type(self).__name__} needs fixed blocks of genes, but NEAT's variation changes "
                f"the links. Run {built!r} on its own, or give it variation='weights'."
            )
        if not isinstance(built, Optimizer | Collector | LowRankES):
            raise InputError(
                f"{type(self).__name__} needs an optimizer, with ask and tell, but {built!r} is a "
                "strategy for a whole network. Run that on its own."
            )
        self.optimizer: Any = built
        self.partition = as_partition(partition)
        self.order = checks.choice("order", order, ("forward", "backward", "random"))

    def within_bounds(self, network: Evolvable) -> Any:
        if isinstance(self.optimizer, Strategy):
            return self.optimizer.within_bounds(network)
        return BlockSearch.within_bounds(self.optimizer, network)

    def start(self, network: Evolvable, run: Run) -> Turns:
        blocks, network = self._blocks_of(network), self.within_bounds(network)
        order = np.arange(len(blocks))[:: -1 if self.order == "backward" else 1].copy()
        state = Turns(network=network, searches=[], order=order, seen=np.zeros_like(order))
        if isinstance(self.optimizer, Strategy):
            state.searches, state.shared = (
                [*map(_Block, blocks)],
                self.optimizer.start(network, run),
            )
            state.show(state.shared)
        else:
            check_memory(self.optimizer, network, blocks)
            state.searches = [BlockSearch(self.optimizer, network, block, run) for block in blocks]
        return state

    def _blocks_of(self, network: Evolvable) -> list[Indices]:
        if isinstance(self.optimizer, LowRankES):
            return tensor_blocks(network, self.partition)
        BlockSearch.check_room(self.optimizer, network, self.partition)
        return blocks_of(network, self.partition)

    def adopt(self, state: Turns, networks: Sequence[Evolvable], run: Run) -> None:
        if state.shared:
            self.optimizer.adopt(state.shared, networks, run)
        for search in () if state.shared else state.searches:
            search.adopt(networks)

    def immigrate(
        self, state: Turns, networks: Sequence[Evolvable], losses: Floats, run: Run
    ) -> None:
        """Continue from a migrant if it is better. A worse one's block would not fit the others."""
        if not BlockSearch.are_alike(state.network, networks[0]):
            super().immigrate(state, networks, losses, run)
        elif state.shared:
            state.shared.loss = state.loss
            self.optimizer.immigrate(state.shared, networks, losses, run)
            state.show(state.shared)
        elif losses[0] < state.loss:
            state.network, state.loss = networks[0], float(losses[0])
            for search in state.searches:
                search.resume(state.network, 1.0)

    def step_block(
        self, state: Turns, block: int, run: Run, changed: bool = False
    ) -> Mapping[str, float]:
        """Run one generation on a block. See `BlockSearch.step`."""
        if state.shared is None:
            row = state.searches[block].step(state, run, changed=changed)
        else:
            state.shared.block = state.searches[block].block
            row = self.optimizer.step(state.shared, run)
            state.show(state.shared)
        return dict(row)

    def begin_turn(self, state: Turns, turn: int, run: Run) -> int:
        """Return the block whose turn this is. A random order is drawn afresh for each pass."""
        count = len(state.searches)
        if self.order == "random" and not turn % count:
            state.order = run.rng.permutation(count)
        return int(state.order[turn % count])

    def note_unvisited(self, state: Turns, turn: int) -> None:
        """Say in the state's message how many blocks have had no turn yet."""
        left = len(state.searches) - 1 - turn
        own = f"{left} block(s) were never visited. {self._ADVICE}" if left > 0 else ""
        state.message = f"{state.shared.message} {own}".strip() if state.shared else own

"""What Layered and Cooperative share: a search for each block, and the order of their turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neuroevo import (
    BlockSearch,
    Evolvable,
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
)
from neuroevo.storage import stored
from neuroevo_strategies.composition.memory import check_memory


@stored("Blockwise.state")
@dataclass(kw_only=True)
class Turns(State[Evolvable]):
    """A search for each block, and the order of their turns.

    Attributes:
        changes: How often the network has changed.
        seen: For each search, how many of those changes it knows of.
    """

    searches: list[BlockSearch]
    order: Indices
    seen: Indices
    generation: int = 0
    changes: int = 0


class Blockwise(Strategy[Turns]):
    """The base of the strategies that give each block of a partition a copy of one optimizer."""

    network_types = (Evolvable,)
    seeks_finite_start = True
    _ADVICE: ClassVar[str]

    def __init__(self, optimizer: StrategyLike, partition: PartitionLike, order: str) -> None:
        built = make_strategy(optimizer)
        if not isinstance(built, Optimizer):
            raise InputError(
                f"{type(self).__name__} needs an optimizer, with ask and tell, but {built!r} is a "
                "strategy for a whole network. Run that on its own."
            )
        self.optimizer, self.partition = built, as_partition(partition)
        self.order = checks.choice("order", order, ("forward", "backward", "random"))

    def within_bounds(self, network: Evolvable) -> Evolvable:
        return BlockSearch.within_bounds(self.optimizer, network)

    def start(self, network: Evolvable, run: Run) -> Turns:
        blocks, network = blocks_of(network, self.partition), self.within_bounds(network)
        check_memory(self.optimizer, network, blocks)
        searches = [BlockSearch(self.optimizer, network, block, run) for block in blocks]
        order = np.arange(len(blocks))[:: -1 if self.order == "backward" else 1].copy()
        return Turns(network=network, searches=searches, order=order, seen=np.zeros_like(order))

    def adopt(self, state: Turns, networks: Sequence[Evolvable], run: Run) -> None:
        for search in state.searches:
            search.adopt(networks)

    def begin_turn(self, state: Turns, turn: int, run: Run) -> int:
        """Return the block whose turn this is. A random order is drawn afresh for each pass."""
        count = len(state.searches)
        if self.order == "random" and not turn % count:
            state.order = run.rng.permutation(count)
        return int(state.order[turn % count])

    def note_unvisited(self, state: Turns, turn: int) -> None:
        """Say in the state's message how many blocks have had no turn yet."""
        left = len(state.searches) - 1 - turn
        state.message = f"{left} block(s) were never visited. {self._ADVICE}" if left > 0 else ""

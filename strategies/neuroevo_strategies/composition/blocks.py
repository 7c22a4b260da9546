"""What Layered and Cooperative share: a search for each block, and the order of their turns."""

from __future__ import annotations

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

__all__: list[str] = []


@stored("Blockwise.state")
@dataclass(kw_only=True)
class Turns(State[Evolvable]):
    """`changes` counts the changes to the network, and `seen` those that each search knows of."""

    searches: list[BlockSearch]
    order: Indices
    seen: Indices
    generation: int = 0
    changes: int = 0


class Blockwise(Strategy[Turns]):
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

    def start(self, network: Evolvable, run: Run) -> Turns:
        blocks = blocks_of(network, self.partition)
        check_memory(self.optimizer, network, blocks)
        searches = [BlockSearch(self.optimizer, network, block, run) for block in blocks]
        order = np.arange(len(blocks))[:: -1 if self.order == "backward" else 1].copy()
        return Turns(network=network, searches=searches, order=order, seen=np.zeros_like(order))

    def begin_turn(self, state: Turns, turn: int, run: Run) -> int:
        """The block whose turn this is. A random order is drawn afresh for each pass."""
        count = len(state.searches)
        if self.order == "random" and not turn % count:
            state.order = run.rng.permutation(count)
        return int(state.order[turn % count])

    def note_unvisited(self, state: Turns, turn: int) -> None:
        left = len(state.searches) - 1 - turn
        state.message = f"{left} block(s) were never visited. {self._ADVICE}" if left > 0 else ""

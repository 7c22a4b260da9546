"""Cooperative coevolution (Potter and De Jong); with PSO, van den Bergh and Engelbrecht's CPSO."""

from __future__ import annotations

from neuroevo import PartitionLike, Run, StrategyLike, by_layer
from neuroevo.storage import stored
from neuroevo_strategies.composition.blocks import Blockwise, Turns

__all__ = ["Cooperative"]


@stored("Cooperative", options="all", added={"default_budget": 10_000})
class Cooperative(Blockwise):
    """Evolve a population for each block of genes, side by side, within one shared best network.

    This is the cooperative coevolution of Potter and De Jong (1994). For networks and PSO, see van
    den Bergh and Engelbrecht (2000).

    The blocks take turns of one generation, and no population ever restarts. When another block has
    changed the network, the vectors that an optimizer remembers are scored again, which the budget
    pays for. The history gains the column "block".

    Args:
        optimizer, partition, order: These are as for `Layered`.

    >>> Cooperative("de", "by_neuron")
    Cooperative(optimizer=DE(), partition=by_neuron)
    """

    _ADVICE = "Raise the budget, or use fewer blocks."

    def __init__(
        self,
        optimizer: StrategyLike = "pso",
        partition: PartitionLike = by_layer,
        *,
        order: str = "forward",
    ) -> None:
        super().__init__(optimizer, partition, order)

    def step(self, state: Turns, run: Run) -> dict[str, float]:
        block, before = self.begin_turn(state, state.generation, run), state.network
        search, been_here = state.searches[block], state.generation >= len(state.searches)
        row = self.step_block(state, block, run, been_here and state.seen[block] < state.changes)
        if len(state.searches) > 1:
            search.pause()
        state.changes += state.network is not before
        state.seen[block] = state.changes
        self.note_unvisited(state, state.generation)
        state.generation += 1
        return {**row, "block": block}

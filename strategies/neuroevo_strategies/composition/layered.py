"""Greedy iterative layered training (Custode and others), for any optimizer and partition."""

from __future__ import annotations

from neuroevo import PartitionLike, Run, StrategyLike, by_layer, checks
from neuroevo.storage import stored
from neuroevo_strategies.composition.blocks import Blockwise, Turns

__all__ = ["Layered"]


@stored("Layered", options="all", added={"default_budget": 10_000})
class Layered(Blockwise):
    """Optimize one block of genes at a time, in turn, while the others stay frozen.

    Every candidate is scored as part of the whole network and installed only if it is better, so on
    an exact problem the loss never rises. What a block cannot change, such as the outputs of
    earlier layers, is computed once for each visit. This is Algorithm 1 of the GILT paper: Custode
    and others (2020), doi:10.1007/978-3-030-43722-0_33. The history gains the columns "epoch" and
    "block".

    The paper does not say how a stored population starts its next visit. Here the population
    includes the block's present genes, is scored again as the visit's first generation, and forgets
    its velocities and personal bests.

    Args:
        optimizer: Any optimizer, or its name. Each block gets a copy of its own.
        partition: A function from a network to blocks of gene indices, or the name of one. See
            `as_partition`.
        generations: The number of generations in one visit to a block.
        epochs: The number of passes over all blocks. None goes on until the budget is spent.
        keep: The share of a block's population that is carried over to its next visit. The rest is
            drawn anew around the block's present genes. The paper keeps all, which collapses on
            long runs.
        order: The order of the visits: "forward", "backward", or "random", which is drawn anew for
            each epoch.

    >>> Layered("ga", generations=10, epochs=2)
    Layered(optimizer=GA(), generations=10, epochs=2)
    """

    _ADVICE = "Raise the budget, or lower generations."

    def __init__(
        self,
        optimizer: StrategyLike = "pso",
        partition: PartitionLike = by_layer,
        *,
        generations: int = 17,
        epochs: int | None = None,
        keep: float = 0.5,
        order: str = "forward",
    ) -> None:
        super().__init__(optimizer, partition, order)
        self.generations = checks.integer("generations", generations, at_least=1)
        self.epochs = None if epochs is None else checks.integer("epochs", epochs, at_least=1)
        self.keep = checks.share("keep", keep)
        if epochs is not None:
            self.default_budget = None

    def step(self, state: Turns, run: Run) -> dict[str, float]:
        searches = state.searches
        visit, generation = divmod(state.generation, self.generations)
        epoch, place = divmod(visit, len(searches))
        block = int(state.order[place]) if generation else self.begin_turn(state, visit, run)
        # A lone block is never left, so there is nothing to come back from.
        if epoch and not generation and len(searches) > 1:
            searches[block].resume(state.network, self.keep)
        row = self.step_block(state, block, run)
        state.generation += 1
        if generation == self.generations - 1 and len(searches) > 1:
            searches[block].pause()
        self.note_unvisited(state, visit)
        if self.epochs is not None:
            state.finished = state.generation == self.epochs * len(searches) * self.generations
        return {**row, "epoch": epoch, "block": block}

"""Greedy iterative layered training (Custode and others), for any optimizer and partition."""

from dataclasses import dataclass

from neuroevo import (
    BlockSearch,
    InputError,
    Network,
    Optimizer,
    Partition,
    Run,
    State,
    Strategy,
    StrategyLike,
    blocks_of,
    by_layer,
    checks,
    make_strategy,
    whole,
)

__all__ = ["Layered"]

_PARTITIONS: dict[str, Partition] = {"by_layer": by_layer, "whole": whole}


@dataclass(kw_only=True)
class _Visits(State):
    searches: list[BlockSearch]
    generation: int = 0


class Layered(Strategy[_Visits]):
    """Optimize one block of genes at a time, in turn, while the others stay frozen.

    Every candidate is scored as part of the whole network and installed only if it is better, so
    the loss never rises. This is Algorithm 1 of the GILT paper.

    Args:
        optimizer: Any optimizer, or its name. Each block gets a copy of its own.
        partition: A function from a network to blocks of gene indices, or a built-in one's name.
        generations: The length of a visit to a block.
        epochs: Passes over all blocks. None goes on until the budget is spent.
        keep: The share of a block's population that seeds its next visit; the rest is drawn anew
            around the block's present genes. The paper keeps all, which collapses on long runs.

    The history gains the columns "epoch" and "block".

    >>> Layered("ga", generations=10, epochs=2)
    Layered(optimizer=GA(), generations=10, epochs=2)
    """

    def __init__(
        self,
        optimizer: StrategyLike,
        partition: Partition | str = by_layer,
        *,
        generations: int = 17,
        epochs: int | None = None,
        keep: float = 0.5,
    ) -> None:
        built = make_strategy(optimizer)
        if not isinstance(built, Optimizer):
            raise InputError(
                f"Layered needs an optimizer, with ask and tell, but {built!r} is a strategy for "
                "a whole network. Run that on its own."
            )
        self.optimizer = built
        if not callable(partition):
            partition = _PARTITIONS[checks.choice("partition", partition, _PARTITIONS)]
        self.partition = partition
        self.generations = checks.integer("generations", generations, at_least=1)
        self.epochs = None if epochs is None else checks.integer("epochs", epochs, at_least=1)
        self.keep = checks.share("keep", keep)
        if epochs is not None:
            self.default_budget = None

    def start(self, network: Network, run: Run) -> _Visits:
        blocks = blocks_of(network, self.partition)
        searches = [BlockSearch(self.optimizer, network, block, run) for block in blocks]
        return _Visits(network=network, searches=searches)

    def step(self, state: _Visits, run: Run) -> dict[str, float]:
        searches = state.searches
        visit, generation = divmod(state.generation, self.generations)
        epoch, index = divmod(visit, len(searches))
        # A lone block is never left, so there is nothing to come back from.
        if visit and not generation and len(searches) > 1:
            searches[index - 1].pause()
            if epoch:
                searches[index].resume(state.network, self.keep)
        searches[index].step(state, run)
        state.generation += 1
        if not epoch:
            state.message = _unvisited(len(searches) - 1 - index)
        if self.epochs is not None:
            state.finished = state.generation == self.epochs * len(searches) * self.generations
        return {"epoch": epoch, "block": index}


def _unvisited(count: int) -> str:
    advice = "block(s) were never visited. Raise the budget, or lower generations."
    return f"{count} {advice}" if count else ""

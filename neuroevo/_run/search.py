"""An optimizer at work on one block of a network; and on all of it, as a strategy."""

from dataclasses import dataclass

import numpy as np

from neuroevo._network.network import Network
from neuroevo._optimizer.base import Optimizer
from neuroevo._partitions import blocks_of, whole
from neuroevo._problems.base import Scorer
from neuroevo._run.context import Run
from neuroevo._run.strategy import State, Strategy
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError


class BlockSearch:
    """A running copy of an optimizer that moves one block while the other genes stay frozen."""

    def __init__(self, optimizer: Optimizer, network: Network, block: Indices, run: Run) -> None:
        self.block = block
        self.optimizer = optimizer.start(self._genes_of(network), run.rng)
        self._score: Scorer | None = None

    def step(self, state: State, run: Run) -> None:
        """One generation. A candidate better than `state.network` is installed in it."""
        if self._score is None:
            self._score = run.scorer(state.network, self.block)
        genes = np.asarray(self.optimizer.ask())
        if genes.ndim != 2 or not len(genes):
            raise InputError(
                f"{type(self.optimizer).__name__}.ask() must return an array of shape "
                f"(population, {len(self.block)}), not {genes.shape}."
            )
        losses = self._score(genes)
        best = losses.argmin()
        if losses[best] < state.loss:
            state.offer(state.network.with_genes(self.block, genes[best]), float(losses[best]))
        self.optimizer.tell(genes, losses)

    def pause(self) -> None:
        """Drop what was cached of the other genes, which are about to change."""
        self._score = None

    def resume(self, network: Network, keep: float) -> None:
        """Go on in a network whose other genes have changed. See `Optimizer.resume`."""
        self.pause()
        self.optimizer.resume(self._genes_of(network), keep)

    def _genes_of(self, network: Network) -> Floats:
        return network.weights[self.block].astype(np.float32)


@dataclass(kw_only=True)
class _WholeState(State):
    search: BlockSearch


class WholeGenome(Strategy[_WholeState]):
    """What `evolve` makes of a bare optimizer."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer

    def start(self, network: Network, run: Run) -> _WholeState:
        (block,) = blocks_of(network, whole)
        return _WholeState(network=network, search=BlockSearch(self.optimizer, network, block, run))

    def step(self, state: _WholeState, run: Run) -> None:
        state.search.step(state, run)

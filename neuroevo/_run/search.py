"""An optimizer at work on one block of a network; and on all of it, as a strategy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo._network.network import Network
from neuroevo._optimizer.base import Optimizer
from neuroevo._partitions import blocks_of, whole
from neuroevo._problems.scores import LossFunction as Scorer
from neuroevo._run.context import Run
from neuroevo._run.strategy import State, Strategy
from neuroevo._stored import stored
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError


@stored("BlockSearch")
class BlockSearch:
    """A running copy of an optimizer that moves one block while the other genes stay frozen."""

    def __init__(self, optimizer: Optimizer, network: Network, block: Indices, run: Run) -> None:
        self.block = block
        self.optimizer = optimizer.start(self._genes_of(network), run.rng)
        self._score: Scorer | None = None
        self._shift, self._lowest_told = 0.0, math.inf

    def step(self, state: State, run: Run, *, changed: bool = False) -> None:
        """One generation. A candidate better than `state.network` is installed in it.

        On a noisy problem, what the optimizer recommends is installed, with an estimated loss.

        Args:
            changed: Whether other genes have changed since the last step or `resume`. What the
                optimizer remembers is then scored again, as it always is on a noisy problem.
        """
        optimizer, noisy = self.optimizer, run.problem.noisy
        if noisy:
            score = run.on(run.problem.sample(run.rng)).scorer(state.network, self.block)
        elif changed or self._score is None:
            score = self._score = run.scorer(state.network, self.block)
        else:
            score = self._score
        genes = self._checked("ask", optimizer.ask(), at_least=1)
        parts = [genes]
        if noisy or changed:
            remembered = optimizer.remembered()
            old = state.network.weights[None, self.block] if remembered is None else remembered
            parts.append(self._checked("remembered", old, at_least=0))
        centre = optimizer.recommend()
        if centre is not None and run.remaining > sum(map(len, parts)):
            parts.append(self._checked("recommend", np.asarray(centre)[None], at_least=1))
        scored = genes if len(parts) == 1 else np.concatenate(parts)
        losses = score(scored)
        best, count = losses.argmin(), len(genes)
        loss = float(losses[best])
        if loss < (math.inf if noisy else state.loss):
            state.network, state.loss = state.network.with_genes(self.block, scored[best]), loss
            state.estimated = noisy
        if noisy or changed:
            self._bring_up_to_date(losses[count : count + len(parts[1])], remembered is None)
        self._lowest_told = min(self._lowest_told, loss + self._shift)
        optimizer.tell(genes, losses[:count] + self._shift if self._shift else losses[:count])
        if (
            noisy
            and centre is not None
            and np.isfinite(centre := np.asarray(optimizer.recommend())).all()
        ):
            state.network = state.network.with_genes(self.block, centre)
            state.loss, state.estimated = float(losses[-1]), True

    def _bring_up_to_date(self, losses: Floats, by_shift: bool) -> None:
        if by_shift:
            shift = self._lowest_told - float(losses[0])
            self._shift = shift if math.isfinite(shift) else 0.0
        elif len(losses):
            self.optimizer.rescored(losses)

    def _checked(self, method: str, returned: Floats, at_least: int) -> Floats:
        genes = np.asarray(returned)
        if genes.ndim != 2 or len(genes) < at_least or genes.shape[1] != len(self.block):
            raise InputError(
                f"{type(self.optimizer).__name__}.{method}() must return rows of "
                f"{len(self.block)} genes, as an array of shape (population, {len(self.block)}), "
                f"not {genes.shape}."
            )
        return genes

    def pause(self) -> None:
        """Drop what was cached of the other genes."""
        self._score = None

    def resume(self, network: Network, keep: float) -> None:
        """Go on in a network whose other genes have changed. See `Optimizer.resume`."""
        self._score, self._shift, self._lowest_told = None, 0.0, math.inf
        self.optimizer.resume(self._genes_of(network), keep)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_score": None}

    def _genes_of(self, network: Network) -> Floats:
        return network.weights[self.block].astype(np.float32)


@stored("WholeGenome.state")
@dataclass(kw_only=True)
class _WholeState(State):
    search: BlockSearch


@stored("WholeGenome", options=("optimizer",), added={"default_budget": 10_000})
class WholeGenome(Strategy[_WholeState]):
    """What `evolve` makes of a bare optimizer."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer

    def start(self, network: Network, run: Run) -> _WholeState:
        (block,) = blocks_of(network, whole)
        return _WholeState(network=network, search=BlockSearch(self.optimizer, network, block, run))

    def step(self, state: _WholeState, run: Run) -> None:
        state.search.step(state, run)

    def __repr__(self) -> str:
        return repr(self.optimizer)

"""An optimizer as a strategy for all of a network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network
from neuroevo.networks.partitions import blocks_of, whole
from neuroevo.optimizers.base import Optimizer
from neuroevo.run.run import Run
from neuroevo.run.search import BlockSearch
from neuroevo.run.state import State
from neuroevo.run.strategy import Strategy


@stored("WholeGenome.state")
@dataclass(kw_only=True)
class _WholeState(State[Evolvable]):
    search: BlockSearch


@stored("WholeGenome", options=("optimizer",), added={"default_budget": 10_000})
class WholeGenome(Strategy[_WholeState]):
    """What `evolve` makes of a bare optimizer."""

    network_types = (Evolvable,)
    seeks_finite_start = True

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer

    def preferred_start(self, drawn: Evolvable) -> Evolvable:
        """Zeros in place of drawn weights, if it likes. With hidden units, they are a saddle."""
        is_built_in = isinstance(drawn, Network | Graph)
        if self.optimizer.starts_from_zeros() and is_built_in and len(drawn.genes_by_layer()) == 1:
            return drawn.with_genes(np.arange(drawn.n_genes), 0.0)
        return drawn

    def start(self, network: Evolvable, run: Run) -> _WholeState:
        (block,) = blocks_of(network, whole)
        return _WholeState(network=network, search=BlockSearch(self.optimizer, network, block, run))

    def step(self, state: _WholeState, run: Run) -> Mapping[str, float]:
        return state.search.step(state, run)

    def __repr__(self) -> str:
        return repr(self.optimizer)

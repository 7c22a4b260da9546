"""A grower in the style of FlexNet (Mohraz and Protzel). It follows only a summary of that work."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from neuroevo import Network, checks
from neuroevo.storage import stored
from neuroevo_strategies.growth.base import Grower
from neuroevo_strategies.topology.docstrings import with_inherited_entries
from neuroevo_strategies.topology.search import Search, Trained, option
from neuroevo_strategies.topology.surgery import genes_of, with_new_unit

__all__ = ["FlexNet"]


@with_inherited_entries
@stored("FlexNet", options="all")
@dataclass(kw_only=True, eq=False, repr=False)
class FlexNet(Grower):
    """Add units one at a time, in whichever hidden layer, old or new, lowers the error most.

    The method follows a summary of the work of Mohraz and Protzel (1996). A candidate unit is
    linked to every earlier and every later layer, and the whole network is trained briefly with it.
    The best candidate stays and training goes on, with no weight frozen. Growth ends when the
    network meets the error bound.

    The strategy builds its own network, which has shortcuts. It takes only the inputs, the outputs
    and the activations from the given network, whose hidden layers serve only to derive a bound. It
    needs a table.

    Args:
        pool: The number of candidates for each new unit. Half of them try a new last hidden layer,
            and the others try an existing one, drawn at random.
        candidate_epochs: The number of epochs for which each candidate is trained.
    """

    pool: int = option(6, checks.integer, at_least=1)
    candidate_epochs: int = option(100, checks.integer, at_least=1)

    def grow(self, network: Network, search: Search) -> Trained:
        rng, last, candidates = search.rng, len(network.layers), []
        for index in range(self.pool):
            layer = last if last == 1 or index % 2 == 0 else int(rng.integers(1, last))
            grown, unit = with_new_unit(network, layer, own_layer=layer == last)
            genes = np.flatnonzero(genes_of(grown, unit))
            # Small outgoing weights leave what was learnt almost as it is.
            spread = np.where(grown.targets[genes] == unit, 1.0, 0.1)
            grown = grown.with_genes(genes, rng.uniform(-spread, spread))
            candidates.append(search.retrain(grown, self.candidate_epochs, self.candidate_epochs))
        return self.settle(min(candidates, key=lambda trained: trained.loss).network, search)

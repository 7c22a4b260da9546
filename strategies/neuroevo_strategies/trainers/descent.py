"""What Rprop and Levenberg-Marquardt share: a descent of the summed error plus weight decay."""

import math
from dataclasses import dataclass
from typing import Self

from neuroevo import Derivatives, Floats, Network, Run, State

__all__: list[str] = []


@dataclass(kw_only=True)
class Descent(State):
    """The best network is the one with the lowest `objective`, which includes the decay."""

    derivatives: Derivatives
    genes: Floats
    objective: float = math.inf

    @classmethod
    def of(cls, network: Network, run: Run) -> Self:
        derivatives = run.derivatives(network)
        genes = network.weights[derivatives.block]
        return cls(network=network, derivatives=derivatives, genes=genes)

    def keep(self, genes: Floats, loss: float, objective: float) -> None:
        self.network = self.network.with_genes(self.derivatives.block, genes)
        self.loss, self.objective = loss, objective

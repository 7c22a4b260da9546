"""What Rprop and Levenberg-Marquardt share: a descent of the summed error plus weight decay."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo import Derivatives, Floats, Network, Run, State

__all__: list[str] = []


@dataclass(kw_only=True)
class Descent(State):
    """The best network is the one with the lowest `objective`, which includes the decay."""

    genes: Floats
    objective: float = math.inf

    @classmethod
    def of(cls, network: Network, run: Run) -> Self:
        state = cls(network=network, genes=network.weights[network.mask])
        state.derivatives(run)
        return state

    def derivatives(self, run: Run) -> Derivatives:
        if "derivatives" not in self.cache:
            self.cache["derivatives"] = run.derivatives(self.network)
        derivatives: Derivatives = self.cache["derivatives"]
        return derivatives

    def keep(self, genes: Floats, loss: float, objective: float) -> None:
        self.network = self.network.with_genes(np.flatnonzero(self.network.mask), genes)
        self.loss, self.objective = loss, objective

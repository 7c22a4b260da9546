"""What Rprop and Levenberg-Marquardt share: a descent of the summed error plus weight decay."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo import Derivatives, Floats, Network, Run, State


@dataclass(kw_only=True)
class Descent(State):
    """The state of a descent.

    Attributes:
        genes: The live genes where the descent stands.
        objective: The summed error plus the decay, of `network`. That is the lowest yet.
    """

    genes: Floats
    objective: float = math.inf

    @classmethod
    def of(cls, network: Network, run: Run) -> Self:
        """Make the first state, and refuse a network or a problem without derivatives."""
        state = cls(network=network, genes=network.weights[network.mask])
        state.derivatives(run)
        return state

    def derivatives(self, run: Run) -> Derivatives:
        """Return the derivatives of this topology, which are made once."""
        if "derivatives" not in self.cache:
            self.cache["derivatives"] = run.derivatives(self.network)
        derivatives: Derivatives = self.cache["derivatives"]
        return derivatives

    def keep(self, genes: Floats, loss: float, objective: float) -> None:
        """Make these live genes the best network."""
        self.network = self.network.with_genes(np.flatnonzero(self.network.mask), genes)
        self.loss, self.objective = loss, objective

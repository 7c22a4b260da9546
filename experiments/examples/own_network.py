"""A kind of network of your own: Gaussian bumps, whose centres and heights evolve in turn."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

from neuroevo import Evolvable, Regression, evolve
from neuroevo_strategies import Layered


@dataclass(frozen=True, eq=False)
class Bumps(Evolvable):
    weights: np.ndarray  # The centres, and then the heights.
    n_inputs = n_outputs = 1

    def with_genes(self, block, genes):
        weights = self.weights.copy()
        weights[block] = genes
        return Bumps(weights)

    def genes_by_layer(self):
        return np.split(np.arange(self.n_genes), 2)

    def __call__(self, X):
        centres, heights = np.split(self.weights, 2)
        return np.exp(-((X - centres) ** 2)) @ heights[:, None]


x = np.linspace(-3, 3, 50)[:, None]
start = Bumps(np.r_[np.linspace(-3, 3, 4), np.zeros(4)])
result = evolve(Layered("cma-es"), start, Regression(x, np.sin(x)), budget=2000, seed=0)
print(f"loss {result.loss:.4f}")

plt.plot(x, np.sin(x), ".", x, result.network(x))
plt.legend(["sin x", "Four bumps"])
plt.savefig("own_network.png")

"""A partition of your own: the weights that leave each unit, and then all the biases."""

import numpy as np

from neuroevo import Network, evolve
from neuroevo_experiments import load_split, plot_convergence
from neuroevo_strategies import Layered


def by_source(network):
    """`sources` has the unit that each gene reads, and -1 for a bias."""
    return [np.flatnonzero(network.sources == unit) for unit in np.unique(network.sources)[::-1]]


strategy = Layered("cma-es", by_source, generations=10, order="random")
result = evolve(strategy, Network([4, 6, 3]), load_split("iris").problem(), budget=3000, seed=0)
print(f"loss {result.loss:.4f}")
plot_convergence({"CMA-ES, by source": result.history}).figure.savefig("own_partition.png")

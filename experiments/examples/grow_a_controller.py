"""NEAT grows a network that balances two poles, and writes it as C."""

import matplotlib.pyplot as plt

from neuroevo import DoublePole, Network, evolve
from neuroevo_experiments import plot_network, plot_species

poles = DoublePole()
result = evolve("neat", Network([poles.inputs, poles.outputs]), poles, seed=0)
print(f"{result.status} after {result.evaluations:,} evaluations: {result.network}")
poles.policy(result.network).export("poles.c", "c")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plot_species(result, left)
plot_network(result.network, right)
plt.savefig("grow_a_controller.png")

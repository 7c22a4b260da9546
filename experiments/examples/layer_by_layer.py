"""PSO and CMA-ES on a deep network, whole and block by block, beside a gradient trainer."""

from neuroevo import Network, evolve
from neuroevo_experiments import load_split, plot_convergence
from neuroevo_strategies import Layered

strategies = {
    "PSO": "pso",
    "PSO by layer": Layered("pso"),
    "CMA-ES by neuron": Layered("cma-es", "by_neuron", generations=5),
    "Rprop, with gradients": "rprop",
}
problem, network = load_split("breast-cancer").problem(), Network([30, 8, 8, 8, 2])
histories = {
    label: [evolve(strategy, network, problem, 4000, seed).history for seed in range(5)]
    for label, strategy in strategies.items()
}
plot_convergence(histories).figure.savefig("layer_by_layer.png")

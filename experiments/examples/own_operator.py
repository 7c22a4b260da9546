"""A mutation of your own in the GA, beside one of DEAP's crossovers."""

from deap import tools

from neuroevo import Network, evolve
from neuroevo_experiments import load_split, plot_convergence
from neuroevo_strategies import GA


def cauchy_mutation(genes, rng, scale):
    """An operator with an `rng` parameter gets the whole population, (population, genes)."""
    return genes + scale * rng.standard_cauchy(genes.shape)


ga = GA(population=30)
ga.register("mutate", cauchy_mutation, scale=0.01)
ga.register("mate", tools.cxTwoPoint)

result = evolve(ga, Network([4, 6, 3]), load_split("iris").problem(), budget=3000, seed=0)
print(f"loss {result.loss:.4f}")
plot_convergence({"GA, Cauchy mutation": result.history}).figure.savefig("own_operator.png")

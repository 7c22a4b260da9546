"""NSGA-II with NEAT's mutations finds the best network of each size, with no gradient."""

import matplotlib.pyplot as plt

from neuroevo import Classification, Network, evolve
from neuroevo_experiments import load_split, plot_front, plot_network
from neuroevo_strategies import NSGA2

wine = load_split("wine", seed=0)
problem = Classification(wine.X_train, wine.y_train)
front = evolve(NSGA2(["loss", "links"]), Network([13, 3]), problem, 20_000, seed=0).front

small = front[front.measures["links"] <= 6][0]  # A front is sorted by its first objective.
print(f"{small.network}: {problem.score(small.network, wine.X_test, wine.y_test):.0%} right")
problem.model(small.network).export("wine.c", "c")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plot_front(front, left)
plot_network(small.network, right)
plt.savefig("error_against_links.png")

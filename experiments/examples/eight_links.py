"""The best network of eight links for a table, and what each smaller or larger size scores."""

import matplotlib.pyplot as plt

from neuroevo import Network, evolve
from neuroevo_experiments import load_split, plot_curve, plot_network
from neuroevo_strategies import Shrink

wine = load_split("wine")
problem, start = wine.problem(loss="log_loss"), Network([13, 12, 3], shortcuts=True)
result = evolve(Shrink(max_weights=8), start, problem, seed=0)
print(f"test accuracy {problem.score(result.network, wine.X_test, wine.y_test):.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plot_curve(result.curve, left, chosen=result.network, score="accuracy")
plot_network(result.network, right, input_names=wine.input_names)
plt.savefig("eight_links.png")

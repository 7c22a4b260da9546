"""A problem of your own: fit a sine on points that are drawn afresh for each generation."""

import matplotlib.pyplot as plt
import numpy as np

from neuroevo import Network, Problem, Regression, evolve


class Sine(Problem):
    noisy = True

    def __init__(self, points=32):
        self.points = points

    def sample(self, rng):
        """Return the problem on which all the candidates of one generation are scored."""
        x = rng.uniform(-3, 3, (self.points, 1))
        return Regression(x, np.sin(x))

    def block_scorer(self, network, block):
        """Score on fixed points. Calls outside a search, such as `evaluate`, use this."""
        return self.sample(np.random.default_rng(0)).scorer(network, block)


result = evolve("openai-es", Network([1, 8, 1]), Sine(), budget=10_000, seed=0)
print(f"loss {result.loss:.4f}")

x = np.linspace(-3, 3, 50)[:, None]
plt.plot(x, np.sin(x), ".", x, result.network(x))
plt.legend(["sin x", "The network"])
plt.savefig("own_problem.png")

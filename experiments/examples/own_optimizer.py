"""An optimizer of your own. own_study.toml compares it with others by name."""

import numpy as np

from neuroevo import Network, Optimizer, evolve
from neuroevo_experiments import load_split, plot_convergence
from neuroevo_strategies import Layered


class HillClimber(Optimizer):
    """The step size grows after a generation that finds a lower loss, and otherwise shrinks."""

    def __init__(self, population=10, sigma=0.1):
        self.population, self.sigma = population, sigma

    def setup(self, x0):
        self.best, self.lowest, self.step = x0, np.inf, self.sigma

    def ask(self):
        return self.best + self.rng.normal(0, self.step, (self.population, len(self.best)))

    def tell(self, genes, losses):
        gained = losses.min() < self.lowest
        self.step *= 1.1 if gained else 0.9
        if gained:
            self.best, self.lowest = genes[losses.argmin()], losses.min()


if __name__ == "__main__":  # A study imports this file, and must not start this run.
    problem = load_split("wine").problem()
    result = evolve(Layered(HillClimber()), Network([13, 8, 3]), problem, budget=3000, seed=0)
    print(f"loss {result.loss:.4f}")
    plot_convergence({"Climber, by layer": result.history}).figure.savefig("own_optimizer.png")

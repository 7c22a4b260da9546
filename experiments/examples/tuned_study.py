"""Your optimizer against three others on your task: tuned, tested, and reported in out/."""

import numpy as np

from neuroevo import Fitness, Network, Optimizer
from neuroevo_experiments import Setting, Study, plot_study_convergence


class Climber(Optimizer):
    def __init__(self, sigma=0.1):
        self.population, self.sigma = 10, sigma

    def setup(self, x0):
        self.best, self.step = x0, self.sigma

    def ask(self):  # The first candidate is the best so far.
        return self.best + self.rng.normal(0, self.step, (10, len(self.best))) * (np.c_[:10] > 0)

    def tell(self, genes, losses):
        self.best = genes[losses.argmin()]
        self.step *= 1.1 if losses.argmin() else 0.9

    def history_row(self):
        return {"step size": self.step}


def wave(seed):
    train, test = np.random.default_rng(seed).uniform(-3, 3, (2, 40, 1))
    problem = Fitness(lambda net: np.abs(net(train) - np.sin(train)).max())
    return Setting(Network([1, 5, 1]), problem, lambda net: -np.abs(net(test) - np.sin(test)).max())


sigmas = {"sigma": [0.03, 0.1, 0.3, 1.0]}
strategies = {"Climber": {"kind": Climber, "tune": sigmas}, "GA": {"kind": "ga", "tune": sigmas}}
strategies["CMA-ES"] = {"kind": "cma-es", "tune": sigmas}
strategies["PSO"] = {"kind": "pso", "tune": {"inertia": [0.4, 0.6, 0.73], "population": [15, 40]}}
study = Study(seeds=12, budget=2000, tune_runs=24, task=[{"problem": wave}], strategy=strategies)
results = study.run("out", jobs=2, progress=True)
print(*results.verdict.headline, "See out/report.html.")
plot_study_convergence(results.histories)[0].figure.savefig("tuned_study.png")

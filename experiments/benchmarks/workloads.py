"""The four workloads, and the way that everything here is timed."""

import statistics
import time
from typing import NamedTuple

import numpy as np

SPREAD, INERTIA, PULL = 0.25, 0.73, 1.5


class Workload(NamedTuple):
    data: str
    sizes: list
    population: int
    generations: int

    @property
    def budget(self):
        return self.population * self.generations

    @property
    def title(self):
        return f"{self.data} {'-'.join(map(str, self.sizes))}"

    def arrays(self):
        """Standardised inputs, and labels."""
        from sklearn import datasets

        X, y = getattr(datasets, f"load_{self.data}")(return_X_y=True)
        return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12), y


IRIS = Workload("iris", [4, 3, 3], 15, 2000)
WINE = Workload("wine", [13, 30, 20, 3], 15, 400)
CANCER = Workload("breast_cancer", [30, 40, 40, 30, 2], 15, 136)
DIGITS = Workload("digits", [64, 64, 32, 10], 128, 10)
WORKLOADS = {workload.data: workload for workload in (IRIS, WINE, CANCER, DIGITS)}


def show_blas():
    """A BLAS that runs an older processor's kernel would flatter every ratio against NumPy."""
    from threadpoolctl import threadpool_info

    blas = next(x for x in threadpool_info() if x["user_api"] == "blas")
    print(f"BLAS: {blas['internal_api']} {blas['version']}, {blas.get('architecture')} kernel\n")


def race(runs, repeats=9):
    """Seconds and outcomes of each `run(seed)`, by name, after a warm-up.

    The runs alternate, so that a busy machine slows them alike.
    """
    seconds, outcomes = {name: [] for name in runs}, {name: [] for name in runs}
    for seed in range(repeats + 1):
        for name, run in runs.items():
            began = time.perf_counter()
            outcome = run(seed)
            if seed:
                seconds[name].append(time.perf_counter() - began)
                outcomes[name].append(outcome)
    return seconds, outcomes


def ratio(above, below):
    """The median of paired ratios, with their range."""
    ratios = np.divide(above, below)
    return f"{statistics.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"

"""Growth with the rows, the population and the genes; memory; and the command line's start."""

import subprocess
import sys
import tracemalloc
from statistics import median

import numpy as np
from workloads import race, ratio

from neuroevo import Classification, Network, evolve
from neuroevo_strategies import PSO

# Prints the peak of resident memory, in MB, beyond what the data and the imports took.
MILLION_ROWS = """
import numpy as np, psutil, resource, sys
from neuroevo import Classification, Network, evolve
X = np.random.default_rng(0).standard_normal((1_000_000, 50))
X.flags.writeable, y = sys.argv[1] == "writeable", (X[:, 0] > 0).astype(int)
before = psutil.Process().memory_info().rss
strategy = {"kind": "layered", "generations": 1, "optimizer": {"kind": "pso", "population": 256}}
evolve(strategy, Network([50, 32, 16, 2]), Classification(X, y), 3 * 256, 0)
print(round((1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6))
"""


def runner(rows=2000, population=30, hidden=20, generations=20):
    X = np.random.default_rng(0).standard_normal((rows, 50))
    problem, network = Classification(X, X[:, 0] > 0), Network([50, hidden, 2])
    return lambda seed: evolve(PSO(population), network, problem, generations * population, seed)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True)


def history_bytes(hidden):
    run = runner(rows=16, population=4, hidden=hidden, generations=1000)
    run(0)
    tracemalloc.start()
    history = run(0).history
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held // history.generations


if __name__ == "__main__":
    print("| case | figure |\n| --- | --- |")
    for name, base in (("rows", 20_000), ("population", 100), ("hidden", 100)):
        seconds, _ = race({k: runner(**{name: k * base}, generations=10) for k in (1, 10)}, 5)
        growth = ratio(seconds[10], seconds[1])
        print(f"| Time for {name} = {10 * base:,} against {base:,} | {growth} |")
    small, large = history_bytes(10), history_bytes(1000)
    for kind in ("writeable", "read-only"):
        megabytes = python("-c", MILLION_ROWS, kind).stdout.strip()
        print(f"| Memory beyond {kind} data: 1,000,000 x 50, population 256 | {megabytes} MB |")
    print(f"| History's bytes a generation, at 532 and 53,002 genes | {small}, {large} |")
    seconds, _ = race({"help": lambda _: python("-m", "neuroevo_experiments", "--help")}, 5)
    print(f"| `neuroevo --help` | {median(seconds['help']):.2f} s |")

"""neuroevo against itself: partitions, pruning, threads, the kernel, and the cost of variation."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits
from workloads import CANCER, DIGITS, IRIS, WINE, race, ratio, show_blas

from neuroevo import Classification, Network, by_neuron, evolve, make_strategy
from neuroevo_strategies import DE, PSO, Layered

PROBLEM = Classification(*CANCER.arrays())
NETWORK = PROBLEM.prepare(Network(CANCER.sizes)).initialized(0)


def show(case, figure):
    print(f"| {case} | {figure} |", flush=True)


def runner(strategy, budget, network=NETWORK, problem=PROBLEM):
    return lambda seed: evolve(strategy, network, problem, budget, seed)


def partitions():
    budget = 255 * 112  # Whole passes over the 4 layers, and over the 112 units.
    strategies = {"whole": PSO(), "layer": "gilt-pso", "neuron": Layered(PSO(), by_neuron, keep=1)}
    seconds, _ = race({name: runner(x, budget) for name, x in strategies.items()}, 5)
    show("GILT-PSO against PSO", ratio(seconds["whole"], seconds["layer"]))
    show("By neuron against by layer", ratio(seconds["layer"], seconds["neuron"]))


def pruned():
    links = np.random.default_rng(0).permutation(NETWORK.links)
    networks = {"dense": NETWORK, "sparse": NETWORK.without(links[: len(links) * 9 // 10])}
    for name, budget in (("pso", 3000), ("rprop", 500)):
        seconds, _ = race({k: runner(name, budget, x) for k, x in networks.items()})
        show(f"90% pruned against dense, {name}", ratio(seconds["dense"], seconds["sparse"]))


def kernel():
    """Only the products of real rows and links count, though the kernel also does the rest."""
    score = PROBLEM.scorer(NETWORK, np.arange(NETWORK.n_genes))
    genes = np.tile(NETWORK.weights.astype(np.float32), (1500, 1))
    square = np.random.default_rng(0).random((2048, 2048), dtype=np.float32)
    seconds, _ = race({"ours": lambda _: score(genes), "sgemm": lambda _: square @ square})
    ours = 2e-9 * len(genes) * PROBLEM.rows * NETWORK.n_weights / np.array(seconds["ours"])
    sgemm = 2e-9 * len(square) ** 3 / np.array(seconds["sgemm"])
    show(f"The kernel against sgemm at {median(sgemm):.0f} GFLOP/s", ratio(ours, sgemm))


def tanh():
    """What the kernel saves with the identity in its place."""
    genes = np.tile(NETWORK.weights.astype(np.float32), (1500, 1))
    networks = {name: NETWORK.replace(activation=name) for name in ("tanh", "identity")}
    scorers = {k: PROBLEM.scorer(x, np.arange(x.n_genes)) for k, x in networks.items()}
    seconds, _ = race({name: lambda _, score=x: score(genes) for name, x in scorers.items()})
    saved = np.subtract(seconds["tanh"], seconds["identity"])
    show("The share of tanh in the kernel's time", ratio(saved, seconds["tanh"]))


def diverging():
    """With an inertia of 1, weights pass 10,000 within a hundred generations."""
    for workload in (IRIS, WINE):
        network, problem = Network(workload.sizes), Classification(*workload.arrays())
        seconds, _ = race({x: runner(PSO(inertia=x), 6000, network, problem) for x in (0.73, 1.0)})
        title = f"Time of a diverging swarm against a steady one, {workload.data}"
        show(title, ratio(seconds[1.0], seconds[0.73]))


def threads():
    """Two separate runs at once show what the machine's two cores can give at that moment."""
    network, (X, y) = Network(DIGITS.sizes), DIGITS.arrays()
    problems = {n: Classification(X, y, n_jobs=n) for n in (1, 2)}
    for strategy in (PSO(128), DE(128)):
        runs = {n: runner(strategy, 2560, network, x) for n, x in problems.items()}
        with ThreadPoolExecutor(2) as pool:
            runs["both"] = lambda seed, run=runs[1], pool=pool: list(pool.map(run, [seed] * 2))
            seconds, results = race(runs, 21)
        for one, two in zip(results[1], results[2], strict=True):
            assert (one.network, one.counts) == (two.network, two.counts)
        name = type(strategy).__name__
        show(f"Two threads against one, {name} on Digits", ratio(seconds[1], seconds[2]))
        show("Two such runs side by side", ratio(np.multiply(seconds[1], 2), seconds["both"]))


def variation():
    score = PROBLEM.scorer(NETWORK, np.arange(NETWORK.n_genes))
    for name in ("pso", "ga", "de", "sep-cma-es", "openai-es"):
        search = make_strategy(name).start(NETWORK.weights.astype(np.float32), 0)
        varying, scoring = np.zeros((2, 10))
        for generation in range(300):
            began = time.perf_counter()
            genes = search.ask()
            asked = time.perf_counter()
            losses = score(genes)
            scored = time.perf_counter()
            search.tell(genes, losses)
            varying[generation // 30] += time.perf_counter() - scored + asked - began
            scoring[generation // 30] += scored - asked
        show(f"Time varying against time scoring, {name}", ratio(varying[1:], scoring[1:]))


if __name__ == "__main__":
    show_blas()
    print("| case | ratio (range) |\n| --- | --- |")
    with threadpool_limits(1):
        for benchmark in (partitions, pruned, kernel, tanh, diverging, threads, variation):
            benchmark()

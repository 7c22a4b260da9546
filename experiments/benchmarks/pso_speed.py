"""Evaluations a second of whole PSO runs on Wine 13-30-20-3: neuroevo against pyswarms.

Both get one thread, 15 particles, the same coefficients, data and budget. The runs alternate, so
that a busy machine slows both alike.
"""

import contextlib
import logging
import statistics
import tempfile
import time

import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from neuroevo import Classification, Network, evolve
from neuroevo_strategies import PSO

PARTICLES, GENERATIONS, REPEATS = 15, 200, 15

X, y = load_wine(return_X_y=True)
X = scale(X)
problem = Classification(X, y)
network = problem.prepare(Network([13, 30, 20, 3])).initialized(0)
inputs, targets = X.T.astype(np.float32), problem.targets(network).T.astype(np.float32)


def batched_loss(positions):
    """The whole swarm's losses in float32, with one stacked matrix product for each layer."""
    genes, values = positions.astype(np.float32), inputs
    for layer in network.layers:
        matrices = genes[:, layer.genes].reshape(len(genes), layer.width, -1)
        values = np.ascontiguousarray(matrices[:, :, :-1]) @ values
        values += matrices[:, :, -1:]
        if layer is not network.layers[-1]:
            np.tanh(values, out=values)
    values = np.exp(values - values.max(axis=1, keepdims=True))
    values /= values.sum(axis=1, keepdims=True)
    return np.square(values - targets).mean(axis=(1, 2))


def run_neuroevo(seed):
    return evolve(PSO(PARTICLES), network, problem, PARTICLES * GENERATIONS, seed).loss


def run_pyswarms(seed):
    from pyswarms.single import GlobalBestPSO

    np.random.seed(seed)
    start = network.weights + np.random.uniform(-0.25, 0.25, (PARTICLES, network.n_genes))
    options = {"w": 0.73, "c1": 1.5, "c2": 1.5}
    swarm = GlobalBestPSO(PARTICLES, network.n_genes, options, init_pos=start)
    return swarm.optimize(batched_loss, GENERATIONS, verbose=False)[0]


def main():
    np.testing.assert_allclose(batched_loss(network.weights[None]), problem.evaluate(network), 1e-5)
    rates, losses = {run_neuroevo: [], run_pyswarms: []}, {run_neuroevo: [], run_pyswarms: []}
    for seed in range(REPEATS + 1):
        for run in rates:
            began = time.perf_counter()
            losses[run].append(run(seed))
            rates[run].append(PARTICLES * GENERATIONS / (time.perf_counter() - began))
    for run in rates:  # The first run of each only warms up.
        rate, loss = statistics.median(rates[run][1:]), statistics.median(losses[run][1:])
        print(f"{run.__name__[4:]:<10} {rate:>9,.0f} evaluations a second, loss {loss:.1e}")
    ratios = np.divide(rates[run_neuroevo], rates[run_pyswarms])[1:]
    print(f"ratio      {np.median(ratios):.1f} (from {ratios.min():.1f} to {ratios.max():.1f})")


if __name__ == "__main__":
    logging.disable()
    # pyswarms writes a log file where it runs.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), threadpool_limits(1):
        main()

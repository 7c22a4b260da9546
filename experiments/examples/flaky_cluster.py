"""A simulator that sometimes raises, crashes or hangs, on a Dask cluster of this machine."""

import os
import random
import time

import matplotlib.pyplot as plt
from distributed import LocalCluster

from neuroevo import Fitness, Network, evolve


def simulator(network, rng):
    """Steer a boat to a buoy through waves, and return its mean distance from the buoy."""
    position, speed, distances = rng.choice([-1.0, 1.0]), 0.0, []
    for wave in rng.normal(0, 0.02, 60):
        speed += wave + 0.1 * min(max(network([position, speed])[0], -1), 1)
        position += 0.2 * speed
        distances.append(abs(position))
    return sum(distances) / len(distances)


def flaky_simulator(network, rng):
    mishap = random.SystemRandom().random()
    if mishap < 0.005:
        time.sleep(3600)
    if mishap < 0.015:
        os._exit(1)
    if mishap < 0.1:
        raise ConnectionError("the licence server is busy")
    return simulator(network, rng)


if __name__ == "__main__":
    arguments = {"strategy": "cma-es", "network": Network([2, 1]), "budget": 160, "seed": 0}
    # Each of the two threads gives its calls to a process that is free to die.
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        problem = Fitness(flaky_simulator, noisy=True, executor=cluster, timeout=1, retries=4)
        flaky = evolve(problem=problem, **arguments)
    sound = evolve(problem=Fitness(simulator, noisy=True), **arguments)
    print(f"{flaky.failed} evaluations failed. The same network: {flaky.network == sound.network}")

    plt.plot(sound.history["evaluations"], sound.history["loss"], label="Sound, in one process")
    plt.plot(flaky.history["evaluations"], flaky.history["loss"], "o", label="Flaky, on a cluster")
    plt.gca().set(xlabel="Evaluations", ylabel="Mean distance from the buoy", yscale="log")
    plt.legend()
    plt.savefig("flaky_cluster.png")

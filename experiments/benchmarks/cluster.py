"""How well one run uses a Dask cluster, and what handing out a call costs. It takes five minutes.

The calls sleep, so two cores can stand for many workers. A slot's use is the time that the calls
slept, over the slots times the whole run's wall-clock time, with its start and its last checks.
"""

import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from distributed import Client, LocalCluster

from neuroevo import Fitness, Network, evolve
from neuroevo_strategies import GA

NETWORK = Network([8, 16, 4])


def sleeper(shortest, longest):
    def fn(network):
        own = np.random.default_rng(np.frombuffer(network.weights.tobytes(), np.uint32))
        time.sleep(seconds := own.uniform(shortest, longest))
        return {"loss": float(np.square(network.weights).sum()), "slept": seconds}

    return fn


def use(client, slots, population, generations, seconds, noisy=False, **options):
    """Return the use over the whole run, and within its generations after the first."""
    slept = []

    class Timed(Fitness):
        def block_scorer(self, network, block):
            scorer = super().block_scorer(network, block)

            def score(genes):
                slept.append(
                    (scores := scorer.scores(genes)).measures["slept"].sum() * (len(genes) > 1)
                )
                return scores

            return score

    problem = Timed(sleeper(*seconds), executor=client, noisy=noisy, **options)
    budget = (population + 2 * noisy) * generations + 10 * noisy
    began = time.perf_counter()
    result = evolve(GA(population), NETWORK, problem, budget, seed=0)
    whole, ends = time.perf_counter() - began, result.history["seconds"][:generations]
    each = [x for x in slept if x]
    return sum(each) / (slots * whole), sum(each[2:]) / (slots * (ends[-1] - ends[1]))


def cost(**options):
    """Return the milliseconds that a call of no length takes, once the workers have started."""
    result = evolve(GA(256), NETWORK, Fitness(sleeper(0, 0), **options), 256 * 7, seed=0)
    return 1000 * np.median(np.diff(result.history["seconds"])[1:]) / 256


def cluster_of(workers, threads):
    options = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return LocalCluster(n_workers=workers, threads_per_worker=threads, **options)


def main():
    print(f"A call in this process: {cost():.2f} ms; with n_jobs=2: {cost(n_jobs=2):.2f} ms")
    with ProcessPoolExecutor(2) as pool:
        print(f"On a ProcessPoolExecutor: {cost(executor=pool):.2f} ms")
    with cluster_of(8, 1) as cluster, Client(cluster) as client:
        plain, guarded = cost(executor=client), cost(executor=client, timeout=60)
        print(f"On Dask: {plain:.2f} ms; with a timeout: {guarded:.2f} ms")
        for options in ({}, {"noisy": True}, {"timeout": 60, "retries": 1}):
            whole, within = use(client, 8, 64, 12, (0.05, 0.5), **options)
            print(f"8 slots, 50 to 500 ms, {options}: {whole:.1%}; in a generation {within:.1%}")
    for slots, lengths in ((100, (0.1, 0.5, 2)), (1000, (2, 15))):
        with cluster_of(4, slots // 4) as cluster, Client(cluster) as client:
            for seconds in lengths:
                _, within = use(client, slots, slots, 4, (seconds, seconds))
                print(f"{slots} slots and candidates, {seconds} s each: {within:.1%}")


if __name__ == "__main__":
    main()

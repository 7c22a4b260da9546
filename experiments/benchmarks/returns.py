"""What policies earn, on seeds from 0. Their settings were chosen on seeds from 1000.

    python returns.py [CASE ...]

A return is the mean over 100 new episodes in Gymnasium itself, or 20 on MuJoCo. Each run has one
core, and all cases together take about 45 minutes of one.
"""

import math
import sys
import time

import numpy as np
from joblib import Parallel, delayed

from neuroevo import Control, DoublePole, Network, Recurrent, evolve
from neuroevo_experiments import delayed_recall
from neuroevo_strategies import ARS, CMAES


def pendulum(seed):
    began, game = time.perf_counter(), Control("Pendulum-v1", episodes=16)
    result = evolve(ARS(32), Network([3, 16, 1]), game, 150_000, seed, max_seconds=27)
    return {"seconds": time.perf_counter() - began, "return": game.score(result.network)}


def trained(name, strategy, episodes, steps, seed, network=None, **options):
    """It stops while one more generation and its ten last episodes would still fit the steps."""
    game = Control(name, normalize=True, training_options=options)
    network = network or Network([game.inputs, game.outputs], output="identity", bias=False)
    stop = [lambda so_far: so_far.counts["steps"] + 1000 * (strategy.population + 11) > steps]
    return evolve(strategy, network, game, episodes, seed, callbacks=stop)


def scored(name, *runs):
    """The last run's return, and the steps of all."""
    steps = sum(run.counts["steps"] for run in runs)
    return {"steps": steps, "return": Control(name).score(runs[-1].network, 20)}


def swimmer(seed):
    return scored("Swimmer-v5", trained("Swimmer-v5", ARS(), 1000, math.inf, seed))


def hopper(seed):
    """One start in three stalls, so three race. The best goes on, and ends on the true reward."""
    name, seeds = "Hopper-v5", iter(range(5 * seed, 5 * seed + 5))
    steady = ARS(sigma=0.03, final_sigma=0.03, learning_rate=0.012, final_rate=0.012)
    runs = [trained(name, steady, 10**6, 350_000, next(seeds), healthy_reward=0) for _ in range(3)]
    best = min(runs, key=lambda run: run.loss).network
    runs.append(trained(name, steady, 10**6, 550_000, next(seeds), best, healthy_reward=0))
    left = 2_000_000 - sum(run.counts["steps"] for run in runs)
    settling = ARS(sigma=0.02, final_sigma=0.015, learning_rate=0.006)
    return scored(name, *runs, trained(name, settling, 600, left, next(seeds), runs[-1].network))


def cheetah(seed):
    strategy = ARS(32, elite=4, sigma=0.03, final_sigma=0.03, learning_rate=0.02, final_rate=0.006)
    return scored("HalfCheetah-v5", trained("HalfCheetah-v5", strategy, 6500, 6_500_000, seed))


def balanced(pole, network, seed):
    strategy = CMAES(sigma=0.5, min_sigma=0.25, restarts=True, growth=1)
    result = evolve(strategy, network, pole, 100_000, seed)
    return {"solved": result.status == "target", "evaluations": result.evaluations}


def pole(seed):
    return balanced(DoublePole(), Network([6, 6, 1], bias=False), seed)


def blind_pole_1(seed):
    return balanced(DoublePole(velocities=False), Recurrent([3, 1, 1], bias=False), seed)


def blind_pole_3(seed):
    return balanced(DoublePole(velocities=False), Recurrent([3, 3, 1], bias=False), seed)


def recall(seed):
    scores = {}
    for name, recurrent in (("with memory", True), ("without", False)):
        task = delayed_recall(seed, recurrent=recurrent)
        result = evolve(CMAES(sigma=0.5), task.network, task.problem, 2000, seed)
        scores[name] = task.test(result.network)
    return scores


SEEDS = {pole: 50, blind_pole_1: 50, blind_pole_3: 50, recall: 10, pendulum: 9}
SEEDS |= {swimmer: 5, hopper: 3, cheetah: 3}

if __name__ == "__main__":
    for case, seeds in SEEDS.items():
        if case.__name__ in (sys.argv[1:] or [case.__name__]):
            rows = Parallel(-1)(delayed(case)(seed) for seed in range(seeds))
            print(f"{case.__name__}, {seeds} seeds")
            for name in rows[0]:
                values = np.array([row[name] for row in rows], dtype=float)
                spread = f"from {values.min():,.6g} to {values.max():,.6g}"
                middle = f"mean {values.mean():,.6g}, median {np.median(values):,.6g}"
                print(f"  {name}: {middle}, {spread}", flush=True)

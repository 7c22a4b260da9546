"""Archives on one core: against pyribs, in the maze, under noise, and by their size.

Give "pyribs", "long", "maze", "noise" or "scaling" to run only those parts.
"""

import os
import sys
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Before any library starts its threads.

import numpy as np

from neuroevo import Maze, Members, Network, Run, evolve
from neuroevo_experiments._tasks.landscapes import Sphere
from neuroevo_strategies import CMAES, CMAMAE, MAPElites, Novelty

SPHERE, ROBOT = Sphere(), Network([7, 6, 2])
FLOOR = {"x": (0, 100, 20), "y": (0, 100, 20)}


def ours(seed, budget, kind=CMAMAE, side=100, **options):
    search = kind(dict.fromkeys("xy", (-256, 256, side)), worst_loss=0, **options)
    return evolve(search, SPHERE.network(), SPHERE, budget, seed).archive.qd_score


def theirs(seed, budget, es):
    from ribs.archives import GridArchive
    from ribs.emitters import EvolutionStrategyEmitter
    from ribs.schedulers import Scheduler

    shape = {"solution_dim": 100, "dims": [100, 100], "ranges": [(-256, 256)] * 2}
    soft = GridArchive(**shape, learning_rate=0.01, threshold_min=0, seed=seed)
    paper = {"sigma0": 0.5, "ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
    emitters = [
        EvolutionStrategyEmitter(soft, x0=np.zeros(100), es=es, batch_size=36, seed=k, **paper)
        for k in range(15 * seed, 15 * seed + 15)
    ]
    search = Scheduler(soft, emitters, result_archive=GridArchive(**shape))
    for _ in range(budget // 540):
        scores = SPHERE.scores_at(search.ask())
        search.tell(-scores.losses, np.column_stack([scores.measures[x] for x in "xy"]))
    return search.result_archive.stats.qd_score


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def pyribs():
    print("The sphere, 270,000 evaluations, means of 5 seeds: the QD score in thousands")
    sides = {
        "pyribs's CMA-MAE": lambda *call: theirs(*call, "cma_es"),
        "pyribs's with sep-CMA-ES": lambda *call: theirs(*call, "sep_cma_es"),
        "CMAMAE": ours,
        "CMAMAE with CMA-ES": lambda *call: ours(*call, optimizer=CMAES(36, sigma=0.5)),
        "MAPElites": lambda *call: ours(*call, MAPElites),
    }
    for side in sides.values():
        side(0, 2000)
    runs = [[timed(side, seed, 270_000) for side in sides.values()] for seed in range(5)]
    means = np.mean(runs, axis=0)
    for name, (score, seconds) in zip(sides, means, strict=True):
        print(f"{name:26}{score / 1000:.0f} in {seconds:.2f} s, {means[0, 1] / seconds:.1f}x")


def long():
    scores = [round(ours(seed, 5_400_000) / 1000) for seed in range(3)]
    print(f"The sphere, 5,400,000 evaluations: the QD scores in thousands are {scores}")


def maze():
    print("The maze, 100,000 evaluations, 10 seeds: the evaluations to the goal")
    problem, novel = Maze(), (Novelty(name, ["x", "y"]) for name in ("ga", "neat"))
    for search in (*novel, MAPElites(FLOOR), CMAMAE(FLOOR), "ga", CMAES(restarts=True), "cma-es"):
        runs = [evolve(search, ROBOT, problem, 100_000, k, target_loss=5) for k in range(10)]
        spent = np.array([x.evaluations if x.status == "target" else np.inf for x in runs])
        print(f"{search}: {np.isfinite(spent).sum()} solved, median {np.median(spent):,.0f}")


def noise():
    print("The maze with noise, 100,000 evaluations, 10 seeds: the reported QD score's error")
    problem = Maze(noise=0.05)
    for kind in (MAPElites, CMAMAE):
        errors = []
        for seed in range(10):
            archive = evolve(kind(FLOOR, worst_loss=125), ROBOT, problem, 100_000, seed).archive
            run = Run(Maze(noise=0.05, episodes=100), None, np.random.default_rng([seed, 1]))
            scores = run.score(archive.networks)
            fresh = Members(archive.networks, scores.losses, scores.measures)
            errors.append(archive.qd_score / archive.emptied().added(fresh).qd_score - 1)
        print(f"{kind.__name__}: {np.mean(errors):+.1%}, {min(errors):+.1%} to {max(errors):+.1%}")


def scaling():
    print("The time with ten times as many, twice over")
    cases = {
        "cells, MAPElites": lambda k: ours(0, 50_000, MAPElites, (100, 316, 1000)[k]),
        "cells, CMAMAE": lambda k: ours(0, 50_000, CMAMAE, (100, 316, 1000)[k]),
        "population, MAPElites": lambda k: ours(0, 2000 * 10**k, MAPElites, population=100 * 10**k),
        "population, CMAMAE": lambda k: ours(0, 10_800 * 10**k, population=36 * 10**k),
        "population, Novelty": lambda k: evolve(
            Novelty({"kind": "ga", "population": 100 * 10**k}, ["x", "y"]),
            *(SPHERE.network(), SPHERE, 2000 * 10**k, 0),
        ),
        "centroids, MAPElites": lambda k: evolve(
            MAPElites(dict.fromkeys("xy", (-256, 256)), centroids=500 * 10**k),
            *(SPHERE.network(), SPHERE, 50_000, 0),
        ),
    }
    for name, case in cases.items():
        _, *seconds = (timed(case, k)[1] for k in (0, 0, 1, 2))
        print(f"{name:24}{seconds[1] / seconds[0]:.1f}x, {seconds[2] / seconds[1]:.1f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pyribs, long, maze, noise, scaling)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""Fronts on one core: against pymoo, on Pendulum, and by the size of the population.

Give "pymoo", "pendulum" or "scaling" to run only those parts.
"""

import os
import sys
import time

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Before any library starts its threads.

import moocore
import numpy as np

from neuroevo import Front, Members, Network, Run, evolve
from neuroevo_experiments._tasks.landscapes import DTLZ2, ZDT
from neuroevo_experiments._tasks.pendulum_torque import pendulum_torque
from neuroevo_strategies import NSGA2, NSGA3, SMSEMOA

BUDGET, SEEDS = 25_000, range(11)
PROBLEMS = {"zdt1": ZDT(1), "zdt3": ZDT(3), "zdt4": ZDT(4), "dtlz2": DTLZ2()}


def ours(kind, name, seed, budget=BUDGET, **options):
    problem, objectives = PROBLEMS[name], ["f1", "f2", "f3"][: 2 + (name == "dtlz2")]
    search = kind(objectives, bounds=problem.bounds, **options)
    return evolve(search, problem.network(seed), problem, budget, seed).front.points


def theirs(kind, name, seed, budget=BUDGET):
    from pymoo.algorithms.moo import nsga2, nsga3, sms
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem
    from pymoo.util.ref_dirs import get_reference_directions

    problem = get_problem(name, n_var=PROBLEMS[name].genes)
    if kind is NSGA3:
        parts = 99 if problem.n_obj == 2 else 12
        lines = get_reference_directions("das-dennis", problem.n_obj, n_partitions=parts)
        search = nsga3.NSGA3(lines, pop_size=100)
    else:
        search = (nsga2.NSGA2 if kind is NSGA2 else sms.SMSEMOA)(pop_size=100)
    return minimize(problem, search, ("n_eval", budget), seed=seed).F


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def pymoo():
    print(f"Medians of {len(SEEDS)} seeds: our hypervolume, pymoo's, and their time over ours")
    for name in PROBLEMS:
        for kind in (NSGA2, NSGA3, SMSEMOA):
            for side in (ours, theirs):
                side(kind, name, 0, 300)
            runs = [[timed(side, kind, name, seed) for side in (ours, theirs)] for seed in SEEDS]
            reference = [1.1] * runs[0][0][0].shape[1]
            volumes = [[moocore.hypervolume(x, ref=reference) for x, _ in pair] for pair in runs]
            own, other = np.median(volumes, axis=0)
            speed = np.median([second[1] / first[1] for first, second in runs])
            print(f"{name:6}{kind.__name__:8}{own:.4f} {other:.4f} {own / other:7.2%} {speed:.1f}x")


def on_fresh_starts(front, episodes, seed):
    """The hypervolume of the same networks by their means over new episodes."""
    run = Run(pendulum_torque(episodes), None, np.random.default_rng([seed, episodes]))
    scores = run.score(front.networks)
    fresh = Members(front.networks, scores.losses, scores.measures)
    return Front(front.objectives).added(fresh).hypervolume([1300, 1]) / 1300


def pendulum():
    print("Pendulum, 8 episodes in an evaluation, 20 seeds: the hypervolume on 100 fresh starts")
    search, network = NSGA2(["loss", "torque"]), Network([3, 8, 1])
    fronts = [evolve(search, network, pendulum_torque(), BUDGET, k).front for k in range(20)]
    reported = np.array([front.hypervolume([1300, 1]) / 1300 for front in fronts])
    for episodes in (100, 5000):
        fresh = np.array([on_fresh_starts(x, episodes, k) for k, x in enumerate(fronts)])
        errors = reported / fresh - 1
        misses = np.count_nonzero(np.abs(errors) > 0.05)
        print(
            f"{episodes} episodes: median {np.median(fresh):.3f}, from {fresh.min():.3f} to "
            f"{fresh.max():.3f}. The reported one is off by {errors.mean():+.1%} on average, by at "
            f"most {np.abs(errors).max():.1%}, and by over 5% in {misses} runs."
        )


def scaling():
    print("The time for 20 generations with ten times the population")
    for name in ("zdt1", "dtlz2"):
        for kind in (NSGA2, NSGA3, SMSEMOA):
            sizes = 100, 100, 1000, 10_000
            _, *seconds = (timed(ours, kind, name, 0, 20 * n, population=n)[1] for n in sizes)
            first, second = np.divide(seconds[1:], seconds[:-1])
            print(f"{name:6}{kind.__name__:8}1,000: {first:.1f}x, 10,000: {second:.1f}x")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("pymoo", "pendulum", "scaling"):
        {"pymoo": pymoo, "pendulum": pendulum, "scaling": scaling}[part]()

"""How often the 95% intervals hold the truth, on simulated results of ten seeds.

python experiments/benchmarks/intervals.py [TRIALS] [SEED]
"""

import sys

import numpy as np
from scipy import stats

from neuroevo_experiments import (
    expected_running_time,
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    success_rate,
)
from neuroevo_experiments._statistics.pairs import mean_interval

SEEDS, MANY, BUDGET = 10, 400_000, 10_000
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: -rng.exponential(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(3, size),
    "two modes": lambda rng, size: rng.normal(0, 0.4, size) + 2 * (rng.random(size) < 0.4),
    "ties": lambda rng, size: rng.binomial(12, 0.7, size) / 2,
}


def across_tasks(shape, tasks, trials, rng):
    def draw(runs):
        shared = rng.normal(0, 0.3, (runs, tasks)) if shape != "ties" else 0
        return (
            SHAPES[shape](rng, (runs, tasks)) + shared + np.arange(tasks) / 2 + x for x in (0.5, 0)
        )

    own, rival = draw(MANY)
    cut = np.quantile(own, 0.4)
    other = np.roll(rival, 1, axis=0)
    truths = {
        "interquartile mean": stats.trim_mean(own, 0.25, axis=None),
        "probability of improvement": np.mean((own > other) + (own == other) / 2),
        "performance profile": np.mean(own > cut),
        "mean difference": 0.5,
    }
    hits = dict.fromkeys(truths, 0)
    for _ in range(trials):
        own, rival = draw(SEEDS)
        intervals = (
            interquartile_mean(own)[1:],
            probability_of_improvement(own, rival)[1:],
            performance_profile(own, [cut])[1:, 0],
            mean_interval(own[:, 0] - rival[:, 0]),
        )
        for name, (low, high) in zip(truths, intervals, strict=True):
            hits[name] += low <= truths[name] <= high
    return {name: count / trials for name, count in hits.items()}


def with_a_target(chance, spread, trials, rng):
    def draw(runs):
        needed = rng.lognormal(np.log(2000), spread, runs)
        solved = (rng.random(runs) < chance) & (needed <= BUDGET)
        return np.where(solved, needed, BUDGET), solved

    costs, solved = draw(MANY)
    truths = {"success rate": solved.mean(), "expected running time": costs.sum() / solved.sum()}
    hits = dict.fromkeys(truths, 0)
    for _ in range(trials):
        costs, solved = draw(SEEDS)
        intervals = success_rate(solved), expected_running_time(costs, solved, BUDGET)
        for name, (_, low, high) in zip(truths, intervals, strict=True):
            hits[name] += low <= truths[name] <= high
    return {name: count / trials for name, count in hits.items()}


if __name__ == "__main__":
    trials, seed = (int(x) for x in [*sys.argv[1:], *("2000", "0")[len(sys.argv) - 1 :]])
    rng = np.random.default_rng(seed)
    cases = [(across_tasks, shape, tasks) for shape in SHAPES for tasks in (2, 5, 10)]
    cases += [
        (with_a_target, p, spread) for p in (0.2, 0.35, 0.5, 0.7, 0.9, 1) for spread in (0.3, 1)
    ]
    for measure, *settings in cases:
        found = measure(*settings, trials, rng)
        print(settings, ", ".join(f"{name} {share:.3f}" for name, share in found.items()))

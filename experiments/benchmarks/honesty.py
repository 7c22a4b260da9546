"""What runs report on noisy problems, and how they leave a NaN start. It takes some minutes."""

import numpy as np
from joblib import Parallel, delayed

from neuroevo import (
    Control,
    Fitness,
    InputError,
    Network,
    check_run,
    evolve,
    make_strategy,
    strategy_names,
)

SEEDS = range(10)


def without_gradients():
    """Each strategy that can run on any function, given an optimizer as its trainer if need be."""
    short = {"trainer": "pso", "first_epochs": 100, "max_epochs": 60}
    for name in strategy_names():
        for options in ({}, short, {"stages": ["gilt-pso", "ga"]}):
            try:
                strategy = make_strategy(name, **options)
                check_run(strategy, Network([3, 2, 1]), Fitness(np.sum), 3000)
            except InputError:
                continue
            yield name, strategy
            break


def mean_on_noise(strategy, seed):
    rng = np.random.default_rng([seed, 1])
    noise = Fitness(lambda network: rng.normal(), noisy=True)
    return evolve(strategy, Network([3, 2, 1]), noise, 3000, seed).history["loss"].mean()


def is_stuck(strategy, seed):
    """The start lies at a distance of 2 from the valid half of the space."""
    normal = np.random.default_rng([seed, 2]).normal(size=11)
    start = Network([3, 2, 1], weights=2 * normal / np.linalg.norm(normal))

    def half(network):
        weights = np.resize(network.weights, 11)  # A topology search changes their number.
        return np.nan if weights @ normal > 0 else np.mean((weights + normal) ** 2)

    return not np.isfinite(evolve(strategy, start, Fitness(half), 3000, seed).loss)


def stopped_at_475(name, seed):
    game = Control("CartPole-v1")
    result = evolve(name, Network([4, 2]), game, 10_000, seed, target_loss=-475)
    return game.score(result.network), -result.loss, result.evaluations, result.status == "target"


if __name__ == "__main__":
    print("| strategy | history's mean on noise | farthest seed | stuck from NaN |")
    print("| --- " * 4 + "|")
    for name, strategy in without_gradients():
        means = [mean_on_noise(strategy, seed) for seed in SEEDS]
        stuck = sum(is_stuck(strategy, seed) for seed in SEEDS)
        print(f"| {name} | {np.mean(means):.2f} | {max(means, key=abs):.2f} | {stuck} |")
    print("\n| optimizer | stopped | reported | fresh episodes | worst seed | median episodes |")
    print("| --- " * 6 + "|")
    for name in ("ga", "pso", "de", "cma-es"):
        runs = Parallel(-1)(delayed(stopped_at_475)(name, seed) for seed in SEEDS)
        fresh, reported, spent, stopped = np.transpose(runs)
        reported, fresh = reported[stopped == 1], fresh[stopped == 1]
        print(
            f"| {name} | {stopped.sum():.0f} | {reported.mean():.0f} | {fresh.mean():.0f} "
            f"| {fresh.min():.0f} | {np.median(spent):,.0f} |",
            flush=True,
        )

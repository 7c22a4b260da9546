"""What policies earn, on seeds from 0. Their settings were chosen on seeds from 1000.

    python returns.py [CASE ...]

A return is the mean over 100 new episodes in Gymnasium itself, or 20 on MuJoCo. Each run has one
core, and all cases together take about 45 minutes of one.
"""

import itertools
import sys
import time

import numpy as np
from joblib import Parallel, delayed

from neuroevo import Control, DoublePole, Network, Recurrent, evolve
from neuroevo_experiments import delayed_recall
from neuroevo_strategies import ARS, CMAES, PGPE


def pendulum(seed):
    began, game = time.perf_counter(), Control("Pendulum-v1", episodes=16)
    result = evolve(ARS(32), Network([3, 16, 1]), game, 150_000, seed)
    return {"seconds": time.perf_counter() - began, "return": game.score(result.network)}


class Training:
    """Runs of a linear policy on one MuJoCo task, which share a budget of steps."""

    def __init__(self, name, budget, seed, bias=False):
        self.name, self.budget, self.bias = name, budget, bias
        self.steps, self.seeds = 0, itertools.count(10 * seed)

    def run(self, strategy, length, steps=None, after=None, **options):
        """Train on episodes of that length, for so many steps or else for all that are left."""
        game = Control(self.name, normalize=True, max_steps=length, training_options=options)
        linear = Network([game.inputs, game.outputs], output="identity", bias=self.bias)
        # A run finishes its last generation, and then plays ten episodes for its loss.
        steps = steps or self.budget - self.steps - length * (strategy.population + 11)
        network = after.network if after else linear
        result = evolve(strategy, network, game, seed=next(self.seeds), total_steps=steps)
        self.steps += result.counts["steps"]
        return result

    def best_of(self, starts, *arguments, **options):
        """Some starts find a poor gait, so several race."""
        runs = [self.run(*arguments, **options) for _ in range(starts)]
        return min(runs, key=lambda run: run.loss)

    def scored(self, result):
        assert self.steps <= self.budget
        return {"steps": self.steps, "return": Control(self.name).score(result.network, 20)}


def swimmer(seed):
    game = Control("Swimmer-v5", normalize=True)
    result = evolve(ARS(), Network([8, 2], output="identity", bias=False), game, 1000, seed)
    return {"steps": result.counts["steps"], "return": game.score(result.network, 20)}


def hopper(seed):
    """With the bonus for staying alive it learns to stand still, so only the last run has that."""
    training = Training("Hopper-v5", 2_000_000, seed)
    steady = ARS(16, elite=4, sigma=0.03, final_sigma=0.03, learning_rate=0.015, final_rate=0.015)
    best = training.best_of(3, steady, 1000, 250_000, healthy_reward=0)
    best = training.run(CMAES(population=20, sigma=0.05), 1000, 900_000, best, healthy_reward=0)
    settling = ARS(16, elite=8, sigma=0.015, final_sigma=0.012, learning_rate=0.006)
    return training.scored(training.run(settling, 1000, after=best))


def cheetah(seed):
    """Short episodes find a gait in fewer steps. Longer ones then make it last."""
    training = Training("HalfCheetah-v5", 6_500_000, seed, bias=True)
    best = training.best_of(3, PGPE(32, max_speed=0.15, sigma=0.08), 150, 800_000)
    best = training.run(PGPE(48, max_speed=0.1, sigma=0.05), 300, 3_000_000, after=best)
    return training.scored(training.run(PGPE(32, max_speed=0.04, sigma=0.03), 1000, after=best))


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


def auto_pole(seed):
    found = {}
    for name, bias in (("without biases", False), ("with biases", True)):
        network, task = Recurrent([3, 3, 1], bias=bias), DoublePole(velocities=False)
        result = evolve("auto", network, task, 30_000, seed)
        found[f"solved {name}"] = result.status == "target"
        found[f"evaluations {name}"] = result.evaluations
    return found


def auto_pendulum(seed):
    game, names = Control("Pendulum-v1", episodes=8), ("auto", "ars")
    networks = {x: evolve(x, Network([3, 16, 1]), game, 10_000, seed).network for x in names}
    return {f"{x} ends below -400": game.score(networks[x]) < -400 for x in names}


SEEDS = {pole: 50, blind_pole_1: 50, blind_pole_3: 50, recall: 10, pendulum: 9}
SEEDS |= {auto_pole: 20, auto_pendulum: 30, swimmer: 5, hopper: 5, cheetah: 5}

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
                if seeds <= 5:
                    print("    by seed: " + "; ".join(f"{x:,.0f}" for x in values))

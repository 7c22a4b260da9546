"""NEAT against neat-python 2 on one core, and its cost as the population grows.

neat-python has the settings of its own XOR example on both tasks, and stops at the first genome
that solves one.
"""

import configparser
import contextlib
import os
import statistics
import tempfile
import time

import neat
import numpy as np
from workloads import race, ratio

from neuroevo import DoublePole, Network, Regression, evolve
from neuroevo_experiments import xor
from neuroevo_strategies import NEAT

BUDGET, STEPS = 30_000, 100_000
CASES = [((0, 0), 0), ((0, 1), 1), ((1, 0), 1), ((1, 1), 0)]
POLES = DoublePole()


class Solved(Exception):
    pass


def their_config(inputs):
    genome = {"num_inputs": inputs, "num_hidden": 0, "num_outputs": 1}
    genome |= {"feed_forward": True, "initial_connection": "full"}
    genome |= {"compatibility_disjoint_coefficient": 1, "compatibility_weight_coefficient": 0.5}
    genome |= {"enabled_default": True, "enabled_mutate_rate": 0.01}
    genome |= {"enabled_rate_to_true_add": 0, "enabled_rate_to_false_add": 0}
    genome |= {"single_structural_mutation": False, "structural_mutation_surer": "default"}
    for part, rate in (("conn", 0.5), ("node", 0.2)):
        genome |= {f"{part}_add_prob": rate, f"{part}_delete_prob": rate}
    for part, only in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{part}_default": only, f"{part}_options": only, f"{part}_mutate_rate": 0}
    keys = ("init_mean", "init_stdev", "mutate_power", "mutate_rate", "replace_rate")
    for part, values in (
        ("weight", (0, 1, 0.5, 0.8, 0.1)),
        ("bias", (0, 1, 0.5, 0.7, 0.1)),
        ("response", (1, 0, 0, 0, 0)),
    ):
        genome |= {f"{part}_{key}": value for key, value in zip(keys, values, strict=True)}
        genome |= {f"{part}_min_value": -30, f"{part}_max_value": 30}
        genome[f"{part}_init_type"] = "gaussian"
    run = {"pop_size": 150, "fitness_criterion": "max", "fitness_threshold": 0}
    run |= {"no_fitness_termination": True, "reset_on_extinction": False}
    parser = configparser.ConfigParser()
    parser["NEAT"], parser["DefaultGenome"] = run, genome
    parser["DefaultSpeciesSet"] = {"compatibility_threshold": 3}
    stagnation = {"species_fitness_func": "max", "max_stagnation": 20, "species_elitism": 2}
    parser["DefaultStagnation"] = stagnation
    parser["DefaultReproduction"] = {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2}
    kinds = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    with tempfile.NamedTemporaryFile("w") as file:
        parser.write(file)
        file.flush()
        return neat.Config(neat.DefaultGenome, *kinds, file.name)


def xor_fitness(network):
    """Each of these gives the fitness, and whether the task is solved."""
    errors = [abs(network.activate(inputs)[0] - target) for inputs, target in CASES]
    return (4 - sum(errors)) ** 2, max(errors) < 0.5


def pole_fitness(network):
    """The same equations as ours, run as the plain Python that they are written in."""
    state = POLES.reset(None)
    for steps in range(STEPS):
        force = 20 * network.activate(POLES.observe(state))[0] - 10
        state, _, has_fallen = POLES.step(state, (force,))
        if has_fallen:
            return steps, False
    return STEPS, True


def theirs(inputs, fitness):
    """A run gives its evaluations, and whether it solved the task."""

    def run(seed):
        outcomes = []

        def score(genomes, config):
            for _, genome in genomes:
                genome.fitness, is_done = fitness(neat.nn.FeedForwardNetwork.create(genome, config))
                outcomes.append(is_done)
                if is_done:
                    raise Solved

        with contextlib.suppress(Solved):
            neat.Population(their_config(inputs), seed=seed).run(score, BUDGET // 150)
        return len(outcomes), outcomes[-1]

    return run


def ours(strategy, network, problem):
    def run(seed):
        result = evolve(strategy, network, problem, BUDGET, seed)
        return result.evaluations, result.status == "target"

    return run


def compare(title, network, problem, fitness, seeds):
    runs = {"neat-python": theirs(network.sizes[0], fitness)}
    runs |= {name: ours(name, network, problem) for name in ("neat", "neat-paper")}
    began = time.perf_counter()
    runs["neat"](0)
    print(
        f"\n{title}. This process's first run of ours took {time.perf_counter() - began:.1f} s.\n"
    )
    print("| | solved | mean evaluations | mean seconds | a second | speed | time to solve |")
    print("| --- |" + " ---: |" * 6)
    seconds, outcomes = race(runs, seeds)
    totals = {name: np.sum(outcomes[name], axis=0) for name in runs}
    speeds = {name: totals[name][0] / sum(seconds[name]) for name in runs}
    for name, (evaluations, solved) in totals.items():
        speed = speeds[name] / speeds["neat-python"]
        sooner = sum(seconds["neat-python"]) / sum(seconds[name])
        print(
            f"| {name} | {solved} of {seeds} | {evaluations / seeds:,.0f} | "
            f"{statistics.mean(seconds[name]):.3f} | {speeds[name]:,.0f} | {speed:.1f}x | "
            f"{sooner:.0f}x |",
            flush=True,
        )


def forty_generations(population):
    problem, strategy = Regression(*zip(*CASES, strict=True)), NEAT(population, species=10)
    stop = [lambda so_far: so_far.history.generations == 40]
    return lambda seed: evolve(strategy, Network([2, 1]), problem, 10**7, seed, callbacks=stop)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    compare("XOR", xor().network, xor().problem, xor_fitness, 20)
    compare("Double pole with velocities", Network([6, 1]), POLES, pole_fitness, 10)
    solved = [ours("neat", xor().network, xor().problem)(seed) for seed in range(100)]
    evaluations, count = np.sum(solved, axis=0)
    print(f"\nXOR, the defaults: {count} of 100 solved, in a mean of {evaluations / 100:,.0f}.")
    for base in (150, 1000):
        seconds, _ = race({k: forty_generations(k * base) for k in (1, 10)}, 5)
        print(f"Time for {10 * base:,} genomes against {base:,}: {ratio(seconds[10], seconds[1])}")

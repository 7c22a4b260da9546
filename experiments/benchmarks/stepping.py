"""One network's call, and one frame of a population, against neat-python 2 on one core.

The graphs are a population that NEAT has evolved, at the start of a run and later. neat-python gets
the same graphs as genomes, and their outputs are checked to be equal.
"""

import os
import statistics
import time

import neat
import numpy as np
from growing import their_config
from workloads import race, ratio

from neuroevo import DoublePole, Network, Population, Regression, evolve
from neuroevo.networks.graphs import together
from neuroevo_strategies import NEAT

MEMBERS, INPUTS, FRAMES = 150, 3, 200
# neat-python's activations multiply their sums by these numbers.
THEIRS = {"tanh": ("tanh", 2.5), "logistic": ("sigmoid", 5.0)}
CONFIG = their_config(INPUTS)
SEEN = np.random.default_rng(0).uniform(-1, 1, (MEMBERS, INPUTS))


def evolved(generations):
    """The population after so many generations of learning whether a product is positive."""
    problem = Regression(SEEN, 1.0 * (SEEN.prod(axis=1) > 0))
    stop = [lambda so_far: so_far.history.generations >= generations]
    network = Network([INPUTS, 1], output="logistic")
    result = evolve(NEAT(MEMBERS), network, problem, 10**7, seed=0, callbacks=stop)
    return together(result.population)  # This is the form in which NEAT has a generation scored.


def as_genome(graph):
    keys = [*range(-1, -INPUTS - 1, -1), *range(1, len(graph.hidden) + 1), 0]
    genome, steepness = neat.DefaultGenome(0), {}
    for key, name in zip(keys[INPUTS:], [*graph.hidden, graph.output], strict=True):
        node = genome.nodes[key] = neat.genes.DefaultNodeGene(key)
        node.activation, steepness[key] = THEIRS[name]
        node.aggregation, node.bias, node.response = "sum", 0.0, 1.0
    for source, target, weight in zip(graph.sources, graph.targets, graph.weights, strict=True):
        key, weight = (keys[source], keys[target]), float(weight) / steepness[keys[target]]
        if source < 0:
            genome.nodes[keys[target]].bias = weight
        else:
            link = neat.genes.DefaultConnectionGene(key, innovation=len(genome.connections))
            link.weight, link.enabled, genome.connections[key] = weight, True, link
    return genome


def created(genomes):
    return [neat.nn.FeedForwardNetwork.create(genome, CONFIG) for genome in genomes]


def table(title, runs, count):
    """Print each run's time for one of its `count` parts, and its speed against the first run."""
    seconds, _ = race({name: lambda seed, run=run: run() for name, run in runs.items()})
    print(f"\n| {title} | µs | speed |\n| --- | ---: | ---: |")
    for name, own in seconds.items():
        speed = ratio(next(iter(seconds.values())), own)
        print(f"| {name} | {statistics.median(own) / count * 1e6:,.2f} | {speed} |", flush=True)


def playing(calls, rows):
    """Each network in turn plays its frames."""

    def run():
        for call, row in zip(calls, rows, strict=True):
            for _ in range(FRAMES):
                call(row)

    return run


def stepping(networks, rows):
    def run():
        for network, row in zip(networks, rows, strict=True):
            memory = None
            for _ in range(FRAMES):
                _, memory = network.step(row, memory)

    return run


def framed(frame):
    return lambda: [frame() for _ in range(FRAMES // 4)]


def compare(graphs):
    genomes, rows, population = list(map(as_genome, graphs)), SEEN.tolist(), Population(graphs)
    theirs, ours = created(genomes), list(graphs)

    def each(calls):
        return [call(row) for call, row in zip(calls, rows, strict=True)]

    activates = [network.activate for network in theirs]
    np.testing.assert_allclose(each(ours), each(activates), atol=1e-12)
    np.testing.assert_allclose(population.step(SEEN), each(activates), atol=1e-12)
    hidden, links = np.mean([(len(x.hidden), x.n_weights) for x in ours], axis=0)
    print(
        f"\n## {len(ours)} graphs, with a mean of {hidden:.1f} hidden units and {links:.1f} links"
    )

    calls = {
        "neat-python's activate": playing(activates, rows),
        "net([a, b, c])": playing(ours, rows),
        "net((a, b, c))": playing(ours, list(map(tuple, rows))),
        "net([[a, b, c]])": playing(ours, [[row] for row in rows]),
        "net(array)": playing(ours, SEEN),
        "net.step([a, b, c], memory)": stepping(ours, rows),
    }
    table("one call", calls, MEMBERS * FRAMES)
    frames = {
        "neat-python's loop": lambda: each(activates),
        "population.step(array)": lambda: population.step(SEEN),
        "population.step(list of lists)": lambda: population.step(rows),
        "population.step(array[alive], alive), all alive": lambda: population.step(
            SEEN[alive], alive
        ),
    }
    alive = np.ones(MEMBERS, bool)
    table("one frame", {name: framed(frame) for name, frame in frames.items()}, FRAMES // 4)
    first_frames = {
        "neat-python's create and loop": lambda: each([x.activate for x in created(genomes)]),
        "population.step in a run": lambda: Population(graphs).step(SEEN),
        "Population(list of graphs).step": lambda: Population(ours).step(SEEN),
        "building and calling each graph": lambda: each(Population(graphs)),
    }
    table("set-up and the first frame", first_frames, 1)
    lives = {
        "neat-python": lambda: playing([x.activate for x in created(genomes)], rows)(),
        "net([a, b, c])": lambda: playing(Population(graphs), rows)(),
    }
    table(f"one call of {FRAMES}, with the set-up", lives, MEMBERS * FRAMES)


def other_kinds():
    networks = [Network([9, 24, 9], "relu").initialized(seed) for seed in range(MEMBERS)]
    policy = DoublePole().policy(Network([6, 8, 1]).initialized(0))
    population, seen = Population(networks), np.ones((MEMBERS, 9))
    runs = {
        "a call of a 9-24-9 ReLU Network": lambda: networks[0]([1.0] * 9),
        f"population.step of {MEMBERS} of those": lambda: population.step(seen),
        "a call of a 6-8-1 Policy": lambda: policy([0.1] * 6),
    }
    seconds, _ = race({name: lambda seed, run=run: framed(run)() for name, run in runs.items()})
    print("\n| other kinds | µs |\n| --- | ---: |")
    for name, own in seconds.items():
        print(f"| {name} | {statistics.median(own) / (FRAMES // 4) * 1e6:,.2f} |")


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    young = evolved(1)
    began = time.perf_counter()
    Population(young).step(SEEN)
    print(f"This process's first population.step took {time.perf_counter() - began:.2f} s.")
    compare(young)
    compare(evolved(40))
    other_kinds()

"""This checkout's speed against another's: `python against.py OTHER_CHECKOUT`.

Each has a process of its own on the same core, and their runs alternate.
"""

import os
import subprocess
import sys
from pathlib import Path

from workloads import CANCER, WORKLOADS, race, ratio

HERE = Path(__file__).resolve()


def cases():
    """The runs that `make bench` times, and one of each other kind."""
    import numpy as np

    from neuroevo import Classification, Control, Network, by_neuron, evolve
    from neuroevo_strategies import PSO, Layered

    def runner(strategy, network, problem, budget):
        return lambda seed: evolve(strategy, network, problem, budget, seed)

    runs = {
        f"PSO, {x.title}": runner(
            PSO(x.population), Network(x.sizes), Classification(*x.arrays()), x.budget
        )
        for x in WORKLOADS.values()
    }
    problem, network = Classification(*CANCER.arrays()), Network(CANCER.sizes).initialized(0)
    pruned = network.without(np.random.default_rng(0).permutation(network.links)[:3700])
    batches = Classification(*CANCER.arrays(), batch_size=64)
    return runs | {
        "GILT-PSO": runner("gilt-pso", network, problem, 4080),
        "By neuron": runner(Layered(PSO(), by_neuron, keep=1), network, problem, 8000),
        "Pruned, PSO": runner("pso", pruned, problem, 3000),
        "Pruned, Rprop": runner("rprop", pruned, problem, 500),
        "Rprop": runner("rprop", network, problem, 200),
        "ENZO": runner("enzo", Network([30, 4, 2]), problem, 3000),
        "Minibatches, PSO": runner("pso", network, batches, 3000),
        "Minibatches, OpenAI-ES": runner("openai-es", network, batches, 3000),
        "CartPole, GA": runner("ga", Network([4, 2]), Control("CartPole-v1", max_steps=20), 500),
    }


def serve():
    runs = cases()
    print("\t".join(runs), flush=True)
    for line in sys.stdin:
        name, seed = line.rstrip("\n").split("\t")
        runs[name](int(seed))
        print(flush=True)


def server(checkout):
    folders = (checkout, checkout / "strategies", checkout / "experiments")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, HERE, "--serve"], env=env, **pipes)


def asking(process, name):
    def run(seed):
        print(name, seed, sep="\t", file=process.stdin, flush=True)
        if not process.stdout.readline():
            sys.exit(f"{name} failed.")

    return run


def compare(other):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with server(HERE.parents[2]) as ours, server(other) as theirs:
        names, _ = (x.stdout.readline().rstrip("\n").split("\t") for x in (ours, theirs))
        print("| case | our time over theirs | theirs over theirs |\n| --- | --- | --- |")
        for name in names:
            runs = {"theirs": asking(theirs, name), "ours": asking(ours, name)}
            seconds, _ = race(runs | {"again": asking(theirs, name)}, 15)
            found = (ratio(seconds[x], seconds["theirs"]) for x in ("ours", "again"))
            print(f"| {name} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve()
    else:
        compare(Path(sys.argv[1]).resolve())

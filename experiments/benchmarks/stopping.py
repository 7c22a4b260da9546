"""Whole runs on one core against evosax's PSO, with and without stopping the losers early."""

import os
import sys
from statistics import median

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Before any library starts its threads.

import numpy as np
from contenders import evosax_histories
from workloads import CANCER, WORKLOADS, race, ratio

from neuroevo import Classification, Network, evolve
from neuroevo_strategies import DE, PSO, Layered


class FullPSO(PSO):
    def losses_to_beat(self):
        return None


class FullDE(DE):
    def losses_to_beat(self):
        return None


def cases():
    """A title, a workload, and the same strategy with and without stopping."""
    for workload in WORKLOADS.values():
        yield workload.title, workload, PSO(workload.population), FullPSO(workload.population)
    yield "GILT-PSO, breast_cancer", CANCER, "gilt-pso", Layered(FullPSO(), keep=1)
    long = CANCER._replace(generations=8 * CANCER.generations)
    yield "GILT-PSO, 16 epochs", long, "gilt-pso", Layered(FullPSO(), keep=1)
    yield "DE, breast_cancer", CANCER, DE(), FullDE()


def lead_to_same_loss(result, seconds, curve, their_seconds):
    """Their time over ours, to the higher of the two last losses. Their generations cost alike."""
    history, loss = result.history, max(result.loss, curve[-1])
    before_the_loop = seconds - result.seconds
    ours = before_the_loop + history["seconds"][np.argmax(history["loss"] <= loss)]
    return their_seconds * (np.argmax(curve <= loss) + 1) / len(curve) / ours


def compare(title, workload, stopping, full):
    X, y = workload.arrays()
    problem, network = Classification(X, y), Network(workload.sizes)

    def ours(strategy):
        return lambda seed: evolve(strategy, network, problem, workload.budget, seed)

    runs = {"on": ours(stopping), "off": ours(full), "evosax": evosax_histories(workload, X, y)}
    seconds, found = race(runs, 21)
    assert [x.network for x in found["on"]] == [x.network for x in found["off"]]
    rows = median(x.counts["rows"] / x.evaluations / len(X) for x in found["on"])
    leads = list(
        map(lead_to_same_loss, found["on"], seconds["on"], found["evosax"], seconds["evosax"])
    )
    cells = [
        title,
        f"{workload.budget / median(seconds['on']):,.0f}",
        ratio(seconds["evosax"], seconds["on"]),
        ratio(seconds["evosax"], seconds["off"]),
        f"{rows:.0%}",
        ratio(leads, 1),
        f"{median(x.loss for x in found['on']):.2g}, {median(x[-1] for x in found['evosax']):.2g}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| case | evaluations a second | lead | lead without stopping | rows read ", end="")
    print("| lead in time to the same loss | our loss, theirs |\n" + "| --- " * 7 + "|")
    for case in cases():
        if case[0].startswith(tuple(sys.argv[1:] or [""])):
            compare(*case)

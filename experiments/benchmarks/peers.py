"""Whole PSO runs on one core: neuroevo against evosax, pyswarms and plain DEAP."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Before any library starts its threads.

import numpy as np
from contenders import CONTENDERS, evosax_histories, first_positions, jax_loss, numpy_loss
from workloads import WORKLOADS, race, ratio, show_blas

from neuroevo import Classification, Network

SCRIPT = Path(__file__).resolve().with_name("contenders.py")


def check_same_loss(workload, X, y):
    genes = first_positions(workload, 0)[:2]
    ours = [Classification(X, y).evaluate(Network(workload.sizes, weights=x)) for x in genes]
    for loss in (numpy_loss(workload, X, y), *(jax_loss(workload, X, y, last) for last in (0, 1))):
        np.testing.assert_allclose(loss(genes), ours, rtol=1e-4)


def compare(workload):
    X, y = workload.arrays()
    check_same_loss(workload, X, y)
    runs = {name: contender(workload, X, y) for name, contender in CONTENDERS.items()}
    fastest = evosax_histories(workload, X, y)
    runs["evosax"] = lambda seed: fastest(seed)[-1]
    seconds, losses = race(runs)
    np.savez("data.npz", X=X, y=y)

    def process(name):
        command = [sys.executable, SCRIPT, name, workload.data, "data.npz"]
        return lambda seed: subprocess.run(command, check=True, capture_output=True)

    cold = race({name: process(name) for name in runs}, 3)[0]
    for name in runs:
        print(
            f"| {workload.title} | {name} | {workload.budget / median(seconds[name]):,.0f} "
            f"| {ratio(seconds[name], seconds['neuroevo']) if name != 'neuroevo' else ''} "
            f"| {median(losses[name]):.2g} | {median(cold[name]):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    logging.disable()
    show_blas()
    print("| workload | library | evaluations a second | neuroevo's lead | loss | process, s |")
    print("| --- " * 6 + "|")
    # pyswarms writes a log file where it runs.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in sys.argv[1:] or WORKLOADS:
            compare(WORKLOADS[name])

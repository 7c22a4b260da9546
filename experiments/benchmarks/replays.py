"""What the replays of a run cost, and how often they refuse a run that has not changed.

It takes about five minutes. `reuse.py` does the same for studies.
"""

import math
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from neuroevo import (
    Classification,
    Control,
    DoublePole,
    Fitness,
    InputError,
    Network,
    Recurrent,
    Sequences,
    Simulation,
    evolve,
)
from neuroevo.problems.control import control
from neuroevo.run import loop, run
from neuroevo.run.checkpoints import file

TRIALS = 200
CHECKS = [
    (loop, "check_repeats"),
    (loop, "verify_end"),
    (file, "renewed"),
    (run, "is_steady"),
    (Simulation, "_replay_if_due"),
    (Simulation, "audit_result"),
    (control, "_copies_play_alike"),
    (Control, "audit_result"),
]


def size(network):
    return float(network.weights @ network.weights)


def noisy(draw):
    """No seed fixes this noise."""
    return Fitness(lambda network: size(network) + draw(np.random.default_rng()), noisy=True)


def logistic_map(rounding):
    def loss(network):
        x = 0.3 + 0.1 * math.tanh(network.weights.sum()) * (1 + rounding)
        for _ in range(200):
            x = 4 * x * (1 - x)
        return x

    return Fitness(loss)


def lorenz_start(rng):
    return rng.normal(), rng.normal(), 25.0


def lorenz_step(state, push):
    x, y, z = state
    moved = x + 0.1 * (y - x) + 0.01 * push, y + 0.01 * (x * (28 - z) - y)
    return (*moved, z + 0.01 * (x * y - 8 / 3 * z)), -abs(x), False


def lorenz():
    return Simulation(lorenz_start, lorenz_step, actions=(-1, 1), max_steps=3000)


def long_sequences(kind=Sequences):
    rng = np.random.default_rng(0)
    return kind(list(rng.normal(size=(3, 400, 1))), rng.normal(size=3))


def pendulum_with_any_gravity():
    return gymnasium.make("Pendulum-v1", g=np.random.default_rng().uniform(8, 12))


def own_pendulum():
    return gymnasium.make("Pendulum-v1")


def unchanged():
    """By name: a network, the problem of the first call, and that of the second."""
    line, system, swing = Network([2, 1]), lorenz(), Control("Pendulum-v1", max_steps=50)
    own = long_sequences(type("Own", (Sequences,), {}))  # A subclass's losses are replayed.
    drawn = Control(pendulum_with_any_gravity, max_steps=10)
    crash = noisy(lambda rng: 100.0 * (rng.random() < 0.02))
    return {
        "Unseeded normal noise": (line, *[noisy(lambda rng: rng.normal())] * 2),
        "Unseeded Cauchy noise": (line, *[noisy(lambda rng: rng.standard_cauchy())] * 2),
        "A crash in one call of 50": (line, crash, crash),
        "Pendulum": (Network([3, 4, 1]), swing, swing),
        "An environment that no seed fixes": (Network([3, 1]), drawn, drawn),
        "The Lorenz system": (Network([3, 1]), system, system),
        "Sequences of 400 steps": (Recurrent([1, 8, 1], init_scale=3.0), own, own),
        "A chaotic loss, rounded otherwise": (line, logistic_map(0), logistic_map(1e-14)),
    }


def resumes(network, first, second, seed):
    """Whether the run goes on from mid-run, is repeated, and goes on with a larger budget."""
    stop = [lambda so_far: so_far.history.generations == 2]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.npz")
        evolve("ga", network, first, 100, seed, callbacks=stop, checkpoint=path)
        try:
            for problem, budget in ((second, 100), (first, 100), (second, 130)):
                evolve("ga", network, problem, budget, seed, checkpoint=path)
        except InputError:
            return False
    return True


def slowly(seconds, noise=0.0):
    def loss(network):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass
        return size(network) + noise * np.random.default_rng().normal()

    return Fitness(loss, noisy=bool(noise))


def timed():
    """By name: the first three arguments of `evolve`."""
    X, y = load_digits(return_X_y=True)
    rng, line = np.random.default_rng(0), Network([2, 1])
    large = Classification(rng.normal(size=(100_000, 20)), rng.integers(2, size=100_000))
    return {
        "Digits, PSO": ("pso", Network([64, 32, 10]), Classification(scale(X), y)),
        "100,000 rows, PSO": ("pso", Network([20, 16, 2]), large),
        "3 sequences of 400 steps, PSO": ("pso", Recurrent([1, 24, 1]), long_sequences()),
        "The same, separable CMA-ES": ("sep-cma-es", Recurrent([1, 24, 1]), long_sequences()),
        "A fitness of 1 ms": ("pso", line, slowly(0.001)),
        "The same, noisy": ("cma-es", line, slowly(0.001, noise=1.0)),
        "Pendulum, compiled": ("ars", Network([3, 16, 1]), Control("Pendulum-v1")),
        "Pendulum, in Gymnasium": ("ars", Network([3, 1]), Control("Pendulum-v1", compiled=False)),
        "An environment of your own": ("ars", Network([3, 1]), Control(own_pendulum)),
        "The Lorenz system": ("cma-es", Network([3, 4, 1]), lorenz()),
        "The double pole, NEAT": ("neat", Network([3, 1]), DoublePole(velocities=False)),
    }


def share_of_checks(arguments, seed, path):
    """The seconds in the checks over all other seconds of one run, and its count of replays."""
    spent, within = [], []

    def timing(function):
        def call(*given, **options):
            within.append(time.perf_counter())
            answer = function(*given, **options)
            seconds = time.perf_counter() - within.pop()
            spent.append(0 if within else seconds)  # One check may call another.
            return answer

        return call

    for owner, name in CHECKS:
        mock.patch.object(owner, name, timing(getattr(owner, name))).start()
    began = time.perf_counter()
    result = evolve(*arguments, seed=seed, max_seconds=1, checkpoint=path)
    seconds = time.perf_counter() - began
    mock.patch.stopall()
    return sum(spent) / (seconds - sum(spent)), result.replays


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(
        "| a run of one second | checks add | with a checkpoint | replays |\n" + "| --- " * 4 + "|"
    )
    for name, arguments in timed().items():
        evolve(*arguments, 200, 0)  # This compiles the kernels.
        with tempfile.TemporaryDirectory() as folder:
            plain = [share_of_checks(arguments, seed, None) for seed in range(5)]
            saved = [share_of_checks(arguments, seed, Path(folder, str(seed))) for seed in range(5)]
        (share, _), (with_file, replays) = np.median(plain, axis=0), np.median(saved, axis=0)
        print(f"| {name} | {share:.1%} | {with_file:.1%} | {replays:.0f} |", flush=True)
    print(f"\n| an unchanged run | resumes, of {TRIALS} |\n| --- | --- |")
    for name, case in unchanged().items():
        print(f"| {name} | {sum(resumes(*case, seed) for seed in range(TRIALS))} |", flush=True)

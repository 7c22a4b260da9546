"""`unit-es` against OpenAI-ES and scikit-learn, and networks in whole numbers against their rivals.

`python layering.py ROOT [PART ...]`, where ROOT holds the unpacked Debian packages that
`public_tables.py` names. The parts are sooner, digits, estimators, bits and deep. Together they
take about twelve minutes on one core.
"""

import itertools
import sys
import time
import warnings

import numpy as np
import pandas as pd
from public_tables import table
from shrinking import split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from neuroevo import Classification, Network, Variations, evolve
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo.networks import whole
from neuroevo_strategies import OpenAIES

# The six largest classification tables on which no default was chosen, apart from Digits.
TABLES = ("DNA", "segment-challenge", "credit-g", "Vowel", "Vehicle", "musk")
SEEDS, RIVALS_SECONDS = range(5), 3.0


def rows_of(name, seed):
    return split(*table(name, sys.argv[1]), seed)


def trained(strategy, rows, seed, budget=None, *, hidden=(32,), bits=None, kind=None, **options):
    """Return the test score and the result."""
    (X, y), test = rows
    problem = (kind or Classification)(X, y, "log_loss", batch_size=options.pop("batch", None))
    network = Network([X.shape[1], *hidden, len(problem.classes)], bits=bits)
    result = evolve(strategy, network, problem, budget, seed, **options)
    return problem.score(result.network, *test), result


def show(title, rows):
    frame = pd.DataFrame(rows).T
    frame.loc["mean"], frame.loc["median"] = frame.mean(), frame.median()
    print(f"\n{title}\n{frame.round(3).to_string()}", flush=True)


def rival(setting, rows, seed, seconds):
    """Run OpenAI-ES, with its sigma and learning rate falling to a fifth within the time."""
    population, batch, sigma, rate, decay = setting
    options = {"sigma": sigma, "learning_rate": rate, "decay": decay}
    _, trial = trained(OpenAIES(population, **options), rows, seed, batch=batch, max_seconds=0.05)
    generations = trial.history.generations * seconds / trial.seconds
    optimizer = OpenAIES(population, annealing=0.2 ** (1 / generations), **options)
    return trained(optimizer, rows, seed, batch=batch, max_seconds=seconds)[0]


def sooner():
    """OpenAI-ES is tuned for each table, on another split. `unit-es` has its defaults."""
    settings = [
        (*size, *steps, decay)
        for size, steps, decay in itertools.product(
            [(32, 64), (128, 128)], [(0.02, 0.003), (0.1, 0.01), (0.1, 0.03)], [0.02, 0.2]
        )
    ]
    found = {}
    for name in TABLES:
        tuning, splits = rows_of(name, 1000), [rows_of(name, seed) for seed in SEEDS]
        best = max(settings, key=lambda x: rival(x, tuning, 1000, RIVALS_SECONDS))
        target = np.mean([rival(best, x, k, RIVALS_SECONDS) for k, x in enumerate(splits)])
        row = found[name] = {"OpenAI-ES": target}
        for budget in (500 * 2 ** np.arange(0, 11, 0.5)).astype(int).tolist():
            runs = [trained("unit-es", x, k, budget) for k, x in enumerate(splits)]
            score, seconds = np.mean([(score, x.seconds) for score, x in runs], axis=0)
            if score >= target:
                break
        row |= {"unit-es": score, "seconds": seconds}
        row["sooner"] = RIVALS_SECONDS / seconds if score >= target else 0.0
        print(name, best, flush=True)
    show("The first budget at which unit-es has the mean test score of OpenAI-ES in 3 s", found)


def digits():
    for seconds in (0.1, 1.0):
        runs = [trained("unit-es", rows_of("digits", k), k, max_seconds=seconds) for k in range(10)]
        scores = np.sort([score for score, _ in runs])
        print(f"Digits 64-32-10 in {seconds} s: median {np.median(scores):.3f}", scores.round(3))


def fitted(estimator, name, seeds=range(10)):
    """Return the mean test score and the mean seconds of a fit."""
    found = []
    for seed in seeds:
        (train, test), began = rows_of(name, seed), time.perf_counter()
        estimator.set_params(random_state=seed).fit(*train)
        found.append((time.perf_counter() - began, estimator.score(*test)))
    return np.mean(found, axis=0)[::-1]


def estimators():
    former = {"kind": "openai-es", "population": 64, "learning_rate": 0.01, "decay": 0.1}
    for names, kind, theirs in (
        (TABLES, NeuroevoClassifier, MLPClassifier),
        (("Ozone", "cpu"), NeuroevoRegressor, MLPRegressor),
    ):
        found = {}
        for name in names:
            (ours, seconds), (other, others) = fitted(kind(), name), fitted(theirs(), name)
            budget = int(np.clip(150 * len(rows_of(name, 0)[0][1]), 10_000, 150_000))
            whole_genome = kind(former, budget=budget, batch_size=256, early_stopping=True)
            score, slow = fitted(whole_genome, name)
            found[name] = {"default": ours, "MLP": other, "time / MLP's": seconds / others}
            found[name] |= {"seconds": seconds, "OpenAI-ES": score, "its seconds": slow}
        show("The estimators' defaults, over ten splits", found)


class StraightThrough(Classification):
    """Gives `unit-es` backpropagation's slopes, which ignore the rounding. All else is the same."""

    def variations(self, network):
        inputs, targets = whole.rounded_inputs(self.X), self.targets(network)
        stairs = whole.staircase(network)

        def credit(genome, rows, noise, sigmas):
            weights = whole.rounded_weights(network, genome)
            first, last = (weights[x.genes].reshape(x.width, -1) for x in network.layers)
            read = np.column_stack([inputs[rows], np.ones(len(rows))])
            hidden = np.column_stack([whole.stepped(read @ first.T, *stairs), read[:, -1]])
            sums = hidden @ last.T
            powers = np.exp(sums - sums.max(axis=1, keepdims=True))
            errors = powers / powers.sum(axis=1, keepdims=True) - targets[rows]
            back = (errors @ last[:, :-1]) * (1 - hidden[:, :-1] ** 2)
            return len(noise) * np.r_[(back.T @ read).ravel(), (errors.T @ hidden).ravel()]

        return Variations(network, self.sample_weight, np.float64, np.zeros(2, bool), credit)


def bits():
    found = {}
    for name in ("digits", *TABLES):
        splits = []
        for seed in range(10):
            rows = rows_of(name, seed)
            score, result = trained("unit-es", rows, seed)
            row, problem = {"floats": score}, Classification(*rows[0])
            for n in (2, 4, 8):
                row[f"{n}: unit-es"], own = trained("unit-es", rows, seed, bits=n)
                row[f"{n}: rounded"] = problem.score(result.network.replace(bits=n), *rows[1])
                if n < 8:
                    row[f"{n}: STE"], other = trained(
                        "unit-es", rows, seed, bits=n, kind=StraightThrough
                    )
                    row["time / STE's"] = own.seconds / other.seconds
            splits.append(row)
        found[name] = pd.DataFrame(splits).mean()
    show("Mean test accuracy over ten splits", {name: found.pop(name) for name in TABLES})
    print(f"\nDigits\n{found['digits'].round(4).to_string()}")
    score, seconds = fitted(NeuroevoClassifier(bits=2), "digits")
    print(f"Digits by the classifier with 2 bits: {score:.3f} in {seconds:.1f} s", flush=True)


def deep():
    for depth in (1, 2, 4, 8):
        runs = [
            trained("unit-es", rows_of("digits", k), k, 200_000, hidden=[32] * depth) for k in SEEDS
        ]
        score, seconds = np.mean([(score, x.seconds) for score, x in runs], axis=0)
        print(f"Digits, {depth} hidden layers of 32: {score:.3f} in {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for strategy, n in (("unit-es", None), ("unit-es", 2), ("openai-es", None)):
            trained(strategy, rows_of("wine", 0), 0, 1000, bits=n, batch=64)  # This loads kernels.
        for part in sys.argv[2:] or ("sooner", "digits", "estimators", "bits", "deep"):
            globals()[part]()

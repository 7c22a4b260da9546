"""`shrink` on public tables, against L1 linear models, magnitude pruning and a dense MLP.

`python shrinking.py ROOT [TABLE.csv ...]`, where ROOT holds the unpacked Debian packages that
`public_tables.py` names. With `--tuning` it uses the tables that chose the defaults.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from public_tables import REPORTED, TUNING, table
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, lars_path
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from neuroevo import Classification, Network, Regression, evolve
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo_strategies.topology.surgery import cleaned

SPLITS = 5


def split(X, y, classifies, seed):
    X, test_X, y, test_y = train_test_split(
        X, y, test_size=0.25, random_state=seed, stratify=y if classifies else None
    )
    prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X)
    if not classifies:
        y, test_y = (y - y.mean()) / y.std(), (test_y - y.mean()) / y.std()
    return (prepare.transform(X), y), (prepare.transform(test_X), test_y)


def sparse_logistic(train, size):
    """The multinomial L1 model with the weakest penalty that leaves at most `size` weights."""
    low, high, best = -4.0, 2.0, None
    for _ in range(12):
        middle = (low + high) / 2
        model = LogisticRegression(
            C=10**middle, l1_ratio=1, solver="saga", tol=1e-3, max_iter=300, random_state=0
        ).fit(*train)
        if np.count_nonzero(model.coef_) <= size:
            low, best = middle, model
        else:
            high = middle
    return best


def linear_scores(train, test, classifies, size):
    """Of the L1 model, and of the same weights trained again without that penalty."""
    if classifies:
        model = sparse_logistic(train, size)
        mask = np.column_stack([model.coef_ != 0, np.ones(len(model.coef_))]).ravel()
        network, problem = (
            Network(model.coef_.shape[::-1], mask=mask),
            Classification(*train, "log_loss"),
        )
        refitted = evolve("rprop", network, problem, 500, 0).network
        return model.score(*test), problem.score(refitted, *test)
    path = lars_path(*train, method="lasso")[2].T
    weights = [x for x in path if np.count_nonzero(x) <= size][-1]
    refitted = LinearRegression().fit(train[0][:, weights != 0], train[1])
    return r2_score(test[1], test[0] @ weights), refitted.score(test[0][:, weights != 0], test[1])


def pruned_scores(train, test, classifies, sizes, seed):
    """Shrink's start network and ladder, with Rprop and the smallest weights going first."""
    problem = Classification(*train, "log_loss") if classifies else Regression(*train)
    outputs = len(problem.classes) if classifies and len(problem.classes) > 2 else 1
    network = Network([train[0].shape[1], 32, outputs], shortcuts=True)
    rprop = {"kind": "rprop", "decay": 0.75}
    network, scores = evolve(rprop, network, problem, 300, seed).network, {}
    for size in sorted(sizes, reverse=True):
        while network.n_weights > size:
            links = network.links[np.abs(network.weights[network.links]).argsort()]
            network = cleaned(network.without(links[: -max(size, int(0.8 * len(links)))]))
            network = evolve(rprop, network, problem, 90, seed).network
        scores[size] = problem.score(network, *test)
    return scores


def one_split(name, root, seed):
    warnings.simplefilter("ignore")
    X, y, classifies = table(name, root)
    train, test = split(X, y, classifies, seed)
    ours = NeuroevoClassifier if classifies else NeuroevoRegressor
    many = classifies and len(set(y)) >= 10
    sizes = {"small": 50 if many else 10, "large": 150 if many else 30}
    row, pruned = {}, pruned_scores(train, test, classifies, sizes.values(), seed)
    for word, size in sizes.items():
        row[f"{word} shrink"] = ours(max_weights=size, random_state=seed).fit(*train).score(*test)
        row[f"{word} L1"], row[f"{word} refit"] = linear_scores(train, test, classifies, size)
        row[f"{word} pruned"] = pruned[size]
    free = ours("shrink", random_state=seed).fit(*train)
    mlp = (MLPClassifier if classifies else MLPRegressor)(max_iter=1000, random_state=seed)
    row |= {"free shrink": free.score(*test), "MLP": mlp.fit(*train).score(*test)}
    full = ours("rprop", (10,), budget=500, loss="mse", random_state=seed).fit(*train)
    fifth = ours(max_weights=full.network_.n_weights // 5, random_state=seed).fit(*train)
    row |= {"Rprop": full.score(*test), "a fifth": fifth.score(*test)}
    return {
        "task": "accuracy" if classifies else "R2",
        "table": Path(name).stem,
        **{column: 100 * score for column, score in row.items()},
        "free links": free.network_.n_weights,
        "MLP links": sum(x.size for x in mlp.coefs_),
        "Rprop links": full.network_.n_weights,
    }


def seconds_for_a_fit():
    X, y = datasets.make_classification(1000, 30, n_informative=10, random_state=0)
    times = []
    with threadpool_limits(1):
        for seed in range(6):
            began = time.perf_counter()
            NeuroevoClassifier(max_weights=30, random_state=seed).fit(X, y)
            times.append(time.perf_counter() - began)
    return times[0], np.median(times[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("more", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    print(
        "1,000 x 30 within 30 links: {:.1f} s at first, then {:.1f} s".format(*seconds_for_a_fit())
    )
    names = [*(TUNING if arguments.tuning else REPORTED), *arguments.more]
    seeds = np.arange(SPLITS) + 1000 * arguments.tuning
    jobs = (delayed(one_split)(x, arguments.root, int(seed)) for x in names for seed in seeds)
    means = (
        pd.DataFrame(Parallel(-1, verbose=5)(jobs)).groupby(["task", "table"], sort=False).mean()
    )
    for task, rows in means.groupby("task", sort=False):
        rows = rows.droplevel("task")
        rows.loc["mean"] = rows.mean()
        print(f"\n{task}, in points\n{rows.round(1).to_csv()}")

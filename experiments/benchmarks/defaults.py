"""The estimators' defaults against scikit-learn's perceptrons, and ENZO's against a full network.

`python defaults.py [TABLE.csv ...]` adds tables of numbers, each ending in a regression target.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import KFold, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor


def row(name, X, y, kind, rivals):
    def tried(estimator):
        folds = KFold(5, shuffle=True, random_state=0)
        pipeline = make_pipeline(StandardScaler(), estimator.set_params(random_state=0))
        found = cross_validate(pipeline, X, y, cv=folds, return_estimator=True, n_jobs=-1)
        return found["test_score"].mean(), [fitted[-1] for fitted in found["estimator"]]

    ours, rival = tried(kind())[0], max(tried(estimator)[0] for estimator in rivals)
    cells = [f"{ours:.3f}", f"{rival:.3f}"]
    for estimator in (kind("rprop", (10,), budget=500, loss="mse"), kind("enzo")):
        score, fitted = tried(estimator)
        cells.append(f"{score:.3f} with {np.median([x.network_.n_weights for x in fitted]):.0f}")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| data | default | scikit-learn | Rprop, links | ENZO, links |\n" + "| --- " * 5 + "|")
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        row(name, X, y, NeuroevoClassifier, [MLPClassifier()])
    tables = {"diabetes": np.column_stack(datasets.load_diabetes(return_X_y=True))}
    tables |= {Path(file).stem: pd.read_csv(file).to_numpy() for file in sys.argv[1:]}
    for name, table in tables.items():
        rivals = [MLPRegressor(max_iter=2000, early_stopping=stop) for stop in (False, True)]
        row(name, table[:, :-1], scale(table[:, -1]), NeuroevoRegressor, rivals)

"""Training a model on a user's examples, and scoring it on test rows."""

import dataclasses
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler

from neuroevo import Floats, History, InputError, Model, Rung, checks
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo.models import folded
from neuroevo_experiments._data.splits import held_out
from neuroevo_experiments._tables.examples import Examples, encoded, fit_columns, inputs_for
from neuroevo_experiments._tables.table import Table


@dataclass(frozen=True)
class Training:
    """A trained model, the record of its run, and how it does on the test rows.

    Attributes:
        test: The results on the test rows, under their keys in `neuroevo train --json`.
            "baseline_score" is for always answering the commonest class or the mean, and
            "linear_score" is for a logistic or ridge regression on all the inputs.
    """

    model: Model
    history: History
    curve: tuple[Rung, ...]
    test: dict[str, Any]
    notes: list[str]


def train(
    examples: Examples, test: Table | None, seed: int, class_weight: Any = None, **options: Any
) -> Training:
    """Fit the preprocessing and an estimator on the training rows, and score the model.

    Without a `test` table, a quarter of the examples is held out. `options` go to the estimator.
    """
    inputs, y, classifies = examples.inputs, examples.y, examples.classifies
    if test is None:
        kept, held = held_out(np.arange(len(y)), 0.25, seed, y if classifies else None)
        inputs, y, test_inputs, test_y = inputs.iloc[kept], y[kept], inputs.iloc[held], y[held]
    columns, notes = fit_columns(inputs, examples.notations)
    if test is not None:
        test_inputs, test_y = _test_rows(test, examples, columns)
    X, mean, scale = encoded(columns, inputs), 0.0, 1.0
    options |= {"standardize": False, "random_state": seed}
    if classifies:
        class_weight = _by_label(class_weight, y)
        estimator = NeuroevoClassifier(class_weight=class_weight, **options).fit(X, y)
    else:
        if class_weight is not None:
            raise InputError(f"--class-weight is for classes, but {examples.target!r} is a number.")
        scaler = StandardScaler().fit(y[:, None])
        mean, scale = float(scaler.mean_[0]), float(scaler.scale_[0])
        estimator = NeuroevoRegressor(**options).fit(X, (y - mean) / scale)
    target: dict[str, Any] = {"target": examples.target, "target_mean": mean, "target_scale": scale}
    model = dataclasses.replace(estimator.to_model(), columns=columns, **target)
    trivial = (DummyClassifier() if classifies else DummyRegressor()).fit(X, y).predict(test_y)
    linear, answers = _linear(X, y, classifies, class_weight), model.predict(test_inputs)
    if estimator.message_:
        notes.append(estimator.message_)
    scores = {
        "test_rows": len(test_y),
        "test_score": _score(test_y, answers, classifies),
        "baseline_score": _score(test_y, trivial, classifies),
        "linear_score": _score(test_y, linear.predict(encoded(columns, test_inputs)), classifies),
        "linear_weights": linear.coef_.size,
        "recalls": _recalls(model.classes, test_y, answers),
    }
    return Training(model, estimator.history_, estimator.curve_, scores, notes)


def _by_label(class_weight: Any, y: Any) -> Any:
    """Replace the labels that the user typed in `class_weight` with the table's own labels."""
    if not isinstance(class_weight, dict):
        return class_weight
    labels = {folded(label): label for label in np.unique(y).tolist()}
    for typed in class_weight:
        if folded(typed) not in labels:
            raise InputError(checks.unknown("class", typed, list(map(str, labels.values()))))
    given = {labels[folded(typed)]: weight for typed, weight in class_weight.items()}
    return dict.fromkeys(labels.values(), 1.0) | given


def _linear(X: Floats, y: Any, classifies: bool, class_weight: Any) -> Any:
    if not classifies:
        return RidgeCV().fit(X, y)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(max_iter=300, class_weight=class_weight).fit(X, y)


def _recalls(classes: tuple[Any, ...], truth: Any, answers: Any) -> list[dict[str, Any]]:
    """Return, for each class, how many test rows it has and how many of them the model found."""
    if not classes:
        return []
    true, given = list(map(folded, truth)), map(folded, answers)
    rows, found = Counter(true), Counter(x for x, y in zip(true, given, strict=True) if x == y)
    counts = ((label, found[folded(label)], rows[folded(label)]) for label in classes)
    return [
        {"class": label, "found": hits, "rows": count, "recall": hits / count if count else None}
        for label, hits, count in counts
    ]


def _score(truth: Any, answers: Any, classifies: bool) -> float:
    if not classifies:
        return float(r2_score(truth, answers))
    return float(accuracy_score(list(map(folded, truth)), list(map(folded, answers))))


def _test_rows(table: Table, examples: Examples, columns: Any) -> tuple[pd.DataFrame, Any]:
    table.drop_summaries()
    inputs = inputs_for(columns, [x for x in columns if x.kind != "unused"], table)
    with table.blamed():
        name = table.column("target column", examples.target)
        like = examples.notations[examples.target]
        values = table.text(name) if examples.y.dtype.kind == "U" else table.numbers(name, like)
        known = values[values.map(like.text) != ""]
        if len(known) < 2:
            raise InputError(f"It needs at least two rows with a value of {name!r}.")
        if examples.classifies and not set(map(folded, known)) & set(map(folded, examples.y)):
            raise InputError(f"None of its labels, such as {known.iloc[0]!r}, is a trained class.")
    return inputs.loc[known.index], known.to_numpy()

"""From a user's examples to a model and its test score."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler

from neuroevo import History, InputError, Model
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo.models import folded
from neuroevo_experiments._data.splits import held_out
from neuroevo_experiments._tables.examples import Examples, encoded, fit_columns, inputs_for
from neuroevo_experiments._tables.table import Table


@dataclass(frozen=True)
class Training:
    model: Model
    history: History
    test_rows: int
    test_score: float
    baseline_score: float
    notes: list[str]


def train(examples: Examples, test: Table | None, seed: int, **options: Any) -> Training:
    """Fit the preprocessing and an estimator with these options on the training rows alone."""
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
        estimator = NeuroevoClassifier(**options).fit(X, y)
    else:
        scaler = StandardScaler().fit(y[:, None])
        mean, scale = float(scaler.mean_[0]), float(scaler.scale_[0])
        estimator = NeuroevoRegressor(**options).fit(X, (y - mean) / scale)
    changes: dict[str, Any] = {
        "columns": columns,
        "target": examples.target,
        "target_mean": mean,
        "target_scale": scale,
    }
    model = dataclasses.replace(estimator.to_model(), **changes)
    trivial = (DummyClassifier() if classifies else DummyRegressor()).fit(X, y).predict(test_y)
    scores = [
        _score(test_y, answers, classifies) for answers in (model.predict(test_inputs), trivial)
    ]
    if estimator.message_:
        notes.append(estimator.message_)
    return Training(model, estimator.history_, len(test_y), scores[0], scores[1], notes)


def _score(truth: Any, answers: Any, classifies: bool) -> float:
    if not classifies:
        return float(r2_score(truth, answers))
    return float(accuracy_score(list(map(folded, truth)), list(map(folded, answers))))


def _test_rows(table: Table, examples: Examples, columns: Any) -> tuple[pd.DataFrame, Any]:
    inputs = inputs_for(columns, [x for x in columns if x.kind != "unused"], table)
    with table.blamed():
        name = table.column("target column", examples.target)
        like = examples.notations[examples.target]
        values = table.text(name) if examples.y.dtype.kind == "U" else table.numbers(name, like)
        known = values[values.notna() & (values != "")]
        if len(known) < 2:
            raise InputError(f"It needs at least two rows with a value of {name!r}.")
        if examples.classifies and not set(map(folded, known)) & set(map(folded, examples.y)):
            raise InputError(f"None of its labels, such as {known.iloc[0]!r}, is a trained class.")
    return inputs.loc[known.index], known.to_numpy()

"""The command `neuroevo train DATA`, which trains a model on a table and scores it on test rows."""

import argparse
import dataclasses
import functools
import json
import math
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler

from neuroevo import Floats, InputError, Model, StrategyLike, checks
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo.models import cost, folded
from neuroevo_experiments._cli.outputs import members_lines, save_training
from neuroevo_experiments._data.splits import held_out
from neuroevo_experiments._plots.topology import plot_curve
from neuroevo_experiments._tables.examples import (
    Examples,
    encoded,
    examples_of,
    fit_columns,
    inputs_for,
)
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table
from neuroevo_experiments._words import listed, several

_MOST_NAMES = 30


def train_model(arguments: argparse.Namespace, strategy: StrategyLike | None, out: Path) -> str:
    """Train a model, print its summary and save it. Return a line that names the saved files."""
    reading = ReadOptions.among(vars(arguments))
    table = Table(arguments.data, reading, [arguments.target or ""])
    examples = examples_of(table, arguments.target, arguments.task, arguments.drop, arguments.keep)
    test = arguments.test and Table(arguments.test, reading, table.names, usual=table.plain)
    names = "budget", "max_weights", "tolerance", "bits", "class_weight"
    options = {name: getattr(arguments, name) for name in names}
    options |= {"strategy": strategy, "hidden_layer_sizes": arguments.hidden}
    estimator, model, summary = _trained(examples, test, arguments.seed, verbose=True, **options)
    score = "accuracy" if model.classes else "R2"
    if arguments.class_weight:
        score = f"weighted {score}"
    print(json.dumps(summary, indent=2) if arguments.json else _in_words(summary, score))
    label = arguments.strategy or "unit-es"
    if estimator.curve_:  # The history is of the last run, and with bits unit-es follows shrink.
        label = "unit-es" if arguments.bits else arguments.strategy or "shrink"
    units = {"input_names": model.input_names, "output_names": model.classes or [model.target]}
    score += " in floats" * bool(arguments.bits)
    curve = functools.partial(plot_curve, estimator.curve_, chosen=model.network, score=score)
    extra = {"curve": curve} if summary["curve"] else {}
    return save_training(
        out, model, estimator.members_, {label: estimator.history_}, extra, **units
    )


def _trained(
    examples: Examples, test: Table | None, seed: int, class_weight: Any, **options: Any
) -> tuple[Any, Model, dict[str, Any]]:
    """Return a fitted estimator, its model with the preprocessing, and what `--json` prints.

    Without a `test` table, a quarter of the examples is held out. `options` go to the estimator.
    In the summary, "baseline_score" is for always answering the commonest class or the mean, and
    "linear_score" is for a logistic or ridge regression on all the inputs.
    """
    inputs, y, classifies = examples.inputs, examples.y, examples.classifies
    if not test:
        kept, held = held_out(np.arange(len(y)), 0.25, seed, y if classifies else None)
        inputs, y, test_inputs, test_y = inputs.iloc[kept], y[kept], inputs.iloc[held], y[held]
    columns, notes = fit_columns(inputs, examples.notations)
    if options["bits"]:
        columns = tuple(column.for_whole_numbers() for column in columns)
    if test:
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
    recalls = _recalls(model.classes, test_y, answers)
    live = dict.fromkeys(column.name for column in model.live_columns)
    curve = [rung for rung in estimator.curve_ if not math.isnan(rung.score)]
    summary = {
        "rows": len(examples.y),
        "task": "classification" if classifies else "regression",
        "target": examples.target,
        "classes": model.classes,
        "test_rows": len(test_y),
        "test_score": _score(test_y, answers, classifies),
        "baseline_score": _score(test_y, trivial, classifies),
        "linear_score": _score(test_y, linear.predict(encoded(columns, test_inputs)), classifies),
        "linear_weights": linear.coef_.size,
        "recalls": recalls,
        "weights": model.network.n_weights,
        "topology": model.network.topology,
        "bits": options["bits"],
        **cost(model)._asdict(),
        "inputs": list(live),
        "unneeded_inputs": [x.name for x in model.used_columns if x.name not in live],
        "curve": [{"weights": x.network.n_weights, "score": x.score} for x in curve],
        "members": len(estimator.members_ or ()),
        "notes": examples.notes + notes + _notes_on_classes(recalls, len(test_y)),
    }
    return estimator, model, summary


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


def _notes_on_classes(recalls: list[dict[str, Any]], rows: int) -> list[str]:
    missed = [
        f"{x['class']!r} ({x['found']:,} of {x['rows']:,} found)"
        for x in recalls
        if 2 * x["found"] < x["rows"] and 2 * x["rows"] * len(recalls) < rows
    ]
    advice = "A higher --class-weight makes it count for more."
    return [f"A rare class is mostly missed: {listed(missed)}. {advice}"] if missed else []


def _in_words(summary: dict[str, Any], curve_score: str) -> str:
    """Return the summary as lines of text. `curve_score` names the score of a size curve."""
    classes = summary["classes"]
    score, trivial = ("accuracy", "the commonest class") if classes else ("R2", "the training mean")
    task = f"{len(classes)} classes" if classes else "a number"
    numbers = f", with weights of {summary['bits']} bits" if summary["bits"] else " in float32"
    lines = [
        *summary["notes"],
        *_curve_lines(summary, curve_score),
        f"\nTarget:  {summary['target']}, as {task}",
        f"Test:    {score} {summary['test_score']:.3f} on {summary['test_rows']:,} rows; "
        f"always answering {trivial} gives {summary['baseline_score']:z.3f}",
        f"Linear:  {'logistic' if classes else 'ridge'} regression gives "
        f"{summary['linear_score']:.3f} with {several(summary['linear_weights'], 'weight')}",
        *_recall_lines(summary["recalls"]),
        f"Network: {summary['topology']}, {several(summary['weights'], 'link')}",
        f"Cost:    {summary['bytes']:,} bytes of tables{numbers}; "
        f"{several(summary['multiplications'], 'multiplication')} and "
        f"{several(summary['activations'], 'activation')} for a row",
        f"Inputs:  {', '.join(summary['inputs']) or 'none'}",
    ]
    if unneeded := summary["unneeded_inputs"]:
        lines.append(f"No longer needed: {listed(unneeded, _MOST_NAMES)}")
    return "\n".join(lines + members_lines(summary["members"]))


def _curve_lines(summary: dict[str, Any], score: str) -> list[str]:
    rows = [
        f"{x['weights']:>7,}  {x['score']:6.3f}"
        + "  <- chosen" * (x["weights"] == summary["weights"])
        for x in summary["curve"]
    ]
    before = f", in floats and before the training with {summary['bits']} bits"
    heading = f"\n  links   held-out {score}, within the training rows"
    return [heading + before * bool(summary["bits"]), *rows] if rows else []


def _recall_lines(recalls: list[dict[str, Any]]) -> list[str]:
    return [
        f"{'' if k else 'Recall:':9}{x['class']}: "
        + (f"{x['recall']:.3f} ({x['found']:,} of {x['rows']:,})" if x["rows"] else "no test row")
        for k, x in enumerate(recalls)
    ]

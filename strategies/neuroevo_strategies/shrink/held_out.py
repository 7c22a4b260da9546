"""Scores on rows that a network was not trained on."""

import math

import numpy as np

from neuroevo import Classification, Floats, Indices, Network, Run, Supervised
from neuroevo_strategies.topology.error_bound import folds

PARTS = 5
_ENOUGH_ROWS = 3000


def usual_folds(rows: int, deals: int) -> int:
    """Return how many folds hold out about 3,000 rows in all, but at most five times `deals`.

    >>> [usual_folds(rows, deals=3) for rows in (150, 1400, 2000, 8000)]
    [15, 10, 5, 2]
    """
    if rows >= _ENOUGH_ROWS:
        return math.ceil(PARTS * _ENOUGH_ROWS / rows)
    return PARTS * min(deals, _ENOUGH_ROWS // rows)


def dealt(problem: Supervised, count: int, rng: np.random.Generator) -> list[Indices]:
    """Return the rows that each of `count` folds holds out. A row without weight is in none."""
    rows = np.flatnonzero(problem.sample_weight)
    counted, parts = problem.subset(rows), list[Indices]()
    while len(parts) < count:
        parts += [rows[fold] for fold in folds(counted, PARTS, rng)]
    return parts[:count]


def errors(network: Network, problem: Supervised, held: Indices, run: Run) -> float:
    """Sum the weights of the held rows with wrong labels, or their weighted squared errors."""
    run.on(part := problem.subset(held)).charge(1)
    answers = problem.predict(network, part.X)
    if isinstance(problem, Classification):
        return float(part.sample_weight @ (answers != part.y))
    return float(part.sample_weight @ _squares(answers - part.y))


def error_scale(problem: Supervised, held: Indices) -> float:
    """Return the `errors` that give an accuracy, or an R², of zero."""
    weights = problem.sample_weight
    if isinstance(problem, Classification):
        return float(weights[held].sum())
    return float(weights[held] @ _squares(problem.y[held] - np.average(problem.y, 0, weights)))


def standard_error(problem: Supervised, score: float) -> float:
    """Return the standard error of an accuracy, or of an R² with Gaussian errors, on these rows.

    Weighted rows count by Kish's effective sample size, which is small if a few rows dominate.
    """
    rows = float(problem.sample_weight.sum() ** 2 / np.square(problem.sample_weight).sum())
    if isinstance(problem, Classification):
        return math.sqrt(max(0.0, score * (1 - score)) / rows)
    return (1 - score) * math.sqrt(2 / rows)


def _squares(differences: Floats) -> Floats:
    return np.asarray(np.square(differences).reshape(len(differences), -1).sum(axis=1))

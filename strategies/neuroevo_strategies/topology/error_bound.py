"""Deriving an error bound by cross-validation, when the user gives none."""

from dataclasses import replace

import numpy as np

from neuroevo import Indices, Supervised
from neuroevo_strategies.topology.search import Search, Trained

_FOLDS = 3
_GAP, _SLACK = 0.5, 0.05


def folds(problem: Supervised, count: int, rng: np.random.Generator) -> list[Indices]:
    """Deal the shuffled rows out by target, so that every fold has its share of each class."""
    rows = rng.permutation(problem.rows)
    rows = rows[problem.y.reshape(problem.rows, -1)[rows, 0].argsort(kind="stable")]
    return [rows[fold::count] for fold in range(count)]


def without_rows(problem: Supervised, held: Indices) -> Supervised:
    """Return the problem on all its rows except those that are held out."""
    return problem.subset(np.delete(np.arange(problem.rows), held))


def derived_bound(full: Trained, search: Search) -> float:
    """Return a bound halfway between the full network's training loss and its loss on unseen rows.

    The first is too strict, as a large network also fits noise that a small one cannot. The second
    is too loose, as a small network still does somewhat better on its own training rows.
    """
    problem, slack = search.run.problem, _SLACK * abs(full.loss)
    if not isinstance(problem, Supervised) or np.count_nonzero(problem.sample_weight) < 4 * _FOLDS:
        return full.loss + slack
    unseen = []
    for held in folds(problem, _FOLDS, search.rng):
        rest = search.run.on(without_rows(problem, held))
        trained = replace(search, run=rest).train(search.reference)
        unseen.append(search.run.on(problem.subset(held)).evaluate(trained.network))
    return full.loss + max(slack, _GAP * (float(np.mean(unseen)) - full.loss))

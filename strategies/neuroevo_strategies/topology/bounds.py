"""An error bound for a user who gives none."""

from dataclasses import replace

import numpy as np

from neuroevo import Indices, Supervised
from neuroevo_strategies.topology.search import Search, Trained

__all__: list[str] = []

_FOLDS = 3
_GAP, _SLACK = 0.5, 0.05


def folds(problem: Supervised, count: int, rng: np.random.Generator) -> list[Indices]:
    """Shuffled rows dealt out by target, so that every fold has its share of each class."""
    rows = rng.permutation(problem.rows)
    rows = rows[problem.y.reshape(problem.rows, -1)[rows, 0].argsort(kind="stable")]
    return [rows[fold::count] for fold in range(count)]


def derived_bound(full: Trained, search: Search) -> float:
    """A loss between the full network's on its training rows and on rows that it has not seen.

    The first is too strict, as a large network also fits noise that a small one cannot. The second
    is too loose, as a small network still does somewhat better on its own training rows.
    """
    problem, slack = search.run.problem, _SLACK * abs(full.loss)
    if not isinstance(problem, Supervised) or np.count_nonzero(problem.sample_weight) < 4 * _FOLDS:
        return full.loss + slack
    unseen = []
    for held in folds(problem, _FOLDS, search.rng):
        rest = search.run.on(problem.subset(np.delete(np.arange(problem.rows), held)))
        trained = replace(search, run=rest).train(search.reference)
        unseen.append(search.run.on(problem.subset(held)).evaluate(trained.network))
    return full.loss + max(slack, _GAP * (float(np.mean(unseen)) - full.loss))

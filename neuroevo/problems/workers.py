"""Sharing a population among worker processes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from neuroevo.problems.base import Problem
from neuroevo.problems.scores import Scores

T = TypeVar("T")


def in_parts(work: Callable[[Any], T], items: Any, n_jobs: int) -> list[T]:
    """Return `work(part)` for consecutive slices of `items`, computed by `n_jobs` processes.

    The items may be anything that has a length and can be sliced. A worker's error is raised here.
    """
    if n_jobs == 1 or len(items) < 2:
        return [work(items)]
    from neuroevo.workers import in_processes  # A run with one job need not import the pool.

    # Several parts for each worker even out candidates that take longer than others.
    places = np.array_split(np.arange(len(items)), min(len(items), 4 * n_jobs))
    with in_processes(work, [items[x[0] : x[-1] + 1] for x in places], n_jobs) as results:
        return list(results)


def network_scores_in_parts(problem: Any, networks: Sequence[Any]) -> Scores:
    """Score the networks one by one in the problem's `n_jobs` processes."""
    # A worker scores one network at a time, which starts no processes of its own.
    work = functools.partial(Problem.network_scores, problem)
    return Scores.joined(in_parts(work, networks, problem.n_jobs))

"""Sharing a population between processes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from neuroevo._types import Floats

T = TypeVar("T")


def in_parts(work: Callable[[Floats], T], genes: Floats, n_jobs: int) -> list[T]:
    """`work` on consecutive parts of the rows, through joblib. A worker's error is raised here."""
    if n_jobs == 1 or len(genes) < 2:
        return [work(genes)]
    from neuroevo.workers import in_processes  # It imports joblib, which takes time.

    # Several parts for each worker even out candidates that take longer than others.
    parts = np.array_split(genes, min(len(genes), 4 * n_jobs))
    with in_processes(work, parts, n_jobs) as results:
        return list(results)

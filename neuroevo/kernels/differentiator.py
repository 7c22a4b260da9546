"""The interface that compiled and plain derivatives share. This module does not import Numba."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo.base.types import Floats

# An order says how much to compute. Each includes the loss, and the last two the gradient.
LOSS, GRADIENT, DIAGONAL, MATRIX = range(4)

#: (live genes, order) -> the mean loss, its gradient, its curvature; shaped as by `blank`.
Differentiator: TypeAlias = Callable[[Floats, int], tuple[float, Floats, Floats]]

_NOTHING = np.empty((0, 0))


def blank(genes: int, order: int) -> tuple[Floats, Floats]:
    """Return zeros for a gradient, (genes,), and for a curvature of no, one or all rows."""
    if order < DIAGONAL:
        return np.zeros(genes), _NOTHING
    return np.zeros(genes), np.zeros((1 if order == DIAGONAL else genes, genes))

"""What the compiled derivatives and the plain ones agree on. This does not import Numba."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo.base.types import Floats

# How much to compute: each order includes the loss, and the last two the gradient.
LOSS, GRADIENT, DIAGONAL, MATRIX = range(4)

#: (live genes, order) -> the mean loss, its gradient, its curvature; shaped as by `blank`.
Differentiator: TypeAlias = Callable[[Floats, int], tuple[float, Floats, Floats]]

_NOTHING = np.empty((0, 0))


def blank(genes: int, order: int) -> tuple[Floats, Floats]:
    """Zeros for a gradient, (genes,), and for a curvature of no rows, one row or all rows."""
    if order < DIAGONAL:
        return np.zeros(genes), _NOTHING
    return np.zeros(genes), np.zeros((1 if order == DIAGONAL else genes, genes))

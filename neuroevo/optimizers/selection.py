"""Calling a selection operator of either form, and checking what it chooses."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.optimizers import deap_operators
from neuroevo.optimizers.deap_operators import Operator


def as_selection(operator: Operator) -> Callable[[Floats, int, Generator], Indices]:
    """Wrap a selection operator of either form, so that you can call it with an array of losses.

    Args:
        operator: A batched operator, `select(losses, k, rng)`, or one like DEAP's,
            `select(individuals, k)`. The individuals that it then gets have a fitness and no genes.

    Returns:
        A function `select(losses, k, rng)` that returns the indices of the k chosen candidates. The
        losses are (population,), or (population, objectives) for several objectives.

    >>> from deap import tools
    >>> as_selection(tools.selBest)(np.array([3.0, 1.0, 2.0]), 2, np.random.default_rng(0))
    array([1, 2])
    """
    is_batched = "rng" in checks.signature(operator).parameters

    def select(losses: Floats, k: int, rng: Generator) -> Indices:
        if is_batched:
            return checked_rows(np.asarray(operator(losses, k, rng=rng)), k, len(losses))
        rows = deap_operators.select(operator, np.empty((len(losses), 0)), losses, k, rng)
        # Some of DEAP's choose nobody twice, however many are asked for.
        return checked_rows(
            np.resize(rows, k) if len(rows) == len(losses) else rows, k, len(losses)
        )

    return select


def checked_rows(rows: Indices, k: int, size: int) -> Indices:
    """Return the rows, or refuse them unless they are k indices into a population of that size."""
    if rows.shape != (k,) or rows.dtype.kind not in "iu":
        raise InputError(
            f"The select operator must choose {k} rows, but gave {rows.dtype} values of "
            f"shape {rows.shape}."
        )
    listed = rows.tolist()  # For a swarm's one leader, NumPy's min and max cost far more.
    if k and not -size <= min(listed) <= max(listed) < size:
        raise InputError(
            f"The select operator must choose among {size} rows, but gave {rows.min()} to "
            f"{rows.max()}."
        )
    return rows

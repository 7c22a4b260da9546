"""Update rules that cost more in NumPy's call overhead than the work they follow.

Imported on first use, as Numba takes a while to load.
"""

import numba

from neuroevo import Floats


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def half_square(genes: Floats) -> float:
    summed = 0.0
    for gene in genes:
        summed += gene * gene
    return summed / 2


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def rprop_move(
    genes: Floats, gradient: Floats, steps: Floats, signs: Floats, decay: float, max_step: float
) -> None:
    """One move of iRprop-, in place. All arrays are (genes,); `signs` are the last move's."""
    for k in range(len(genes)):
        slope = gradient[k] + decay * genes[k]
        sign = (slope > 0) - (slope < 0)
        if sign * signs[k] > 0:
            steps[k] = min(1.2 * steps[k], max_step)
        elif sign * signs[k] < 0:
            steps[k] = max(0.5 * steps[k], 1e-6)
            sign = 0
        genes[k] -= sign * steps[k]
        signs[k] = sign

"""What float32 cannot hold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.checks import InputError

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def as_reals(values: ArrayLike, float32: bool) -> NDArray[Any]:
    """In the export's type, which must be able to hold them."""
    exact = np.asarray(values, dtype=np.float64)
    if not float32:
        return exact
    if (largest := np.abs(exact).max(initial=0.0)) > LARGEST_FLOAT32:
        raise InputError(
            f"A weight or a scale of {largest:.3g} is beyond the range of float32. Leave that "
            "option out, or bring the data nearer to 1 and train again."
        )
    return exact.astype(np.float32)

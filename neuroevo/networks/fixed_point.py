"""Raw values as 32-bit whole numbers, and their scaling at the two ends of a network with `bits`.

The whole numbers are held as floats, in which all this arithmetic is exact.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.scaling import Scaling, as_table
from neuroevo.networks.whole import LARGEST_UNIT, SCALE, SUM, UNIT, within

LARGEST_WHOLE = 2**31 - 1
# A larger offset moves into the origin, which leaves 32 bits room for the values around it.
_LARGEST_OFFSET = 2**29


class FixedPoint(NamedTuple):
    """The form of each of a row's values: (value - origin) times 2**shift, rounded."""

    origins: Floats
    shifts: NDArray[np.int32]

    def whole(self, values: Floats) -> Floats:
        """Turn values into whole numbers. Those that 32 bits cannot hold are saturated."""
        with np.errstate(over="ignore"):
            return within(np.rint(np.ldexp(values - self.origins, self.shifts)), LARGEST_WHOLE)

    def real(self, wholes: Floats) -> Floats:
        """Turn whole numbers into the values that they stand for."""
        return np.asarray(np.ldexp(wholes, -self.shifts) + self.origins)


def _around(centres: Floats, shifts: NDArray[np.int32]) -> FixedPoint:
    """Return a form that holds the values around these. An origin is 0 or whole, if it can be."""
    origins = np.zeros(len(centres))
    for nearer in (np.rint(centres), centres):
        is_far = np.abs(FixedPoint(origins, shifts).whole(centres)) > _LARGEST_OFFSET
        origins = np.where(is_far, nearer, origins)
    return FixedPoint(origins, shifts)


def on_binary_grid(means: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Round scales to powers of two, and means to sixteenths of those.

    Standardising in whole numbers then gives exactly what it gives in floats, and needs no gains.
    """
    powers = np.exp2(np.rint(np.log2(scales)))
    return np.rint(16 * means / powers) * powers / 16, powers


class InputScaler:
    """Computes (value - mean) / scale in whole numbers, for each input.

    Attributes:
        form: Gives a scale 4,096 to 8,192 steps, which is far finer than the input units are. If
            it `only_subtracts`, a scale has the units' own 256 steps.
        only_subtracts: Whether all the means and scales lie `on_binary_grid`, or on a finer one.
        means, gains: A unit is (input - mean) * gain / 2**20, rounded, in 256ths.
    """

    def __init__(self, means: Floats, scales: Floats) -> None:
        fractions, exponents = np.frexp(scales)
        shifts = 13 - exponents + (fractions == 0.5)
        self.only_subtracts = bool(np.all(fractions == 0.5) and not np.any(means % (scales / UNIT)))
        shifts -= 5 * self.only_subtracts
        self.form = _around(means, shifts)
        self.means = self.form.whole(means)
        self.gains = np.rint(UNIT * SUM / np.ldexp(scales, shifts))
        self._gains = self.gains / SUM

    def units(self, wholes: Floats) -> Floats:
        """Return the input units' real values for inputs in their fixed-point form."""
        return within(np.floor((wholes - self.means) * self._gains + 0.5), LARGEST_UNIT) / UNIT

    def apply(self, X: Floats) -> Floats:
        """Return the input units' real values for raw values."""
        return self.units(self.form.whole(X))


@functools.lru_cache(maxsize=8)
def input_scaler(scaling: Scaling | None, n_inputs: int) -> InputScaler:
    """Return the whole-number version of a network's `scaling`."""
    means, gains = as_table(scaling, n_inputs)
    return InputScaler(means, 1 / gains)


class OutputScaler:
    """Computes offset + gain * output in whole numbers, for each output. No gain is negative.

    Attributes:
        form: Gives a gain 32,768 to 65,535 steps.
    """

    def __init__(self, offsets: Floats, gains: Floats) -> None:
        self.form = _around(offsets, 16 - np.frexp(gains)[1])
        self.offsets = self.form.whole(offsets)
        self.gains = np.rint(np.ldexp(gains, self.form.shifts))

    def wholes(self, outputs: Floats) -> Floats:
        """Return the answers in their fixed-point form, for the outputs' real values."""
        return np.asarray(np.floor(np.floor(outputs * SCALE) * self.gains / SCALE) + self.offsets)


def checked_wholes(inputs: ArrayLike, width: int) -> Floats:
    """Check a user's row, or rows, of inputs in their fixed-point form."""
    given = np.asarray(inputs)
    is_shaped = given.ndim in (1, 2) and given.shape[-1] == width
    if not is_shaped or given.dtype.kind not in "iu" or np.any(given != given.astype(np.int32)):
        raise InputError(
            f"inputs must be rows of {width} whole numbers of 32 bits, not {given.dtype} of shape "
            f"{given.shape}. Give what whole_inputs returns for the raw values."
        )
    return given.astype(float)

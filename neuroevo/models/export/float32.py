"""Checks that an export in float32 can hold its constants, and gives Python's answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.checks import InputError
from neuroevo.models.export.program import Program
from neuroevo.networks.activations import ACTIVATIONS

# A sum may differ by this share of its range on the trial rows, or of 1 if the range is less.
_TOLERANCE = 1e-3
# A network with memory runs through the rows as sequences, so that its errors can build up.
_ROWS, _SEQUENCES = 800, 4
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def as_reals(values: ArrayLike, float32: bool) -> NDArray[Any]:
    """Convert constants to the export's number type, and refuse those that it cannot hold."""
    exact = np.asarray(values, dtype=np.float64)
    if not float32:
        return exact
    if (largest := np.abs(exact).max(initial=0.0)) > LARGEST_FLOAT32:
        raise InputError(
            f"A weight or a scale of {largest:.3g} is beyond the range of float32. Leave that "
            "option out, or bring the data nearer to 1 and train again."
        )
    return exact.astype(np.float32)


class Reading(NamedTuple):
    """How an input unit reads a raw value: as (raw - mean) * gain. Raw values lie near `usual`."""

    name: str
    usual: float
    mean: float
    gain: float


def float32_fault(
    program: Program, readings: Sequence[Reading], answers: Sequence[tuple[float, float]] = ()
) -> str | None:
    """Compute random rows in both precisions, and say why their answers differ, if they do.

    Args:
        readings: One for each input unit.
        answers: The offset and the gain that turn each output into an answer.
    """
    usual, means, gains = np.array([x[1:] for x in readings], float).reshape(-1, 3).T
    steps = _ROWS // _SEQUENCES if program.memory else 1
    noise = np.random.default_rng(0).normal(size=(steps, _ROWS // steps, len(readings)))
    raw = usual + noise / gains
    with np.errstate(all="ignore"):
        exact, single = (
            _sums(program, (raw.astype(real) - means.astype(real)) * gains.astype(real))
            for real in (np.float64, np.float32)
        )
        allowed = _TOLERANCE * np.maximum(np.ptp(exact, axis=(1, 2)), 1)
        agrees = np.all(np.abs(single - exact).max(axis=(1, 2)) <= allowed)
    if agrees:
        widest = allowed[-len(program.outputs) :].max()
        if all(_rounding(offset) <= widest * abs(gain) for offset, gain in answers if gain):
            return None
        return "Its answers are too large for how little they vary."
    read = (x for unit, x in enumerate(readings) if unit in program.read)
    if coarse := [x.name for x in read if _rounding(x.usual) * x.gain > _TOLERANCE]:
        return (
            f"Seven digits cannot tell the values of {', '.join(coarse)} apart, unless you "
            "subtract a starting value and train again."
        )
    return f"Its {'memory magnifies' if program.memory else 'weights magnify'} rounding errors."


def _rounding(value: float) -> float:
    return abs(value) * 2.0**-24


def _sums(program: Program, inputs: NDArray[Any]) -> NDArray[Any]:
    """Compute each live unit's sum, (units, steps, rows), in the type of the inputs.

    Sums are compared, and not outputs, because a saturated unit hides an error on the trial rows.
    """
    real, (steps, rows, n_inputs) = inputs.dtype.type, inputs.shape
    read_as, kept = np.array(program.memory, int).reshape(-1, 2).T
    units = np.zeros((1 + max(program.outputs[-1].unit, *read_as, 0), rows), real)
    links = [
        (np.array([weight for weight, _ in one.terms], real), [source for _, source in one.terms])
        for one in program.sums
    ]
    sums = np.empty((len(links), steps, rows), real)
    for step in range(steps):
        units[read_as] = units[kept]
        units[:n_inputs] = inputs[step].T
        for k, (one, (weights, sources)) in enumerate(zip(program.sums, links, strict=True)):
            sums[k, step] = real(one.bias) + weights @ units[sources]
            units[one.unit] = ACTIVATIONS[one.activation].value(sums[k, step])
    return sums

"""From observations to actions. `_policy/actor.py` has the plain version.

The last axis of each array is a lane, and the first `count` lanes are in use.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.action_table import CHOICES, GAIN, HIGH, LOW, OFFSET, OUTPUT, ROUNDED
from neuroevo.kernels.activations import scalar_value
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import uncounted
from neuroevo.networks.links import Links


class Controller(NamedTuple):
    """All of a policy but its weights: its `Links`, its inputs' means and gains, its mapping."""

    n_outputs: int
    sources: Indices
    starts: Indices
    activations: Indices
    remembered: Indices
    softmax: bool
    scaling: Floats
    mapping: Floats


def controller_of(links: Links, scaling: Floats, mapping: Floats) -> Controller:
    wiring = links.sources, links.starts, links.activations, links.remembered
    return Controller(links.n_outputs, *wiring, links.softmax, scaling, mapping)


@uncounted
def standardise(
    scaling: Floats, observations: Floats, count: int, inputs: Floats, moments: Floats
) -> None:
    """`moments`, (2, inputs, lanes), sums the distances from the means, and their squares."""
    for k in range(scaling.shape[1]):
        mean, gain, observed, values = scaling[0, k], scaling[1, k], observations[k], inputs[k]
        sums, squares = moments[0, k], moments[1, k]
        for lane in range(count):
            distance = observed[lane] - mean
            sums[lane] += distance
            squares[lane] += distance * distance
            values[lane] = distance * gain


@uncounted
def fill_actions(controller: Controller, outputs: Floats, count: int, actions: Floats) -> bool:
    """False if any output is not finite. Otherwise it uses `outputs` up."""
    unsound = 0
    for k in range(len(outputs)):
        values = outputs[k]
        for lane in range(count):
            unsound += not abs(values[lane]) < np.inf
    if unsound:
        return False
    for lane in range(count if controller.softmax else 0):
        _softmax(outputs[:, lane])
    for k, row in enumerate(controller.mapping):
        action, first, low, high = actions[k], int(row[OUTPUT]), row[LOW], row[HIGH]
        offset, gain, is_rounded, largest = row[OFFSET], row[GAIN], row[ROUNDED] > 0, outputs[first]
        if not row[CHOICES]:
            for lane in range(count):
                value = offset + gain * largest[lane]
                value = np.floor(value + 0.5) if is_rounded else value
                action[lane] = min(max(value, low), high)
            continue
        for lane in range(count):
            action[lane] = low
        for choice in range(1, int(row[CHOICES])):
            values = outputs[first + choice]
            for lane in range(count):
                action[lane] = low + choice if values[lane] > largest[lane] else action[lane]
                largest[lane] = max(values[lane], largest[lane])
    return True


@uncounted
def _softmax(outputs: Floats) -> None:
    peak, powers = outputs[0], 0.0
    for value in outputs:
        peak = max(peak, value)
    for k in range(len(outputs)):
        outputs[k] = math.exp(outputs[k] - peak)
        powers += outputs[k]
    for k in range(len(outputs)):
        outputs[k] /= powers


@uncounted
def take_step(
    weights: Floats,
    controller: Controller,
    observation: Floats,
    values: Floats,
    moments: Floats,
    action: Floats,
) -> bool:
    """One policy's, in float64. `values`, (values, 1), holds its memory, and is 0 at first."""
    starts, sources, units = controller.starts, controller.sources, len(controller.activations)
    standardise(controller.scaling, observation, 1, values, moments)
    values[units, 0] = 1.0
    for unit in range(controller.scaling.shape[1], units):
        summed = 0.0
        for link in range(starts[unit], starts[unit + 1]):
            summed += weights[np.uintp(link)] * values[np.uintp(sources[np.uintp(link)]), 0]
        values[unit, 0] = scalar_value(controller.activations[unit], summed)
    for place, unit in enumerate(controller.remembered):
        values[units + 1 + place, 0] = values[unit, 0]
    return fill_actions(controller, values[units - controller.n_outputs : units], 1, action)


@kernel
def act(*arguments: Any) -> bool:
    """`take_step`, for Python to call."""
    return take_step(*arguments)

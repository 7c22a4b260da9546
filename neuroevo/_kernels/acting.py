"""One step of one policy, in float64. `_policy/actor.py` has the plain version."""

import math
from typing import NamedTuple

import numpy as np

from neuroevo._kernels.activating import scalar_value
from neuroevo._kernels.lazy import kernel
from neuroevo._kernels.mapping import CHOICES, GAIN, HIGH, LOW, OFFSET, OUTPUT, ROUNDED
from neuroevo._kernels.simd import uncounted
from neuroevo._network.links import Links
from neuroevo._types import Floats, Indices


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
def standardised(scaling: Floats, k: int, observed: float, moments: Floats) -> float:
    """Input k's value. `moments`, (2, inputs), sums its distances from the mean, and squares."""
    distance: float = observed - scaling[0, k]
    moments[0, k] += distance
    moments[1, k] += distance * distance
    return distance * float(scaling[1, k])


@uncounted
def fill_action(outputs: Floats, softmax: bool, mapping: Floats, action: Floats) -> bool:
    """False if an output is not finite. A softmax changes `outputs`."""
    for k in range(len(outputs)):
        if not math.isfinite(outputs[k]):
            return False
    if softmax:
        peak, powers = outputs[0], 0.0
        for k in range(len(outputs)):
            peak = max(peak, outputs[k])
        for k in range(len(outputs)):
            outputs[k] = math.exp(outputs[k] - peak)
            powers += outputs[k]
        for k in range(len(outputs)):
            outputs[k] /= powers
    for k in range(len(mapping)):
        first, choices = np.uintp(mapping[k, OUTPUT]), np.uintp(mapping[k, CHOICES])
        if choices:
            best = first
            for other in range(first + np.uintp(1), first + choices):
                best = np.uintp(other) if outputs[other] > outputs[best] else best
            action[k] = mapping[k, LOW] + (best - first)
        else:
            value = mapping[k, OFFSET] + mapping[k, GAIN] * outputs[first]
            if mapping[k, ROUNDED]:
                value = np.floor(value + 0.5)
            action[k] = min(max(value, mapping[k, LOW]), mapping[k, HIGH])
    return True


@uncounted
def take_step(
    weights: Floats,
    controller: Controller,
    observation: Floats,
    values: Floats,
    moments: Floats,
    action: Floats,
) -> bool:
    """Fill `action`, and advance the memory in `values`, which is all 0 at an episode's start."""
    starts, sources, units = controller.starts, controller.sources, len(controller.activations)
    for k in range(len(observation)):
        values[k] = standardised(controller.scaling, k, observation[k], moments)
    values[units] = 1.0
    for unit in range(len(observation), units):
        summed = 0.0
        for link in range(starts[unit], starts[unit + 1]):
            summed += weights[np.uintp(link)] * values[np.uintp(sources[np.uintp(link)])]
        values[unit] = scalar_value(controller.activations[unit], summed)
    for place, unit in enumerate(controller.remembered):
        values[units + 1 + place] = values[unit]
    outputs = values[units - controller.n_outputs : units]
    return fill_action(outputs, controller.softmax, controller.mapping, action)


@kernel
def act(
    weights: Floats,
    controller: Controller,
    observation: Floats,
    values: Floats,
    moments: Floats,
    action: Floats,
) -> bool:
    """`take_step`, for Python to call."""
    return take_step(weights, controller, observation, values, moments, action)

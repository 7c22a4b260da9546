"""Compiled code that turns observations into actions. `models/control/actor.py` is the plain form.

The last axis of each array is a lane, and each lane holds one game. The argument `like` is any
float64 vector with that many lanes, so the same code serves one policy and many side by side.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels import simd
from neuroevo.kernels.action_table import CHOICES, GAIN, HIGH, LOW, OFFSET, OUTPUT, ROUNDED
from neuroevo.kernels.activations import scalar_value
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import Vector, load_like, maximum, store, uncounted, where_above
from neuroevo.networks.links import Links


class Controller(NamedTuple):
    """All of a policy but its weights. The first six fields are those of its `Links`.

    Attributes:
        scaling: The inputs' means and gains, (2, inputs).
        mapping: The table of `kernels/action_table.py`, with a row for each number of an action.
    """

    n_outputs: int
    sources: Indices
    starts: Indices
    activations: Indices
    remembered: Indices
    softmax: bool
    scaling: Floats
    mapping: Floats


def controller_of(links: Links, scaling: Floats, mapping: Floats) -> Controller:
    return Controller(links.n_outputs, *links.wiring, links.softmax, scaling, mapping)


@uncounted
def standardise(
    scaling: Floats, observations: Floats, inputs: Floats, moments: Floats, like: Vector
) -> None:
    """Write the standardised observations into the first rows of `inputs`.

    `moments`, (2, inputs, lanes), sums the distances from the means and their squares. It may be
    empty, and then nothing is summed.
    """
    count = scaling.shape[1]
    for k in range(count):
        distance = load_like(observations, k, like) - scaling[0, k]
        store(inputs, k, simd.converted(distance * scaling[1, k], inputs))
        if moments.size:
            store(moments, k, load_like(moments, k, like) + distance)
            store(moments, count + k, load_like(moments, count + k, like) + distance * distance)


@uncounted
def fill_actions(controller: Controller, outputs: Floats, actions: Floats, like: Vector) -> Vector:
    """Write the actions for these outputs, which it overwrites.

    The result is NaN in a lane with an output that is not finite, and 0 in the others. Such an
    output is taken as 0, so that a simulation gets a valid action in every lane.
    """
    faults = zero = simd.filled(like, 0.0)
    for k in range(len(outputs)):
        value = load_like(outputs, k, like)
        faults = faults + (value - value)
        # Adding 0 keeps LLVM from using a masked store, which is slow on AMD processors.
        store(outputs, k, where_above(np.inf, simd.absolute(value), value) + 0.0)
    for lane in range(outputs.shape[1] if controller.softmax else 0):
        apply_softmax(outputs[:, lane])
    for k, row in enumerate(controller.mapping):
        first = int(row[OUTPUT])
        value, place = load_like(outputs, first, like), zero
        if row[CHOICES]:
            for choice in range(1, int(row[CHOICES])):
                other = load_like(outputs, first + choice, like)
                place = maximum(where_above(other, value, choice), place)
                value = maximum(other, value)
            store(actions, k, row[LOW] + place)
            continue
        value = row[OFFSET] + row[GAIN] * value
        if row[ROUNDED]:  # This is floor(value + 0.5).
            whole = simd.nearest(value + 0.5)
            value = whole - where_above(whole, value + 0.5, 1.0)
        store(actions, k, simd.minimum(row[HIGH], maximum(row[LOW], value)))
    return faults


@uncounted
def apply_softmax(outputs: Floats) -> None:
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
    """Compute one policy's action in float64, and say whether all its outputs were finite.

    `values`, (values, 1), holds the units and the memory. It must be 0 as an episode begins.
    """
    starts, sources, units = controller.starts, controller.sources, len(controller.activations)
    like = simd.load_one(values, 0)
    standardise(controller.scaling, observation, values, moments, like)
    values[units, 0] = 1.0
    for unit in range(controller.scaling.shape[1], units):
        summed = 0.0
        for link in range(starts[unit], starts[unit + 1]):
            summed += weights[np.uintp(link)] * values[np.uintp(sources[np.uintp(link)]), 0]
        values[unit, 0] = scalar_value(controller.activations[unit], summed)
    for place, unit in enumerate(controller.remembered):
        values[units + 1 + place, 0] = values[unit, 0]
    outputs = values[units - controller.n_outputs : units]
    return bool(simd.total(fill_actions(controller, outputs, action, like)) == 0)


@kernel
def act(*arguments: Any) -> bool:
    """Call `take_step` from Python."""
    return take_step(*arguments)

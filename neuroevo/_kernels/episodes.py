"""Whole episodes of a compiled simulation, for candidates that differ only in their weights.

Game g is candidate g // episodes in episode g % episodes. Its outcome does not depend on which
games are played beside it, so neither does it on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from neuroevo._kernels.acting import Controller, fill_action, standardised, take_step
from neuroevo._kernels.activating import activate
from neuroevo._kernels.lazy import kernel
from neuroevo._kernels.simd import LANES, filled, fma, load, new_vectors, store, uncounted
from neuroevo._types import Floats, Indices

#: What a simulation's step gives.
GOING, ENDED, RAISED = range(3)


class World(NamedTuple):
    """A simulation, and its episodes' chances.

    A game has a slot: a row of its state, action, noise, observation and last reward.

    Attributes:
        step: The address of a C function that advances a slot, and leaves it as it is if it raises.
        action, noise, observation: Where those begin in a slot.
        first_slots: (episodes, slot), as each episode begins.
        draws: The noise, (episodes, steps, draws).
    """

    step: int
    action: int
    noise: int
    observation: int
    max_steps: int
    first_slots: Floats
    draws: Floats


class Tally(NamedTuple):
    """What is noted of each game. It starts as zeros.

    Attributes:
        returns: (games,); NaN where an output was not finite.
        moments: (games, 2, inputs), as `standardised` sums them.
        last_states: (games, window, state); the state after step t is in row t % window.
    """

    returns: Floats
    lengths: Indices
    moments: Floats
    last_states: Floats


def _emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[1])(context, builder, values[1]).data
    kind = ir.FunctionType(ir.IntType(32), [data.type])
    return builder.call(builder.inttoptr(values[0], kind.as_pointer()), [data])


# Through its address, so that these kernels are compiled and cached once for all simulations.
_call = intrinsic(lambda typing, address, slot: (types.int32(types.intp, slot), _emit_call))


@uncounted
def _advance(world: World, game: int, episode: int, tally: Tally, slot: Floats) -> int:
    step = tally.lengths[game]
    for k in range(world.observation - world.noise):
        slot[world.noise + k] = world.draws[episode, step, k]
    outcome: int = _call(world.step, slot)
    tally.returns[game] += slot[-1]
    tally.lengths[game] = step + 1
    return ENDED if outcome == GOING and step + 1 == world.max_steps else outcome


@kernel
def play_exactly(
    weights: Floats, controller: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """One game after another, as a policy plays. It gives the slot that raised, or an empty one."""
    values = np.empty(len(controller.starts) + len(controller.remembered))
    for game in games:
        member, episode = divmod(game, len(world.first_slots))
        slot: Floats = world.first_slots[episode].copy()
        values[:] = 0.0
        if _play_one(weights[member], controller, world, game, tally, slot, values) == RAISED:
            return slot
    return np.empty(0)


@uncounted
def _play_one(
    weights: Floats,
    controller: Controller,
    world: World,
    game: int,
    tally: Tally,
    slot: Floats,
    values: Floats,
) -> int:
    observation, action = slot[world.observation : -1], slot[world.action : world.noise]
    episode, window, outcome = game % len(world.first_slots), tally.last_states.shape[1], GOING
    while outcome == GOING:
        if not take_step(weights, controller, observation, values, tally.moments[game], action):
            tally.returns[game] = np.nan
            return ENDED
        outcome = _advance(world, game, episode, tally, slot)
        for k in range(world.action if window else 0):
            tally.last_states[game, (tally.lengths[game] - 1) % window, k] = slot[k]
    return outcome


class _Lanes(NamedTuple):
    """A game in each lane of a vector, or -1. The network is (links or values, lanes)."""

    games: Indices
    episodes: Indices
    slots: Floats
    weights: Floats
    values: Floats
    outputs: Floats


@kernel
def play_side_by_side(
    weights: Floats, controller: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """The same with a game in each lane of a float32 vector, and no last states."""
    units = len(controller.activations)
    lanes = _Lanes(
        np.full(LANES, -1),
        np.zeros(LANES, np.intp),
        np.empty((LANES, world.first_slots.shape[1])),
        new_vectors(weights.shape[1], LANES),
        new_vectors(units + 1 + len(controller.remembered), LANES),
        np.empty(controller.n_outputs),
    )
    lanes.weights[:], lanes.values[:], lanes.values[units] = 0.0, 0.0, 1.0
    raised = _play_all(weights, controller, world, games, tally, lanes)
    return np.empty(0) if raised < 0 else lanes.slots[raised]


@uncounted
def _play_all(
    weights: Floats,
    controller: Controller,
    world: World,
    games: Indices,
    tally: Tally,
    lanes: _Lanes,
) -> int:
    """The lane that raised, or -1."""
    values, outputs, inputs = lanes.values, lanes.outputs, controller.scaling.shape[1]
    units, begun, used = len(controller.activations), 0, min(LANES, len(games))
    while True:
        is_over = True
        for lane in range(used):
            if lanes.games[lane] < 0 and begun < len(games):
                _begin(weights, world, games[begun], lanes, lane, units + 1)
                begun += 1
            if lanes.games[lane] >= 0:
                is_over, moments = False, tally.moments[lanes.games[lane]]
                observation = lanes.slots[lane, world.observation :]
                for k in range(inputs):
                    values[k, lane] = standardised(controller.scaling, k, observation[k], moments)
        if is_over:
            return -1
        _propagate(lanes.weights, controller, inputs, values)
        last_units = values[units - len(outputs) :]
        for lane in range(used):
            game, slot, outcome = lanes.games[lane], lanes.slots[lane], ENDED
            if game < 0:
                continue
            for k in range(len(outputs)):
                outputs[k] = last_units[k, lane]
            if fill_action(outputs, controller.softmax, controller.mapping, slot[world.action :]):
                outcome = _advance(world, game, lanes.episodes[lane], tally, slot)
            else:
                tally.returns[game] = np.nan
            if outcome == RAISED:
                return lane
            if outcome == ENDED:
                lanes.games[lane] = -1


@uncounted
def _begin(weights: Floats, world: World, game: int, lanes: _Lanes, lane: int, memory: int) -> None:
    member, episode = divmod(game, len(world.first_slots))
    lanes.games[lane], lanes.episodes[lane] = game, episode
    for k in range(weights.shape[1]):
        lanes.weights[k, lane] = weights[member, k]
    for k in range(memory, len(lanes.values)):
        lanes.values[k, lane] = 0.0
    for k in range(lanes.slots.shape[1]):
        lanes.slots[lane, k] = world.first_slots[episode, k]


@uncounted
def _propagate(weights: Floats, controller: Controller, inputs: int, values: Floats) -> None:
    starts, sources, units = controller.starts, controller.sources, len(controller.activations)
    zero = filled(load(values, units), 0.0)
    for unit in range(inputs, units):
        sums = zero
        for link in range(starts[unit], starts[unit + 1]):
            sums = fma(load(weights, link), load(values, sources[np.uintp(link)]), sums)
        store(values, unit, activate(controller.activations[unit], sums))
    for place in range(len(controller.remembered)):
        store(values, units + 1 + place, load(values, controller.remembered[place]))

"""Whole episodes of a compiled simulation.

Game g is candidate g // episodes in episode g % episodes. Its outcome does not depend on which
games are played beside it, so neither does it on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.acting import Controller, fill_actions, standardise, take_step
from neuroevo.kernels.activations import activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import LANES, filled, fma, inlined, load, new_vectors, store, uncounted
from neuroevo.networks.graphs import LinkLists

#: A step's outcomes.
GOING, ENDED, RAISED = range(3)


class World(NamedTuple):
    """A simulation, and its episodes' chances.

    A game has a slot: its state, action, noise, observation, last reward and outcome.

    Attributes:
        step: The address of a C function of slots, (slot, lanes), and a count of lanes to advance.
            It stops at one that raises, and leaves that as it was.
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
        moments: (games, 2, inputs), as `standardise` sums them.
        last_states: (games, window, size); the slot after step t is in row t % window, cut to
            that size.
    """

    returns: Floats
    lengths: Indices
    moments: Floats
    last_states: Floats


def _emit_call(context: Any, builder: Any, signature: Any, values: Any) -> None:
    address, slots, count = values
    data = context.make_array(signature.args[1])(context, builder, slots).data
    kind = ir.FunctionType(ir.VoidType(), [data.type, count.type])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [data, count])


# Through its address, so that these kernels are compiled and cached once for all simulations.
_call = intrinsic(
    lambda typing, address, slots, count: (types.none(types.intp, slots, types.intp), _emit_call)
)


@kernel
def play_exactly(
    weights: Floats, controller: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """One game after another, as a policy plays. It gives the slot that raised, or an empty one."""
    for game in games:
        raised = _play_game(weights[game // len(world.first_slots)], controller, world, game, tally)
        if len(raised):
            return raised
    return np.empty(0)


@kernel
def play_graphs(
    lists: LinkLists, like: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """The same for candidates with links of their own. `like` gives the rest of a controller."""
    for game in games:
        k = game // len(world.first_slots)
        first, stop = lists.first_units[k], lists.first_units[k + 1]
        controller = Controller(
            like.n_outputs,
            lists.sources,
            lists.starts[first : stop + 1],
            lists.activations[first:stop],
            lists.remembered[lists.first_remembered[k] : lists.first_remembered[k + 1]],
            like.softmax,
            like.scaling,
            like.mapping,
        )
        raised = _play_game(lists.weights, controller, world, game, tally)
        if len(raised):
            return raised
    return np.empty(0)


@inlined
def _play_game(
    weights: Floats, controller: Controller, world: World, game: int, tally: Tally
) -> Floats:
    values = np.zeros((len(controller.starts) + len(controller.remembered), 1))
    slots = np.empty((world.first_slots.shape[1], LANES))
    slots[:, 0] = world.first_slots[game % len(world.first_slots)]
    moments = np.zeros((*tally.moments.shape[1:], 1))
    _play_one(weights, controller, world, game, tally, slots, values, moments)
    tally.moments[game] = moments[:, :, 0]
    return slots[:, 0].copy() if slots[-1, 0] == RAISED else np.empty(0)


@uncounted
def _play_one(
    weights: Floats,
    controller: Controller,
    world: World,
    game: int,
    tally: Tally,
    slots: Floats,
    values: Floats,
    moments: Floats,
) -> None:
    observation, action = slots[world.observation :], slots[world.action :]
    draws, window = world.draws[game % len(world.first_slots)], tally.last_states.shape[1]
    for step in range(world.max_steps):
        if not take_step(weights, controller, observation, values, moments, action):
            tally.returns[game] = np.nan
            return
        for k in range(world.observation - world.noise):
            slots[world.noise + k, 0] = draws[step, k]
        _call(world.step, slots, 1)
        tally.returns[game] += slots[-2, 0]
        tally.lengths[game] += 1
        for k in range(tally.last_states.shape[2] if window else 0):
            tally.last_states[game, step % window, k] = slots[k, 0]
        if slots[-1, 0] != GOING:
            return


class _Lanes(NamedTuple):
    """The games in play, which fill the first lanes. The last axis of each array is the lane."""

    games: Indices
    lengths: Indices
    returns: Floats
    moments: Floats
    slots: Floats
    weights: Floats
    values: Floats
    outputs: Floats


@kernel
def play_side_by_side(
    weights: Floats, controller: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """The same with a game in each lane, networks in float32, and no last states."""
    units = len(controller.activations)
    lanes = _Lanes(
        np.empty(LANES, np.intp),
        np.empty(LANES, np.intp),
        np.empty(LANES),
        np.empty((*tally.moments.shape[1:], LANES)),
        np.empty((world.first_slots.shape[1], LANES)),
        new_vectors(weights.shape[1], LANES),
        new_vectors(units + 1 + len(controller.remembered), LANES),
        np.empty((controller.n_outputs, LANES)),
    )
    lanes.weights[:], lanes.values[:], lanes.values[units] = 0.0, 0.0, 1.0
    count = begun = 0
    while count or begun < len(games):
        for game in games[begun : begun + LANES - count]:
            _begin(weights, world, game, lanes, count, units + 1)
            count, begun = count + 1, begun + 1
        _play_until_one_ends(controller, world, lanes, count)
        for lane in range(count):
            if lanes.slots[-1, lane] == RAISED:
                return lanes.slots[:, lane].copy()
        count = _retire(world, lanes, count, tally)
    return np.empty(0)


@uncounted
def _begin(weights: Floats, world: World, game: int, lanes: _Lanes, lane: int, memory: int) -> None:
    member, episode = divmod(game, len(world.first_slots))
    lanes.games[lane], lanes.lengths[lane], lanes.returns[lane] = game, 0, 0.0
    for k in range(weights.shape[1]):
        lanes.weights[k, lane] = weights[member, k]
    for k in range(memory, len(lanes.values)):
        lanes.values[k, lane] = 0.0
    for k in range(len(lanes.slots)):
        lanes.slots[k, lane] = world.first_slots[episode, k]
    for k in range(lanes.moments.shape[1]):
        lanes.moments[0, k, lane] = lanes.moments[1, k, lane] = 0.0


@uncounted
def _play_until_one_ends(controller: Controller, world: World, lanes: _Lanes, count: int) -> None:
    slots, outputs, units = lanes.slots, lanes.outputs, len(controller.activations)
    lengths, returns, rewards, outcomes = lanes.lengths, lanes.returns, slots[-2], slots[-1]
    ended = 0
    while not ended:
        observations = slots[world.observation :]
        standardise(controller.scaling, observations, count, lanes.values, lanes.moments)
        _propagate(lanes.weights, controller, lanes.values)
        for k in range(len(outputs)):
            wide, narrow = outputs[k], lanes.values[units - len(outputs) + k]
            for lane in range(count):
                wide[lane] = narrow[lane]
        if not fill_actions(controller, outputs, count, slots[world.action :]):
            ended = 1
            _spoil(lanes, count)
            fill_actions(controller, outputs, count, slots[world.action :])
        for k in range(world.observation - world.noise):
            for lane in range(count):
                episode = lanes.games[lane] % len(world.first_slots)
                slots[world.noise + k, lane] = world.draws[episode, lengths[lane], k]
        _call(world.step, slots, count)
        for lane in range(count):
            returns[lane] += rewards[lane]
            lengths[lane] += 1
            ended += (outcomes[lane] != GOING) | (lengths[lane] == world.max_steps)


@uncounted
def _spoil(lanes: _Lanes, count: int) -> None:
    """Games with an output that is not finite have lost. Their last step takes 0 for it."""
    for values in lanes.outputs:
        for lane in range(count):
            if not abs(values[lane]) < np.inf:
                values[lane], lanes.returns[lane] = 0.0, np.nan


@uncounted
def _retire(world: World, lanes: _Lanes, count: int, tally: Tally) -> int:
    """Note the games that have ended, move the last ones into their lanes, and give the count."""
    for lane in range(count - 1, -1, -1):
        game, length, earned = lanes.games[lane], lanes.lengths[lane], lanes.returns[lane]
        if lanes.slots[-1, lane] == GOING and length < world.max_steps and not np.isnan(earned):
            continue
        tally.returns[game], tally.lengths[game], count = earned, length, count - 1
        for k in range(lanes.moments.shape[1]):
            tally.moments[game, 0, k] = lanes.moments[0, k, lane]
            tally.moments[game, 1, k] = lanes.moments[1, k, lane]
        if lane < count:
            lanes.games[lane], lanes.lengths[lane] = lanes.games[count], lanes.lengths[count]
            lanes.returns[lane] = lanes.returns[count]
            for wide in (lanes.slots, lanes.moments[0], lanes.moments[1]):
                _move(wide, count, lane)
            for narrow in (lanes.weights, lanes.values):
                _move(narrow, count, lane)
    return count


@uncounted
def _move(rows: Floats, source: int, target: int) -> None:
    for k in range(len(rows)):
        rows[k, target] = rows[k, source]


@uncounted
def _propagate(weights: Floats, controller: Controller, values: Floats) -> None:
    starts, sources, units = controller.starts, controller.sources, len(controller.activations)
    zero = filled(load(values, units), 0.0)
    for unit in range(controller.scaling.shape[1], units):
        sums = zero
        for link in range(starts[unit], starts[unit + 1]):
            sums = fma(load(weights, link), load(values, sources[np.uintp(link)]), sums)
        store(values, unit, activate(controller.activations[unit], sums))
    for place in range(len(controller.remembered)):
        store(values, units + 1 + place, load(values, controller.remembered[place]))

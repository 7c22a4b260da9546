"""Kernels that play whole episodes of a compiled simulation.

A game is one candidate in one episode: game g is candidate g // episodes in episode g % episodes.
Its outcome does not depend on the games beside it, and so not on the number of threads either.
Each kernel returns the slot of a game whose step raised an error, or else an empty array.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels import simd
from neuroevo.kernels.acting import Controller, fill_actions, standardise, take_step
from neuroevo.kernels.activations import activate
from neuroevo.kernels.lazy import kernel
from neuroevo.kernels.simd import LANES, fma, inlined, load, new_vectors, store, uncounted
from neuroevo.networks.links import LinkLists

#: The outcomes of a step.
GOING, ENDED, RAISED = range(3)
#: The type of `World.step`.
STEP_SIGNATURE = types.none(types.CPointer(types.float64), types.intp)


class World(NamedTuple):
    """A compiled simulation, with the starts and the noise of its episodes.

    Each game has a slot, which is a column of numbers: its state, action, noise, observation, last
    reward and outcome, in that order.

    Attributes:
        step: The address of a C function that takes slots, (slot, lanes), and advances so many of
            the first lanes. It stops at a lane that raises, and leaves that lane as it was.
        action, noise, observation: The places in a slot where those parts begin.
        first_slots: The slot with which each episode begins, (episodes, slot).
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
    """The arrays into which the kernels write each game's results. They start as zeros.

    Attributes:
        returns: (games,); NaN where an output was not finite.
        lengths: The steps taken, (games,).
        moments: (games, 2, inputs), as `standardise` sums them; or (games, 2, 0) to sum nothing.
        traces: (games, window, size). Row t % window gets `size` numbers of the slot after step t.
        traced_from: The place in the slot of the first of those numbers.
    """

    returns: Floats
    lengths: Indices
    moments: Floats
    traces: Floats
    traced_from: int


def _emit_call(context: Any, builder: Any, signature: Any, values: Any) -> None:
    address, slots, count = values
    data = context.make_array(signature.args[1])(context, builder, slots).data
    kind = ir.FunctionType(ir.VoidType(), [data.type, count.type])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [data, count])


# The step is called through its address, so that these kernels are cached once for all simulations.
_call = intrinsic(
    lambda typing, address, slots, count: (types.none(types.intp, slots, types.intp), _emit_call)
)


@uncounted
def _trace(tally: Tally, game: int, step: int, slots: Floats, lane: int) -> None:
    row = tally.traces[game, step % tally.traces.shape[1]]
    for k in range(len(row)):
        row[k] = slots[tally.traced_from + k, lane]


@kernel
def play_exactly(
    lists: LinkLists, weights: Floats, like: Controller, world: World, games: Indices, tally: Tally
) -> Floats:
    """Play game after game, with the networks in float64, as their policies compute them.

    The candidates take their links from `lists`, and the rest of their controllers from `like`.
    Either `lists` has one topology and `weights` a row for each candidate, or `lists` has each
    candidate's topology and `weights` has all their weights in one row.
    """
    slots = np.empty((world.first_slots.shape[1], LANES))
    for game in games:
        member, episode = divmod(game, len(world.first_slots))
        k = member % (len(lists.first_units) - 1)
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
        values = np.zeros((len(controller.starts) + len(controller.remembered), 1))
        own = world.first_slots[episode].copy()
        for slot in range(len(own)):  # Assigning an array would take Numba seconds to compile.
            slots[slot, 0] = own[slot]
        row = weights[member % len(weights)]
        _play_one(row, controller, world, game, tally, slots, values, own)
        if slots[-1, 0] == RAISED:
            return slots[:, 0].copy()
    return np.empty(0)


@uncounted
def _play_one(
    weights: Floats,
    controller: Controller,
    world: World,
    game: int,
    tally: Tally,
    slots: Floats,
    values: Floats,
    own: Floats,
) -> None:
    """Play a game in the first lane. `take_step` needs contiguous numbers, which `own` holds."""
    observation, action = own[world.observation :], own[world.action :]
    draws, moments = world.draws[game % len(world.first_slots)], tally.moments[game]
    for step in range(world.max_steps):
        for k in range(controller.scaling.shape[1]):
            observation[k] = slots[world.observation + k, 0]
        if not take_step(weights, controller, observation, values, moments, action):
            tally.returns[game] = np.nan
            return
        for k in range(world.noise - world.action):
            slots[world.action + k, 0] = action[k]
        for k in range(world.observation - world.noise):
            slots[world.noise + k, 0] = draws[step, k]
        _call(world.step, slots, 1)
        tally.returns[game] += slots[-2, 0]
        tally.lengths[game] += 1
        if tally.traces.size:
            _trace(tally, game, step, slots, 0)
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
    """Play a game in each lane, with the networks in float32. `weights` is (candidates, links)."""
    units, inputs, order = len(controller.activations), tally.moments.shape[2], _order(controller)
    lanes = _Lanes(
        np.zeros(LANES, np.intp),
        np.zeros(LANES, np.intp),
        np.zeros(LANES),
        new_vectors(2 * inputs, LANES, np.float64),
        new_vectors(world.first_slots.shape[1], LANES, np.float64),
        new_vectors(weights.shape[1], LANES, np.float32),
        new_vectors(units + 1 + len(controller.remembered), LANES, np.float32),
        new_vectors(controller.n_outputs, LANES, np.float64),
    )
    # Idle lanes are computed too, and stray subnormal numbers in them would be slow.
    lanes.moments[:], lanes.slots[:], lanes.weights[:], lanes.values[:] = 0.0, 0.0, 0.0, 0.0
    lanes.values[units] = 1.0
    count = begun = min(LANES, len(games))
    for lane in range(count):
        _begin(weights, world, games[lane], lanes, lane, units + 1)
    while count:
        _play_until_one_ends(controller, order, world, lanes, count, tally)
        for lane in range(count):
            if lanes.slots[-1, lane] == RAISED:
                return lanes.slots[:, lane].copy()
        for lane in range(count - 1, -1, -1):
            if not _has_ended(world, lanes, lane):
                continue
            _note_results(lanes, lane, tally)
            if begun < len(games):
                _begin(weights, world, games[begun], lanes, lane, units + 1)
                begun += 1
            else:
                count -= 1
                _move_game(lanes, count, lane)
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
    for k in range(len(lanes.moments)):
        lanes.moments[k, lane] = 0.0


@uncounted
def _play_until_one_ends(
    controller: Controller, order: Any, world: World, lanes: _Lanes, count: int, tally: Tally
) -> None:
    slots, outputs, values, like = lanes.slots, lanes.outputs, lanes.values, load(lanes.returns, 0)
    first_output, ended = len(controller.activations) - len(outputs), 0
    while not ended:
        standardise(controller.scaling, slots[world.observation :], values, lanes.moments, like)
        _propagate(lanes.weights, controller, order, values)
        for k in range(len(outputs)):
            store(outputs, k, simd.converted(load(values, first_output + k), outputs))
        faults = fill_actions(controller, outputs, slots[world.action :], like)
        for k in range(world.observation - world.noise):
            for lane in range(count):
                episode = lanes.games[lane] % len(world.first_slots)
                slots[world.noise + k, lane] = world.draws[episode, lanes.lengths[lane], k]
        _call(world.step, slots, count)
        store(lanes.returns, 0, load(lanes.returns, 0) + load(slots, len(slots) - 2) + faults)
        for lane in range(count if tally.traces.size else 0):
            _trace(tally, lanes.games[lane], lanes.lengths[lane], slots, lane)
        for lane in range(LANES):
            lanes.lengths[lane] += 1
            ended += (lane < count) & _has_ended(world, lanes, lane)


@uncounted
def _has_ended(world: World, lanes: _Lanes, lane: int) -> Any:
    is_late = lanes.lengths[lane] == world.max_steps
    return is_late | (lanes.slots[-1, lane] != GOING) | np.isnan(lanes.returns[lane])


@uncounted
def _note_results(lanes: _Lanes, lane: int, tally: Tally) -> None:
    game, inputs = lanes.games[lane], tally.moments.shape[2]
    tally.returns[game], tally.lengths[game] = lanes.returns[lane], lanes.lengths[lane]
    for k in range(2 * inputs):
        tally.moments[game, k // inputs, k % inputs] = lanes.moments[k, lane]


@uncounted
def _move_game(lanes: _Lanes, source: int, target: int) -> None:
    lanes.games[target], lanes.lengths[target] = lanes.games[source], lanes.lengths[source]
    lanes.returns[target] = lanes.returns[source]
    for wide in (lanes.slots, lanes.moments):
        for k in range(len(wide)):
            wide[k, target] = wide[k, source]
    for narrow in (lanes.weights, lanes.values):
        for k in range(len(narrow)):
            narrow[k, target] = narrow[k, source]


@inlined
def _order(controller: Controller) -> Any:
    """Find the units that `_propagate` can overlap, as two masks over the units.

    The first marks a unit whose next unit reads the same sources. The second marks the last unit of
    each layer, which is a run of units that do not read each other.
    """
    starts, sources, first = controller.starts, controller.sources, controller.scaling.shape[1]
    is_paired, is_last = np.zeros((2, len(controller.activations)), np.bool_)
    for unit in range(first + 1, len(is_last)):
        links = starts[unit + 1] - starts[unit]
        is_paired[unit - 1] = links == starts[unit] - starts[unit - 1]
        for link in range(starts[unit], starts[unit + 1]):
            is_paired[unit - 1] = is_paired[unit - 1] and sources[link] == sources[link - links]
            if first <= sources[link] < unit:
                is_last[unit - 1], first = True, unit
    is_last[-1] = True
    return is_paired, is_last


@uncounted
def _propagate(weights: Floats, controller: Controller, order: Any, values: Floats) -> None:
    """Compute all units in every lane.

    A unit is a long chain of operations that each wait for the one before. So two units are summed
    at once where they can be, and all sums of a layer come before its activations.
    """
    starts, sources, (is_paired, is_last) = controller.starts, controller.sources, order
    units, zero = len(is_last), simd.filled(load(values, 0), 0.0)
    unit = first = controller.scaling.shape[1]
    while unit < units:
        # An unsigned index is not tested for being negative.
        start, stop = np.uintp(starts[np.uintp(unit)]), np.uintp(starts[np.uintp(unit + 1)])
        sums = others = zero
        if is_paired[np.uintp(unit)]:
            for link in range(start, stop):
                source = load(values, sources[link])
                sums = fma(load(weights, link), source, sums)
                others = fma(load(weights, link + stop - start), source, others)
            store(values, unit, sums)
            unit, sums = unit + 1, others
        else:
            for link in range(start, stop):
                sums = fma(load(weights, link), load(values, sources[link]), sums)
        store(values, unit, sums)
        unit += 1
        if is_last[np.uintp(unit - 1)]:
            for own in range(np.uintp(first), np.uintp(unit)):
                store(values, own, activate(controller.activations[own], load(values, own)))
            first = unit
    for place in range(len(controller.remembered)):
        store(values, units + 1 + place, load(values, controller.remembered[place]))

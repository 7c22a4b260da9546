"""Stepping MuJoCo through the addresses of its functions and arrays, without the GIL.

The steps here serve as `World.step` for a single game. Its state stays in MuJoCo, so its slot
begins with two addresses instead: that of an `ENGINE`, and that of the task's own record.
"""

import functools
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, cfunc, types
from numba.extending import intrinsic

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.base.timer import untimed
from neuroevo.base.types import Floats
from neuroevo.kernels.episodes import ENDED, GOING, RAISED, STEP_SIGNATURE
from neuroevo.kernels.lazy import named_by_sources
from neuroevo.kernels.simd import LANES, inlined

#: The place of the action in a slot. The observation follows the action.
ACTION = 2
#: One copy of a simulation. All but the last two fields are addresses: of `take_frames`, of
#: MuJoCo's functions, and of their arguments. `faults` are the counters of MuJoCo's warnings that a
#: position, a velocity or an acceleration has diverged. `forces` and `batch` may be 0.
ENGINE = np.dtype(
    [(name, np.intp) for name in ("take_frames", "step", "forces", "get_state", "apply")]
    + [(name, np.intp) for name in ("model", "data", "batch", "ctrl")]
    + [("faults", np.intp, 3), ("actuators", np.intp), ("frame_skip", np.intp)]
)
#: The rules of one of Gymnasium's locomotion tasks, with the addresses and sizes of what they read.
#: `x` is the address of the position whose change is rewarded. Healthy ranges are open.
LOCOMOTION = np.dtype(
    [(name, np.intp) for name in ("qpos", "nq", "qvel", "nv", "cfrc", "ncfrc", "x", "z_at")]
    + [(name, np.intp) for name in ("skipped", "inputs", "terminates", "costs_in_float32")]
    + [(name, float) for name in ("dt", "speed_limit", "healthy_reward")]
    + [(name, float) for name in ("forward_weight", "ctrl_weight", "contact_weight")]
    + [(name, float, 2) for name in ("z_range", "angle_range", "state_range", "force_range")]
)


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing: Any, address: Any) -> Any:
    """Turn an address into a pointer for `carray`. A slot's float64 holds any address exactly."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.cast(builder, values[0], address, types.intp)
        return builder.inttoptr(whole, context.get_value_type(types.voidptr))

    return types.voidptr(address), emit


@intrinsic  # type: ignore[untyped-decorator]
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a C function with a tuple of addresses and whole numbers. Return its int, if any."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [builder.extract_value(values[1], k) for k in range(len(arguments))]
        kind = ir.FunctionType(ir.IntType(32), [x.type for x in given])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    return types.int32(types.intp, arguments), emit


def take_frames(model: int, data: int, simulation: int, address: int) -> None:
    """Take the frames of one step in the `ENGINE` at that address. This is an `mjfBatchFunc`."""
    engine = carray(pointer(address), 1, ENGINE)[0]
    for _ in range(engine.frame_skip):
        call(engine.step, (engine.model, engine.data))
    if engine.forces:
        call(engine.forces, (engine.model, engine.data))


@inlined
def simulate(slots: Any) -> int:
    """Hold the slot's action for one step, and return the outcome.

    It is ENDED if MuJoCo has reset a state that diverged, and RAISED after an error of MuJoCo's.
    """
    address = np.intp(slots[0])
    engine = carray(pointer(address), 1, ENGINE)[0]
    ctrl = carray(pointer(engine.ctrl), engine.actuators, np.float64)
    for k in range(len(ctrl)):
        ctrl[k] = np.float32(slots[(ACTION + k) * LANES])  # Gymnasium's actions are float32.
    # An error ends the process, unless it occurs within `mjb_apply`. Older versions lack that.
    if not engine.batch:
        call(engine.take_frames, (0, 0, 0, address))
    elif call(engine.apply, (engine.batch, 0, 0, engine.take_frames, address, 0)):
        return RAISED
    for counter in engine.faults:
        if carray(pointer(counter), 1, np.intc)[0]:
            return ENDED
    return GOING


@inlined
def _sum_of_squares(values: Floats, low: float, high: float, kind: Any) -> Any:
    """Clip, square and add up to 128 numbers in that precision, in the order of `numpy.sum`."""

    def square(k: int) -> Any:
        value = kind(min(max(values[k], low), high))
        return value * value

    def every_eighth(first: int) -> Any:
        total = kind(0)
        for k in range(first, len(values) // 8 * 8, 8):
            total += square(k)
        return total

    total = (every_eighth(0) + every_eighth(1)) + (every_eighth(2) + every_eighth(3))
    total += (every_eighth(4) + every_eighth(5)) + (every_eighth(6) + every_eighth(7))
    for k in range(len(values) // 8 * 8, len(values)):
        total += square(k)
    return total


@inlined
def _is_healthy(task: Any, qpos: Floats, qvel: Floats) -> bool:
    is_healthy = task.z_range[0] < qpos[task.z_at] < task.z_range[1]
    is_healthy &= task.angle_range[0] < qpos[2] < task.angle_range[1]
    for part in (qpos[2:], qvel):
        for value in part:
            is_healthy &= task.state_range[0] < value < task.state_range[1]
    return bool(is_healthy)


@inlined
def _observe(task: Any, qpos: Floats, qvel: Floats, cfrc: Floats, seen: Floats) -> None:
    """Fill `seen` with the positions, the velocities, and any forces on bodies but the world."""
    positions, limit, (low, high) = len(qpos) - task.skipped, task.speed_limit, task.force_range
    for k in range(positions):
        seen[k] = qpos[task.skipped + k]
    for k in range(len(qvel)):
        seen[positions + k] = min(max(qvel[k], -limit), limit)
    for k in range(len(seen) - positions - len(qvel)):
        seen[positions + len(qvel) + k] = min(max(cfrc[6 + k], low), high)


def locomotion_step(slots: Any, count: int) -> None:
    """Step Swimmer, Hopper, HalfCheetah, Walker2d or Ant, and round as Gymnasium does."""
    engine = carray(pointer(slots[0]), 1, ENGINE)[0]
    task = carray(pointer(slots[LANES]), 1, LOCOMOTION)[0]
    first = ACTION + engine.actuators
    slot = carray(slots, (first + task.inputs + 2, LANES))[:, 0]
    x = carray(pointer(task.x), 1, np.float64)
    before = x[0]
    slot[-2], slot[-1] = np.nan, simulate(slots)
    if slot[-1] != GOING:
        return
    qpos = carray(pointer(task.qpos), task.nq, np.float64)
    qvel = carray(pointer(task.qvel), task.nv, np.float64)
    cfrc = carray(pointer(task.cfrc), task.ncfrc, np.float64)
    _observe(task, qpos, qvel, cfrc, slot[first:-2])
    effort = _sum_of_squares(slot[ACTION:first], -np.inf, np.inf, np.float32)
    cost = task.ctrl_weight * effort
    if task.costs_in_float32:
        cost = np.float32(task.ctrl_weight) * effort
    low, high = task.force_range
    cost += task.contact_weight * _sum_of_squares(cfrc, low, high, np.float64)
    is_healthy = _is_healthy(task, qpos, qvel)
    forward = task.forward_weight * ((x[0] - before) / task.dt)
    slot[-2] = forward + is_healthy * task.healthy_reward - cost
    slot[-1] = ENDED if task.terminates and not is_healthy else GOING


@untimed()
@interrupt_put_off()
def _in_c(function: Any, signature: Any) -> Any:
    """Compile a function so that it has a C address. It is cached on disk where possible."""
    with suppress(RuntimeError):
        return cfunc(signature, cache=True, error_model="numpy")(named_by_sources(function))
    return cfunc(signature, error_model="numpy")(function)


@functools.cache
def compiled_frames() -> Any:
    """Return `take_frames` as a C function."""
    return _in_c(take_frames, types.none(types.intp, types.intp, types.intc, types.intp))


@functools.cache
def compiled_locomotion() -> Any:
    """Return `locomotion_step` as a C function."""
    return _in_c(locomotion_step, STEP_SIGNATURE)


def _stopped_clock() -> float:
    return 0.0


@functools.cache
def compiled_clock() -> Any:
    """Return a C function for MuJoCo's `mjcb_time` that takes no time itself."""
    return _in_c(_stopped_clock, types.float64())

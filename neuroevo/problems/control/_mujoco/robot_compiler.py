"""Compiling a robot's `observe`, `reward` and `done` into one step that the kernels call.

In compiled code, their argument `data` is only an address. MuJoCo keeps all arrays of a fixed size
in one buffer, so each lies at the same distance from `qpos` in every `MjData` of a model.
"""

import functools
import itertools
from contextlib import suppress
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numba import carray, types
from numba.core.cgutils import intp_t
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
)
from numpy.typing import NDArray

from neuroevo.kernels.episodes import ENDED, GOING, RAISED
from neuroevo.kernels.physics import ACTION, ENGINE, call, pointer, simulate
from neuroevo.kernels.simd import LANES
from neuroevo.problems.control._mujoco.robot_environment import Design
from neuroevo.problems.control.step_compiler import c_step

#: What a compiled step knows of one `MjData`: the address of its `qpos`, and its time.
RECORD = np.dtype([("time", float), ("qpos", np.intp)])

_PARTS = "actuator", "body", "camera", "geom", "joint", "sensor", "site", "tendon"
_MAY_BE_EMPTY = "act", "sensordata", "mocap_pos"
_TIME = int(mujoco.mjtState.mjSTATE_TIME)
_ADVICE = (
    "Use only numbers, arrays, math, data.time, and arrays such as data.qpos or, by a fixed name, "
    'data.body("torso").xpos. Or give compiled=False, which allows any code and is slower.'
)
_serials, _steps = itertools.count(), dict[str, Any]()


class _Data(types.Type):  # type: ignore[misc]
    """Numba's type for the `MjData` of one model, or for a named part of it such as a body.

    Its value is the address of a `RECORD`. `part` is an example from the `MjData` called `whole`.
    """

    def __init__(self, name: str, whole: Any, part: Any) -> None:
        self.whole, self.part = whole, part
        super().__init__(name)


register_model(_Data)(lambda manager, kind: models.PrimitiveModel(manager, kind, intp_t))


def _cast_to(kind: _Data) -> Any:
    """Return a compiled function that gives an address, or any `_Data`, that type."""
    return intrinsic(lambda typing, value: (kind(value), _unchanged))


def _unchanged(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


_address_of = intrinsic(lambda typing, data: (types.intp(data), _unchanged))


@overload_attribute(_Data, "time", strict=False)  # type: ignore[untyped-decorator]
def _time(data: Any) -> Any:
    return lambda data: carray(pointer(_address_of(data)), 1, RECORD)[0].time


def _offset(whole: Any, part: Any, name: str) -> int | None:
    """Return how many bytes after `qpos` an array begins, or None unless it has a fixed place.

    The arrays of contacts and constraints have none. They are empty before the first step.
    """
    array = getattr(part, name, None)
    if not isinstance(array, np.ndarray) or not array.flags.c_contiguous:
        return None
    if not array.size:
        return 0 if name in _MAY_BE_EMPTY else None
    offset = array.ctypes.data - whole.qpos.ctypes.data
    return offset if 0 <= offset < whole.nbuffer else None


@functools.cache
def _add_array(name: str) -> None:
    @overload_attribute(_Data, name, strict=False)  # type: ignore[untyped-decorator]
    def array(data: Any) -> Any:
        if (offset := _offset(data.whole, data.part, name)) is None:
            return None
        example = getattr(data.part, name)
        shape, dtype = example.shape, example.dtype

        def read(data: Any) -> Any:
            record = carray(pointer(_address_of(data)), 1, RECORD)[0]
            return carray(pointer(record.qpos + offset), shape, dtype)

        return read


@functools.cache
def _add_part(kind: str) -> None:
    @overload_method(_Data, kind, prefer_literal=True, strict=False)  # type: ignore[untyped-decorator]
    def part(data: Any, key: Any) -> Any:
        if not isinstance(key, types.StringLiteral | types.IntegerLiteral):
            return None
        found = getattr(data.whole, kind)(key.literal_value)
        cast = _cast_to(_Data(f"{data.name}.{kind}({key.literal_value!r})", data.whole, found))
        return lambda data, key: cast(data)


def _type_of(model: Any) -> _Data:
    """Teach Numba the arrays and the named parts of this model's data, and return its type."""
    whole = mujoco.MjData(model)
    parts = [whole]
    for kind in _PARTS:
        _add_part(kind)
        with suppress(IndexError):  # The model may have none of this kind.
            parts.append(getattr(whole, kind)(0))
    for part in parts:
        for name in dir(part):
            if _offset(whole, part, name) is not None:
                _add_array(name)
    return _Data(f"MjData{next(_serials)}", whole, whole)


def _write(values: Any, row: Any, at: int) -> int:
    """In compiled code, put a number, an array or a tuple of them in `row`, and return the end."""
    raise NotImplementedError


@overload(_write, jit_options={"boundscheck": True}, strict=False)  # type: ignore[untyped-decorator]
def _write_by_type(values: Any, row: Any, at: Any) -> Any:
    def number(values: Any, row: Any, at: int) -> int:
        row[at] = values
        return at + 1

    def each(values: Any, row: Any, at: int) -> int:
        for value in values:
            at = _write(value, row, at)
        return at

    if isinstance(values, types.BaseTuple):
        if not len(values):
            return lambda values, row, at: at
        return lambda values, row, at: _write(values[1:], row, _write(values[0], row, at))
    if isinstance(values, types.Array) and not values.ndim:
        return lambda values, row, at: _write(values.item(), row, at)
    return each if isinstance(values, types.Array | types.List) else number


class RobotRules(NamedTuple):
    """The `Rules` of a robot with so many `inputs`. By `key`, a process compiles them only once."""

    design: Design
    inputs: int
    key: str

    @property
    def needs_forces(self) -> bool:
        return True

    def step(self) -> Any:
        if self.key not in _steps:
            _steps.setdefault(self.key, _compiled(self.design, self.inputs))
        return _steps[self.key]

    def record(self, env: Any) -> NDArray[Any]:
        return np.array([(0.0, env.data.qpos.ctypes.data)], RECORD)


def _compiled(design: Design, inputs: int) -> Any:
    """Return a C function for `World.step`, or raise an InputError that names the obstacle."""
    as_data, first = _cast_to(_type_of(design.model)), ACTION + design.model.nu

    def build(jit: Any, observe: Any, reward: Any, done: Any) -> Any:
        def judge(slot: Any) -> None:
            engine, record = carray(pointer(slot[0]), 1, ENGINE)[0], np.intp(slot[1])
            call(engine.get_state, (engine.model, engine.data, record, _TIME))
            data = as_data(record)
            if _write(observe(data), slot[first:-2], 0) != inputs:
                raise ValueError
            _write(reward(data), slot[-2:-1], 0)
            slot[-1] = ENDED if done(data) else GOING

        judged = jit(judge)

        def advance(slots: Any, count: int) -> None:
            slot = carray(slots, (first + inputs + 2, LANES))[:, 0]
            slot[-2], slot[-1] = np.nan, simulate(slots)
            if slot[-1] == GOING:
                slot[-1] = RAISED
                try:  # noqa: SIM105
                    judged(slot)
                except Exception:
                    pass

        return advance

    functions = {"observe": design.observe, "reward": design.reward, "done": design.done}
    return c_step(build, functions, _ADVICE)

"""Compiling a simulation's `step` and `observe` into one C function that the kernels call."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.base.timer import untimed
from neuroevo.checks import InputError
from neuroevo.kernels.cache import keep_on_disk
from neuroevo.kernels.episodes import ENDED, GOING, RAISED, STEP_SIGNATURE
from neuroevo.kernels.lazy import digest_of_sources
from neuroevo.kernels.simd import LANES
from neuroevo.models.control.spaces import Space
from neuroevo.problems.control.frozen_functions import Copies
from neuroevo.storage.digests import fingerprint

_FOLDER = Path(__file__).parent
_SLOW_WAY = "Or give compiled=False, which runs it as Python, some hundred times slower."


def compiled_step(
    step: Callable[..., Any],
    observe: Callable[..., Any] | None,
    actions: Space,
    layout: Sequence[int],
    checked: bool,
) -> Any:
    """Return a C function for `World.step`, or raise an InputError that names what cannot compile.

    Unless `checked` is true, a division by zero or a wrong index raises nothing.
    """

    def build(jit: Any, step: Any, observe: Any) -> Any:
        return _advance(step, observe, actions, layout, jit)

    advice = f"Use only numbers, tuples, arrays, math, and functions that do likewise. {_SLOW_WAY}"
    functions = {"step": step, "observe": observe or _itself}
    variant = actions.kind, actions.shape, *layout, checked, LANES, ENDED, GOING, RAISED
    return c_step(build, functions, advice, checked, variant)


def c_step(
    build: Callable[..., Any],
    functions: Mapping[str, Any],
    advice: str,
    checked: bool = True,
    variant: tuple[object, ...] = (),
) -> Any:
    """Compile the step that `build(jit, *functions)` makes from a user's named functions.

    `advice` ends the message of the InputError that is raised if they cannot be compiled.
    `variant` holds all else that `build` depends on. With it, a built-in step is cached on disk.
    """
    for name, function in functions.items():
        if not isinstance(getattr(function, "py_func", function), FunctionType):
            raise InputError(
                f"To be compiled, {name} must be a plain function, not {function!r}. A closure "
                f"can hold its parameters. {advice}"
            )
    errors = "python" if checked else "numpy"
    parts: list[Any] = []

    def jit(function: Any) -> Any:
        parts.append(function)
        return numba.njit(forceinline=True, boundscheck=checked, error_model=errors)(function)

    copies = Copies(jit)
    try:
        with untimed(), interrupt_put_off():
            advance = build(jit, *map(copies.of, functions.values()))
            made = CFunc(advance, (STEP_SIGNATURE.args, STEP_SIGNATURE.return_type), {}, {})
            if variant and all(map(_is_built_in, [*functions.values(), *parts])):
                _cache(made, [*parts, advance], copies, variant)
            made.compile()
            return made
    except Exception as error:  # Numba's errors share no base class.
        cause = _cause(error, copies.values)
        raise InputError(f"The simulation cannot be compiled: {cause}\n{advice}") from error


def _is_built_in(function: Any) -> bool:
    return Path(getattr(function, "py_func", function).__code__.co_filename).parent == _FOLDER


def _cache(made: Any, parts: list[Any], copies: Copies, variant: object) -> None:
    """Keep a step on disk, under a name that changes with its code and the values that it reads."""
    values = [x.value for x in copies.fixed.values()]
    data = [x for x in values if isinstance(x, int | float | tuple | np.ndarray)]
    places = [(x.__qualname__, x.__code__.co_firstlineno) for x in parts]
    name = fingerprint(digest_of_sources(_FOLDER), places, data, variant)[:16]

    def label() -> None:
        """Stand for the step, since Numba would key that by a closure that no process shares."""

    # Machine code is linked by name, so steps from several processes must not share one.
    for function in (*parts, label):
        function.__qualname__ += f"_{name}"
    keep_on_disk(made, label)


def _itself(state: Any) -> Any:
    return state


def _advance(step: Any, observe: Any, actions: Space, layout: Sequence[int], jit: Any) -> Any:
    """Build the function of slots and a count of lanes. Stored digests hold its qualified name."""
    action_at, noise_at, observation_at, reward_at = layout
    read_state, read_noise = _reader(0, action_at), _reader(noise_at, observation_at)
    read_all = _reader(action_at, noise_at)
    if actions.shape:
        read_action = jit(lambda slots, lane: read_all(slots, lane))
    elif actions.kind == "choice":
        read_action = jit(lambda slots, lane: int(read_all(slots, lane)[0]))
    else:
        read_action = jit(lambda slots, lane: read_all(slots, lane)[0])
    if noise_at < observation_at:
        call = jit(lambda state, action, slots, lane: step(state, action, read_noise(slots, lane)))
    else:
        call = jit(lambda state, action, slots, lane: step(state, action))
    as_state, as_observation = _converter(action_at), _converter(reward_at - observation_at)

    def in_lane(slots: Any, lane: int) -> None:
        action = read_action(slots, lane)
        following, reward, done = call(read_state(slots, lane), action, slots, lane)
        state = as_state(following)
        observation = as_observation(observe(state))
        for k in range(action_at):
            slots[k * LANES + lane] = state[k]
        for k in range(reward_at - observation_at):
            slots[(observation_at + k) * LANES + lane] = observation[k]
        slots[reward_at * LANES + lane] = reward
        slots[(reward_at + 1) * LANES + lane] = ENDED if done else GOING

    one = jit(in_lane)

    def advance(slots: Any, count: int) -> None:
        for lane in range(count):
            slots[(reward_at + 1) * LANES + lane] = RAISED
        try:
            if count == 1:  # A single game is spared the vector loop's setting up.
                one(slots, count - 1)  # For a literal 0, Numba would compile `one` again.
            else:
                # With no call or check left in a step, LLVM does this for several lanes at once.
                for lane in range(count):
                    one(slots, lane)
        except Exception:
            pass

    return advance


def _reader(start: int, stop: int) -> Any:
    """Return a compiled function that reads a lane's numbers from `start` to `stop` as a tuple."""
    kind = types.UniTuple(types.float64, stop - start)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(values[0], [values[1]], inbounds=True)
        places = (context.get_constant(types.intp, k * LANES) for k in range(start, stop))
        found = [builder.load(builder.gep(first, [place], inbounds=True)) for place in places]
        return context.make_tuple(builder, kind, found)

    return intrinsic(lambda typing, slots, lane: (kind(slots, types.intp), emit))


def _converter(count: int) -> Any:
    """Return a compiled function that turns a tuple, a list or an array into `count` floats."""
    kind = types.UniTuple(types.float64, count)

    def item_by_item(values: Any) -> Any:
        if len(values) != count:
            raise ValueError
        return to_fixed_tuple(np.asarray(values).astype(np.float64), count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (given,) = signature.args
        if isinstance(given, types.BaseTuple):
            return context.cast(builder, values[0], given, kind)
        return context.compile_internal(builder, item_by_item, signature, values)

    return intrinsic(lambda typing, values: (kind(values), emit))


def _cause(error: Exception, values: dict[str, Any]) -> str:
    """Pick the informative line of Numba's long message, and name the user's line that it means."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [x.strip() for x in text.splitlines() if x.strip() and not x.startswith("Failed in")]
    places = re.findall(r'File "(.+?)", line (\d+)', text)
    own = [
        f" (in {file}, line {line})"
        for file, line in places
        if "numba" not in file and not file.endswith("_compiler.py")
    ]
    for name, value in values.items() if not own else ():
        if isinstance(value, list | set | np.random.Generator):
            return f"it reads {name}, which is a {type(value).__name__}"
    cause = lines[0] if lines else type(error).__name__
    if cause.startswith("No implementation") and len(lines) > 1:
        cause = f"Numba has no {lines[1].removeprefix('>>> ')}"
    return f"{cause}{own[0] if own else ''}"


@overload(np.clip, strict=False)  # type: ignore[untyped-decorator]
def _clip_one_number(a: Any, a_min: Any, a_max: Any) -> Any:
    """Let `np.clip` take one number, as simulations often do. Numba's version needs an array."""
    if all(isinstance(x, types.Number) for x in (a, a_min, a_max)):
        return lambda a, a_min, a_max: min(max(a, a_min), a_max)
    return None

"""Trying a user's functions as a problem is made, so that a mistake gets a clear message."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.problems.control.dynamics import Scenario, State, numbers
from neuroevo.problems.control.frozen_functions import Copies
from neuroevo.problems.control.step_comparison import FOR_A_RESULT, compare

_TRIES = 20
_NOISE_ADVICE = (
    "No seed would fix its random numbers. Give noise=N instead: step then gets N standard normal "
    "draws as its third argument."
)


def check_call(name: str, function: Any, arguments: list[str], hint: str = "") -> None:
    """Refuse a function that cannot be called with so many arguments."""
    try:
        with suppress(ValueError):  # A function from a C extension may have no signature.
            checks.signature(function).bind(*arguments)
    except TypeError as error:
        call = f"{name}({', '.join(arguments)})"
        raise InputError(f"{name} must be a function to call as {call}: {error}.{hint}") from None


def first_state(reset: Callable[[Generator], Any]) -> tuple[State, bool]:
    """Check that `reset` repeats. Return one first state, and whether such states are random."""
    used, unused = np.random.default_rng(0), np.random.default_rng(0)
    state = numbers("reset", reset(used))
    again = {numbers("reset", reset(np.random.default_rng(0))) for _ in range(_TRIES)}
    if not np.isfinite(state).all() or again != {state}:
        raise InputError(
            "reset must give the same finite state for the same seed. Draw only from the generator "
            "that it is given, as in rng.uniform(-1, 1)."
        )
    # A generator that only spawns others stays as it was.
    is_used = used.bit_generator.state != unused.bit_generator.state
    others = (numbers("reset", reset(np.random.default_rng(seed))) for seed in range(1, _TRIES))
    return state, is_used or any(other != state for other in others)


def check_reset_changes_nothing(reset: Callable[[Generator], Any], copies: Copies) -> None:
    """Refuse a reset that sets what the copies of step and observe have fixed."""
    for seed in range(1, _TRIES if copies.fixed else 0):
        reset(np.random.default_rng(seed))
        if changed := [x.name for x in copies.fixed.values() if x.has_changed()]:
            raise InputError(
                f"reset changes {changed[0]}, which step or observe reads, but compiled code keeps "
                "the value that it had at first. Make it part of the state, or give compiled=False."
            )


def check_steps(scenario: Scenario, compiled: bool) -> State:
    """Check that an episode of random actions repeats, compiled too, and return its last state."""
    dynamics, count = scenario.dynamics, FOR_A_RESULT if compiled else _TRIES
    slots = _random_episode(scenario, count)
    if not np.array_equal(slots, _random_episode(scenario, count), equal_nan=True):
        raise InputError(f"The same steps gave other results a second time. {_NOISE_ADVICE}")
    if compiled:
        made = dynamics.compiled()  # One from the cache is built in, and has no text to read.
        if not made.cache_hits and "_random_state" in made.inspect_llvm():  # On any branch.
            raise InputError(f"The simulation draws by itself. {_NOISE_ADVICE}")
        afters = np.array(list(map(dynamics.advanced, slots[:-1])))
        compare(dynamics, slots[:-1, : dynamics.state_size], afters)
    return tuple(slots[-1, : dynamics.state_size].tolist())


@np.errstate(all="ignore")
def _random_episode(scenario: Scenario, count: int) -> Floats:
    """Take steps with random actions, of which only the first must succeed.

    The result has a slot for each step, as that step got it, and then the last step's outcome.
    """
    dynamics, rng = scenario.dynamics, np.random.default_rng(0)
    state, layout, space = scenario.start(rng), dynamics.layout, dynamics.actions
    low, high = (
        (space.low, space.high) if space.bounded else np.clip([[-1], [1]], space.low, space.high)
    )
    slots = [dynamics.slot(state)]
    for step in range(min(count, scenario.max_steps)):
        action, noise = rng.uniform(low, high), rng.standard_normal(dynamics.noise)
        if space.kind == "choice":
            action = np.array([step % (space.high[0] + 1)])
        slots[-1][layout.action : layout.observation] = *action, *noise
        try:
            state, reward, done = dynamics.stepped(state, action, noise.tolist())
            slots.append(dynamics.slot(state))
        except Exception as error:
            if step:
                break
            if isinstance(error, AttributeError | IndexError | TypeError):
                error.add_note(f"step gets the state as a plain tuple of floats, here {state}.")
            raise
        slots[-1][-2:] = reward, done
        if done:
            break
    return np.array(slots)

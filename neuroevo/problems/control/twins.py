"""Twins: compiled copies of Gymnasium's classic tasks, each written from its equations.

A state also holds the sines and cosines that both the observation and the next step need. The
steps call nothing that takes one number at a time, so they are compiled to vector instructions.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neuroevo.models.control.spaces import Space
from neuroevo.problems.control.dynamics import Dynamics, State

_Outcome = tuple[State, float, bool]


def _within(x: float, limit: float) -> float:
    return min(max(x, -limit), limit)


def _wrapped(angle: float) -> float:
    """Return the same angle within the range from -pi to pi."""
    return angle - math.tau * float(np.floor(angle * (1 / math.tau) + 0.5))


def cos_sin(angle: float) -> tuple[float, float]:
    """Sum Taylor's series for a quarter of the angle, and double it twice. The error is 1e-11."""
    x, cos, sin = _wrapped(angle) / 4, 1.0, 1.0
    for n in (12, 10, 8, 6, 4, 2):
        cos = 1 - x * x * (1 / (n * (n - 1))) * cos
        sin = 1 - x * x * (1 / (n * (n + 1))) * sin
    cos, sin = 2 * cos * cos - 1, 2 * cos * x * sin
    return 2 * cos * cos - 1, 2 * cos * sin


def _cart_pole(state: State, action: int) -> _Outcome:
    """Step the cart of Barto, Sutton and Anderson (1983), without friction, by Euler's method."""
    x, speed, angle, spin = state
    pole, total, half_length, dt = 0.1, 1.1, 0.5, 0.02
    (cos, sin), share = cos_sin(angle), pole / total
    push = (20.0 * action - 10.0) * (1 / total) + share * half_length * spin**2 * sin
    turning = (9.8 * sin - cos * push) / (half_length * (4 / 3 - share * cos**2))
    x, angle = x + dt * speed, angle + dt * spin
    speed += dt * (push - share * half_length * turning * cos)
    has_fallen = abs(x) > 2.4 or abs(angle) > math.radians(12)
    return (x, speed, angle, spin + dt * turning), 1.0, has_fallen


def _pendulum_state(angle: float, spin: float) -> State:
    cos, sin = cos_sin(angle)
    return cos, sin, spin, _wrapped(angle)


def _pendulum(state: State, action: State) -> _Outcome:
    """Step a rod of 1 m and 1 kg under a gravity of 10, with the angle 0 upright."""
    (_, sin, spin, angle), torque, dt = state, action[0], 0.05
    cost = angle**2 + 0.1 * spin**2 + 0.001 * torque**2
    spin = _within(spin + dt * (15 * sin + 3 * torque), 8.0)
    return _pendulum_state(angle + dt * spin, spin), -cost, False


def _climbed(position: float, speed: float, push: float) -> State:
    """Move Moore's (1990) car on the hill sin(3 x), with a wall at its left."""
    speed = _within(speed + push - 0.0025 * cos_sin(3 * position)[0], 0.07)
    position = min(max(position + speed, -1.2), 0.6)
    return position, max(speed, 0.0) if position == -1.2 else speed


def _car(state: State, action: int) -> _Outcome:
    position, speed = _climbed(state[0], state[1], 0.001 * (action - 1))
    return (position, speed), -1.0, position >= 0.5 and speed >= 0


def _continuous_car(state: State, action: State) -> _Outcome:
    position, speed = _climbed(state[0], state[1], 0.0015 * action[0])
    has_arrived = position >= 0.45 and speed >= 0
    return (position, speed), (100.0 if has_arrived else 0.0) - 0.1 * action[0] ** 2, has_arrived


def _acrobot_state(first: float, second: float, spin_1: float, spin_2: float) -> State:
    (cos_1, sin_1), (cos_2, sin_2) = cos_sin(first), cos_sin(second)
    return cos_1, sin_1, cos_2, sin_2, spin_1, spin_2, first, second


def _acrobot_rates(state: State, torque: float) -> State:
    """Evaluate Sutton and Barto's (1998) equations for links of unit length, mass and inertia."""
    cos_1, sin_1, cos_2, sin_2, spin_1, spin_2, _, _ = state
    d_1, d_2 = 3.5 + cos_2, 1.25 + 0.5 * cos_2
    phi_2 = 4.9 * (sin_1 * cos_2 + cos_1 * sin_2)
    phi_1 = phi_2 + 14.7 * sin_1 - sin_2 * spin_2 * (0.5 * spin_2 + spin_1)
    turning_2 = (torque + d_2 / d_1 * phi_1 - 0.5 * sin_2 * spin_1**2 - phi_2) / (
        1.25 - d_2**2 / d_1
    )
    return spin_1, spin_2, -(d_2 * turning_2 + phi_1) / d_1, turning_2


def _acrobot_after(state: State, rates: State, dt: float) -> State:
    first, second = state[6] + dt * rates[0], state[7] + dt * rates[1]
    return _acrobot_state(first, second, state[4] + dt * rates[2], state[5] + dt * rates[3])


def _acrobot(state: State, action: int) -> _Outcome:
    """Take one fourth-order Runge-Kutta step."""
    torque, dt = action - 1.0, 0.2
    a = _acrobot_rates(state, torque)
    b = _acrobot_rates(_acrobot_after(state, a, dt / 2), torque)
    c = _acrobot_rates(_acrobot_after(state, b, dt / 2), torque)
    d = _acrobot_rates(_acrobot_after(state, c, dt), torque)
    state = _acrobot_state(
        _wrapped(state[6] + dt / 6 * (a[0] + 2 * (b[0] + c[0]) + d[0])),
        _wrapped(state[7] + dt / 6 * (a[1] + 2 * (b[1] + c[1]) + d[1])),
        _within(state[4] + dt / 6 * (a[2] + 2 * (b[2] + c[2]) + d[2]), 4 * math.pi),
        _within(state[5] + dt / 6 * (a[3] + 2 * (b[3] + c[3]) + d[3]), 9 * math.pi),
    )
    height = -state[0] - (state[0] * state[2] - state[1] * state[3])
    return state, 0.0 if height > 1 else -1.0, height > 1


class Twin(NamedTuple):
    """A task's compiled steps. `state_of` takes the numbers in the `state` of Gymnasium's task."""

    dynamics: Dynamics
    state_of: Callable[..., State]


def _same(*state: float) -> State:
    return state


_CHOICE, _NUMBERS = Space("choice"), Space("number", (1,))
_CONTINUOUS_CAR = "continuous_mountain_car:Continuous_MountainCarEnv"
# Each id has Gymnasium's class, and the twin's step, actions, `state_of`, size of the state, and
# the count of the state's first numbers that are the observation.
_TASKS: dict[str, Any] = {
    "CartPole-v1": ("cartpole:CartPoleEnv", _cart_pole, _CHOICE, _same, 4, 4),
    "Pendulum-v1": ("pendulum:PendulumEnv", _pendulum, _NUMBERS, _pendulum_state, 4, 3),
    "MountainCar-v0": ("mountain_car:MountainCarEnv", _car, _CHOICE, _same, 2, 2),
    "MountainCarContinuous-v0": (_CONTINUOUS_CAR, _continuous_car, _NUMBERS, _same, 2, 2),
    "Acrobot-v1": ("acrobot:AcrobotEnv", _acrobot, _CHOICE, _acrobot_state, 8, 6),
}


@functools.cache  # A process then compiles each twin only once.
def _twin(name: str) -> Twin:
    _, step, actions, state_of, size, inputs = _TASKS[name]
    dynamics = Dynamics(step, lambda state: state[:inputs], actions, (0.0,) * size, checked=False)
    return Twin(dynamics, state_of)


def twin_of(spec: Any) -> Twin | None:
    """Return the task's twin, or None if it has none or is not registered as Gymnasium ships it."""
    if spec is None or spec.id not in _TASKS or spec.kwargs or spec.additional_wrappers:
        return None
    is_stock = spec.entry_point == f"gymnasium.envs.classic_control.{_TASKS[spec.id][0]}"
    return _twin(spec.id) if is_stock else None

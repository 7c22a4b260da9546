"""Gymnasium's Pendulum-v1 as a trade-off between swinging up well and using little torque."""

import functools
import math
from collections.abc import Sequence
from typing import Self

from numpy.random import Generator

from neuroevo import Network, Simulation, checks
from neuroevo.storage import stored
from neuroevo_experiments._tasks.setting import Setting

_STEPS = 200
# The cosine, the sine and the speed of the angle, the angle itself, and the mean torque so far.
_State = tuple[float, ...]


def thrifty_pendulum(seed: int = 0, hidden: Sequence[int] = (8,), episodes: int = 8) -> Setting:
    """Make a task of Pendulum-v1 that trades swinging up well against using little torque.

    Args:
        seed: The run's seed. The setting does not depend on it.
        hidden: The sizes of the network's hidden layers.
        episodes: The number of episodes in one evaluation, each from a fresh start.

    Returns:
        A `Setting` whose loss is an episode's sum of angle² + 0.1 speed². Its measure "torque"
        is the mean size of the torque, from 0 to 2.
    """
    return Setting(Network([3, *hidden, 1]), _made_once(episodes))


def pendulum_torque(episodes: int = 8, fixed_starts: bool = False, n_jobs: int = 1) -> Simulation:
    """Make the problem, with Pendulum-v1's physics, starts, three inputs and one output.

    The loss is an episode's sum of angle² + 0.1 speed², which is Pendulum-v1's cost without its
    term for the torque. The measure "torque" is the mean size of the torque, from 0 to 2.

    Args:
        episodes, n_jobs: As for `Simulation`.
        fixed_starts: Whether every evaluation plays the same episodes, which makes the problem
            exact. `score` still plays new ones.
    """
    kind = _FixedStarts if checks.flag("fixed_starts", fixed_starts) else Simulation
    problem = kind(
        _start,
        _swing,
        actions=[(-2, 2)],
        observe=_observe,
        max_steps=_STEPS,
        episodes=episodes,
        measures=_torque,
        n_jobs=n_jobs,
    )
    problem.noisy = not fixed_starts
    return problem


_made_once = functools.cache(pendulum_torque)  # Each simulation is compiled anew.


@stored("FixedStarts")
class _FixedStarts(Simulation):
    def sample(self, rng: Generator) -> Self:
        return self


def _start(rng: Generator) -> _State:
    angle, speed = rng.uniform(-math.pi, math.pi), rng.uniform(-1, 1)
    return math.cos(angle), math.sin(angle), speed, angle, 0.0


def _swing(state: _State, action: _State) -> tuple[_State, float, bool]:
    (cos, sin, speed, angle, used), (torque,) = state, action
    cost = angle * angle + 0.1 * speed * speed
    speed = min(max(speed + 0.05 * (15 * sin + 3 * torque), -8.0), 8.0)
    # A turn is at most 0.4, where Taylor's series is exact to rounding. A call of math.sin would
    # keep the step from being compiled to vector instructions.
    turn, along, across = 0.05 * speed, 1.0, 1.0
    for n in (12, 10, 8, 6, 4, 2):
        along = 1 - turn * turn * (1 / (n * n - n)) * along
        across = 1 - turn * turn * (1 / (n * n + n)) * across
    cos, sin = cos * along - sin * turn * across, sin * along + cos * turn * across
    angle += turn
    angle += math.tau * ((angle < -math.pi) - (angle >= math.pi))
    return (cos, sin, speed, angle, used + abs(torque) * (1 / _STEPS)), -cost, False


def _observe(state: _State) -> _State:
    return state[0], state[1], state[2]


def _torque(state: _State) -> dict[str, float]:
    return {"torque": state[4]}

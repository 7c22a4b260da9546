"""`Maze`: a deceptive maze, the standard test of novelty search and quality diversity."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.models.control.spaces import Space
from neuroevo.problems.control.dynamics import Dynamics, State
from neuroevo.problems.control.frozen_functions import Copies
from neuroevo.problems.control.simulation import Simulation
from neuroevo.problems.control.teams import Team
from neuroevo.problems.control.twins import cos_sin

_START, _GOAL = (15.0, 12.0), (15.0, 88.0)
_RADIUS, _NEAR, _RANGE, _STEPS = 3.0, 5.0, 40.0, 200
# Each wall is (x, y) of one end, and (x, y) of the other. The first four enclose the square.
_WALLS = (
    (0.0, 0.0, 100.0, 0.0),
    (100.0, 0.0, 100.0, 100.0),
    (100.0, 100.0, 0.0, 100.0),
    (0.0, 100.0, 0.0, 0.0),
    (0.0, 72.0, 60.0, 72.0),
    (30.0, 72.0, 30.0, 30.0),
    (55.0, 0.0, 55.0, 48.0),
    (55.0, 48.0, 80.0, 30.0),
    (60.0, 72.0, 80.0, 58.0),
    (100.0, 78.0, 70.0, 86.0),
    (40.0, 100.0, 40.0, 84.0),
)
_TABLE = np.array([(*w, 1 / math.dist(w[:2], w[2:]) ** 2) for w in _WALLS]).T.copy()


def _seen(pose: State, x: float, y: float) -> tuple[float, float]:
    """Return how far a point is ahead of the robot, and how far to its left."""
    own_x, own_y, cos, sin = pose
    return (x - own_x) * cos + (y - own_y) * sin, (y - own_y) * cos - (x - own_x) * sin


def _is_blocked(pose: State, move: float) -> bool:
    """Say whether the disc would touch a wall anywhere on its way to `move` ahead."""
    back, front, is_blocked = min(move, 0.0), max(move, 0.0), False
    for k in range(len(_WALLS)):
        a, b = _seen(pose, _TABLE[0, k], _TABLE[1, k])
        c, d = _seen(pose, _TABLE[2, k], _TABLE[3, k])
        # Two segments either cross, or are nearest at an end of one. The move's start is clear.
        share = min(max(((move - a) * (c - a) - b * (d - b)) * _TABLE[4, k], 0.0), 1.0)
        arrival = (a + share * (c - a) - move) ** 2 + (b + share * (d - b)) ** 2
        first = (a - min(max(a, back), front)) ** 2 + b * b
        second = (c - min(max(c, back), front)) ** 2 + d * d
        cross = a * d - b * c
        crosses = (b * d < 0) & (cross * (cross - move * (d - b)) < 0)
        is_blocked |= crosses | (min(arrival, first, second) <= _RADIUS**2)
    return is_blocked


def _step(state: State, wheels: State) -> tuple[State, float, bool]:
    (x, y, heading, steps, noise), (left, right) = state, wheels
    (cos, sin), move = cos_sin(heading), 1.5 * (left + right)
    is_blocked = _is_blocked((x, y, cos, sin), move)
    if not is_blocked:
        x, y, heading = x + move * cos, y + move * sin, heading + 0.25 * (right - left)
    distance = math.sqrt((x - _GOAL[0]) ** 2 + (y - _GOAL[1]) ** 2)
    is_over = is_blocked | (distance <= _NEAR) | (steps + 1 >= _STEPS)
    return (x, y, heading, steps + 1, noise), -distance if is_over else 0.0, is_over


def _noisy_step(state: State, wheels: State, draws: State) -> tuple[State, float, bool]:
    return _step(state, (wheels[0] + state[4] * draws[0], wheels[1] + state[4] * draws[1]))


def _nearness(first: float, second: float, scale: float) -> float:
    """Return 1 / distance along a ray to a wall whose ends lie so far to the ray's left.

    It is negative if the wall is behind, and 0 if the ray's line misses it.
    """
    return (second - first) * scale if first * second <= 0 else 0.0


def _observe(state: State) -> State:
    cos, sin = cos_sin(state[2])
    pose = state[0], state[1], cos, sin
    ahead = half_left = half_right = left = right = 1 / _RANGE
    for k in range(len(_WALLS)):
        a, b = _seen(pose, _TABLE[0, k], _TABLE[1, k])
        c, d = _seen(pose, _TABLE[2, k], _TABLE[3, k])
        cross = a * d - b * c
        scale = 1 / cross if cross else 0.0
        ahead = max(ahead, _nearness(b, d, scale))
        half_left = max(half_left, _nearness(b - a, d - c, scale * 0.5**0.5))
        half_right = max(half_right, _nearness(b + a, d + c, scale * 0.5**0.5))
        across = _nearness(a, c, scale)
        left, right = max(left, -across), max(right, across)
    a, b = _seen(pose, _GOAL[0], _GOAL[1])
    unit, scale = 1 / _RANGE, 1 / max(math.sqrt(a * a + b * b), 1e-9)
    ranges = unit / ahead, unit / half_left, unit / half_right, unit / left, unit / right
    return *ranges, a * scale, b * scale


def _start(noise: float, rng: object) -> State:
    return *_START, math.pi / 2, 0.0, noise


def _position(state: State) -> dict[str, float]:
    return {"x": state[0], "y": state[1]}


def _draw(ax: Any, state: State) -> None:
    from matplotlib.patches import Circle

    x, y, heading = state[:3]
    Maze.draw_map(ax)
    ax.add_patch(Circle((x, y), _RADIUS, color="C0", zorder=4))
    nose = x + _RADIUS * math.cos(heading), y + _RADIUS * math.sin(heading)
    ax.plot([x, nose[0]], [y, nose[1]], color="white", zorder=5)
    ax.set_position((0, 0, 1, 1))
    ax.set_axis_off()


_shared_dynamics = functools.cache(Dynamics)  # A process then compiles each variant only once.


@stored("Maze")
class Maze(Simulation):
    """Steer a robot through a maze in which heading for the goal leads to a dead end.

    The maze is a square of side 100, in the manner of Lehman and Stanley (2011). The robot is a
    disc of radius 3 that starts at (15, 12), facing up, and the goal is at (15, 88). An episode
    ends within 5 of the goal, after 200 steps, or before a move that would touch a wall.

    The loss is the final distance to the goal, so `target_loss=5` ends a run once the maze is
    solved. The measures "x" and "y" are the final position. Only the last step has a reward, which
    is minus that distance. So the return and `score` are minus the loss.

    The seven inputs are the distances to the walls at 0, 45, -45, 90 and -90 degrees to the left,
    divided by 40 and at most 1, and the cosine and sine of the goal's bearing. The two outputs are
    the speeds l and r of the wheels, from -1 to 1. A step advances by 1.5 (l + r), and then turns
    left by 0.25 (r - l) radians. A state begins with x, y and the heading.

    Args:
        noise: The standard deviation of normal noise on each wheel's speed at each step. With 0,
            chance has no part in the loss.
        episodes, compiled, n_jobs: As for `Simulation`.

    >>> from neuroevo import Network
    >>> Maze().measures_of(Network([7, 2], init="zeros").initialized())
    {'loss': 76.0, 'links': 14, 'x': 15.0, 'y': 12.0}
    """

    def __init__(
        self, noise: float = 0.0, *, episodes: int = 1, compiled: bool = True, n_jobs: int = 1
    ) -> None:
        noise = checks.number("noise", noise, at_least=0, at_most=100)
        super().__init__(
            functools.partial(_start, noise),
            _noisy_step if noise else _step,
            actions=[(-1, 1), (-1, 1)],
            observe=_observe,
            max_steps=_STEPS,
            noise=2 if noise else 0,
            episodes=episodes,
            measures=_position,
            draw=_draw,
            compiled=compiled,
            n_jobs=n_jobs,
        )
        # `Simulation` set this to its count of draws, which the dynamics hold by now.
        self.noise = noise

    @staticmethod
    def draw_map(ax: Any) -> None:
        """Draw the walls, with the start as a dot and the goal as a star.

        Args:
            ax: The matplotlib axes to draw on.
        """
        for wall in _WALLS:
            ax.plot(wall[0::2], wall[1::2], color="0.15", linewidth=2, zorder=3)
        marks = {"markeredgecolor": "0.15", "linestyle": "none", "zorder": 3}
        ax.plot(*_START, marker="o", color="white", markersize=8, **marks)
        ax.plot(*_GOAL, marker="*", color="gold", markersize=16, **marks)
        ax.set(xlim=(-2, 102), ylim=(-2, 102), aspect="equal")

    def _dynamics_for(self, actions: Space, example: State, copies: Copies) -> Dynamics:
        sizes = (0.0,) * len(example)
        return _shared_dynamics(self.step, _observe, actions, sizes, self.noise, checked=False)

    def _needs_replay(self, team: Team) -> bool:
        return False  # The tests compare these dynamics with a plain version of the geometry.

    def _made_for(self) -> tuple[Any, ...]:
        return "Maze", {"noise": self.noise}

    def __repr__(self) -> str:
        return f"<Maze with noise {self.noise:g}>" if self.noise else "<Maze>"

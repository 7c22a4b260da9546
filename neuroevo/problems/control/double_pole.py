"""`DoublePole`: two poles on one cart, the field's standard test of topology and memory."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.models.control.spaces import Space
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.control.dynamics import Dynamics, Scenario, State
from neuroevo.problems.control.frozen_functions import Copies
from neuroevo.problems.control.simulation import Simulation
from neuroevo.problems.control.teams import SCORE, Played, Team

_LONG, _SHORT = 100_000, 1_000
_TRACK, _FALLEN = 2.4, math.radians(36)
# The generalisation test starts from these shares of the ranges, and needs 200 successes.
_SHARES, _NEEDED = (-0.9, -0.5, 0.0, 0.5, 0.9), 200
_RANGES = (2.16, 1.35, math.radians(3.6), math.radians(8.6))


def _pole(angle: float, spin: float, mass: float, half_length: float) -> State:
    """Return a pole's effective force and effective mass, and two terms of its own turning."""
    sin, cos = math.sin(angle), math.cos(angle)
    q = 2e-6 / (mass * half_length) * spin - 9.8 * sin
    force = mass * half_length * spin**2 * sin + 0.75 * mass * q * cos
    return force, mass * (1 - 0.75 * cos**2), cos, q


def rates(state: State, force: float) -> State:
    """Return the derivative of (x, x', t1, t1', t2, t2'), for a cart of 1 kg."""
    force_1, mass_1, cos_1, q_1 = _pole(state[2], state[3], 0.1, 0.5)
    force_2, mass_2, cos_2, q_2 = _pole(state[4], state[5], 0.01, 0.05)
    speeding = (force + force_1 + force_2) / (1 + mass_1 + mass_2)
    turning_1 = -0.75 / 0.5 * (speeding * cos_1 + q_1)
    turning_2 = -0.75 / 0.05 * (speeding * cos_2 + q_2)
    return state[1], speeding, state[3], turning_1, state[5], turning_2


def _after(s: State, r: State, dt: float) -> State:
    return (
        s[0] + dt * r[0],
        s[1] + dt * r[1],
        s[2] + dt * r[2],
        s[3] + dt * r[3],
        s[4] + dt * r[4],
        s[5] + dt * r[5],
    )


def _step(state: State, action: State) -> tuple[State, float, bool]:
    """Advance by 0.02 s, in two fourth-order Runge-Kutta steps."""
    force, dt = action[0], 0.01
    for _ in range(2):
        a = rates(state, force)
        b = rates(_after(state, a, dt / 2), force)
        c = rates(_after(state, b, dt / 2), force)
        d = rates(_after(state, c, dt), force)
        state = _after(state, _after(_after(a, d, 1.0), _after(b, c, 1.0), 2.0), dt / 6)
    is_up = abs(state[0]) <= _TRACK and abs(state[2]) <= _FALLEN and abs(state[4]) <= _FALLEN
    return state, 1.0 if is_up else 0.0, not is_up


def _start(rng: object) -> State:
    return 0.0, 0.0, 0.07, 0.0, 0.0, 0.0


def _everything(state: State) -> State:
    x, speed, angle_1, spin_1, angle_2, spin_2 = state
    return x / 4.8, speed / 2, angle_1 / 0.52, spin_1 / 2, angle_2 / 0.52, spin_2 / 2


def _positions(state: State) -> State:
    return state[0] / 4.8, state[2] / 0.52, state[4] / 0.52


def _draw(ax: Any, state: State) -> None:
    x = state[0]
    ax.plot([-_TRACK, _TRACK], [-0.08, -0.08], color="0.6")
    ax.plot([x - 0.2, x + 0.2], [0, 0], color="0.2", linewidth=12, solid_capstyle="butt")
    for foot, angle, length in ((x - 0.1, state[2], 1.0), (x + 0.1, state[4], 0.1)):
        top = foot + length * math.sin(angle), 0.06 + length * math.cos(angle)
        ax.plot([foot, top[0]], [0.06, top[1]], linewidth=3)
    ax.set(xlim=(-2.7, 2.7), ylim=(-0.4, 1.4), aspect="equal", position=(0, 0, 1, 1))
    ax.set_axis_off()


_shared_dynamics = functools.cache(Dynamics)  # A process then compiles each variant only once.


@stored("DoublePole", options=("velocities",))
class DoublePole(Simulation):
    """Balance poles of 1 m and 0.1 m on one cart, as in Stanley and Miikkulainen (2002).

    The state is (x, x', t1, t1', t2, t2'): the cart's position and the two poles' angles, each with
    its velocity, in metres, radians and seconds. The observation is x / 4.8, x' / 2, t1 / 0.52,
    t1' / 2, t2 / 0.52 and t2' / 2. The action is the force, from -10 to 10 N, of shape (1,).

    The equations are those of the NEAT paper's code. The cart has no friction, the hinges have a
    friction of 2e-6, and the long pole starts at 0.07 rad.

    `score` is the number of steps balanced, out of 100,000. A run ends with the status "target"
    once the best candidate of a generation passes `is_solved_by`.

    Args:
        velocities: Whether the network sees the velocities. If so, the loss is minus the score.
            If not, the network sees only the three positions, and the loss is minus Gruau's
            fitness over 1,000 steps, which favours a calm cart and pole.
        measures, compiled, n_jobs: As for `Simulation`.

    >>> from neuroevo import Network
    >>> DoublePole().score(Network([6, 1], init="zeros").initialized())
    22.0
    """

    def __init__(
        self,
        velocities: bool = True,
        *,
        measures: Callable[[State], Mapping[str, float]] | None = None,
        compiled: bool = True,
        n_jobs: int = 1,
    ) -> None:
        self.velocities = checks.flag("velocities", velocities)
        super().__init__(
            _start,
            _step,
            actions=[(-10, 10)],
            observe=_everything if velocities else _positions,
            max_steps=_LONG,
            measures=measures,
            draw=_draw,
            compiled=compiled,
            n_jobs=n_jobs,
        )

    def _dynamics_for(self, actions: Space, example: State, copies: Copies) -> Dynamics:
        return _shared_dynamics(self.step, self.observe, actions, example)

    def _needs_replay(self, team: Team) -> bool:
        return False  # The tests compare these dynamics with published values.

    def _play(self, team: Team) -> Played:
        if self.velocities or team.purpose == SCORE:
            return super()._play(team)
        return self._play_on(self._scenario._replace(max_steps=_SHORT), team, window=100)

    def _returns(self, played: Played) -> Floats:
        if self.velocities or self.played_for == SCORE:
            return played.returns
        # Gruau, Whitley and Pyeatt (1996): over the last 100 steps, the cart and the long pole.
        steps, motion = played.returns, np.abs(played.traces[..., :4]).sum(axis=(2, 3))
        calm = np.divide(0.75, motion, out=np.zeros_like(motion), where=steps >= 100)
        return np.asarray(0.1 * steps / _SHORT + 0.9 * calm)

    def is_solved_by(self, network: Evolvable) -> bool:
        """Test for 100,000 steps and, without velocities, for a `generalization` of 200."""
        if self.score(network) != _LONG:
            return False
        return self.velocities or self.generalization(network) >= _NEEDED

    def generalization(self, network: Evolvable) -> int:
        """Return from how many of the 625 standard starts a network balances for 1,000 steps.

        Args:
            network: The network to test. Without velocities, a solution needs at least 200.
        """
        team = self._team_of(self.prepare(network))._replace(seeds=range(len(_SHARES) ** 4))
        starts = iter(np.array(list(itertools.product(_SHARES, repeat=4))) * _RANGES)
        scenario = Scenario(lambda rng: (*next(starts), 0.0, 0.0), self._scenario.dynamics, _SHORT)
        return int(np.count_nonzero(self._play_on(scenario, team).returns == _SHORT))

    def _made_for(self) -> tuple[Any, ...]:
        return "DoublePole", {"velocities": self.velocities}

    def __repr__(self) -> str:
        return f"<DoublePole {'with' if self.velocities else 'without'} velocities>"

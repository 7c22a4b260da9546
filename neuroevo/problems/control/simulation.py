"""A user's own simulation as the problem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.control.spaces import Space
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.control.dynamics import Dynamics, State
from neuroevo.problems.control.episodic import REPORT, SCORE, Episodic
from neuroevo.problems.control.frozen_functions import Copies, in_agreement
from neuroevo.problems.control.scenario import Scenario, SimulatedEnvironment
from neuroevo.problems.control.simulation_checks import (
    check_call,
    check_reset_changes_nothing,
    check_steps,
    first_state,
)
from neuroevo.problems.control.step_comparison import FOR_A_RESULT, FOR_A_SEARCH, Schedule, replay
from neuroevo.problems.control.teams import Arena, Played, Team

_OPTIONS = ("reset", "step", "actions", "observe", "max_steps", "noise", "episodes", "normalize")


@stored("Simulation", options=(*_OPTIONS, "draw", "compiled", "n_jobs"), derived=("_schedule",))
class Simulation(Episodic):
    """Minus the mean return in a simulation that you write as plain scalar Python.

    A state is a tuple of floats. `step` and `observe` are compiled at once, with the functions that
    they call and the values that those read. Compiled steps are replayed in Python during a search,
    and for whatever is reported, and a difference is refused. See `Episodic` for the actions.

    Args:
        reset: From a NumPy generator to an episode's first state. It may be any Python.
        step: From a state and an action to (the next state, the reward, whether it has ended).
        actions: A number of choices, and the action is an int; a pair (low, high), and it is a
            float; or a list of such pairs, and it is a tuple of floats.
        observe: From a state to the tuple that the network sees. By default it sees the state.
        max_steps: The longest episode.
        noise: If not 0, `step` has a third argument: so many standard normal draws, as a tuple.
        episodes, normalize: As for `Control`.
        draw: For pictures: a function of matplotlib axes and a state.
        compiled: False runs it as Python, which takes any code that repeats, and is far slower.
        n_jobs: Threads that share a population, or processes if it runs as Python.

    >>> from neuroevo import Network
    >>> def step(state, push):
    ...     (x,) = state
    ...     return (x + push,), -abs(x), False
    >>> homing = Simulation(lambda rng: (2.0,), step, actions=(-1, 1), max_steps=5)
    >>> homing.score(Network([1, 1], output="identity", weights=[-1.0, 0.0]))
    -3.0
    """

    def __init__(
        self,
        reset: Callable[[Generator], Sequence[float]],
        step: Callable[..., Any],
        *,
        actions: int | Sequence[Any],
        observe: Callable[[Any], Sequence[float]] | None = None,
        max_steps: int = 1000,
        noise: int = 0,
        episodes: int = 1,
        normalize: bool = False,
        draw: Callable[[Any, Any], object] | None = None,
        compiled: bool = True,
        n_jobs: int = 1,
    ) -> None:
        super().__init__(episodes, normalize, compiled, n_jobs)
        check_call("reset", reset, ["rng"])
        if noise:
            check_call("step", step, ["state", "action", "noise"])
        else:
            check_call("step", step, ["state", "action"], " For a third argument, give noise=N.")
        if observe is not None:
            check_call("observe", observe, ["state"])
        if draw is not None:
            check_call("draw", draw, ["ax", "state"])
        self.reset, self.step, self.observe, self.draw = reset, step, observe, draw
        self.actions, space = actions, _action_space(actions)
        self.max_steps = checks.integer("max_steps", max_steps, at_least=1, at_most=10**9)
        self.noise = checks.integer("noise", noise, at_least=0, at_most=1000)
        example, is_drawn = first_state(reset)
        self._varies = is_drawn or self.noise > 0
        self.noisy = self._varies or self._normalize
        copies = Copies()
        dynamics = self._dynamics_for(space, example, copies)
        check_reset_changes_nothing(reset, copies)
        self._scenario = Scenario(in_agreement(reset, copies), dynamics, self.max_steps)
        self._set_spaces(Space("number", (dynamics.inputs,)), space)
        self._schedule = Schedule()
        self._scenario.check_noise(self.episodes)
        check_steps(self._scenario, self.is_compiled)

    def _dynamics_for(self, actions: Space, example: State, copies: Copies) -> Dynamics:
        step, observe = self.step, self.observe
        # Python, here and in workers, must see the values that were compiled in.
        if self._compiled:
            step, observe = map(copies.of, (step, observe))
        return Dynamics(step, observe, actions, example, self.noise)

    def environment(self, *, render: bool = False) -> SimulatedEnvironment:
        if render and self.draw is None:
            raise InputError("Pictures of a Simulation need its argument draw.")
        return SimulatedEnvironment(self._scenario, self.draw)

    def _first_inputs(self) -> Floats:
        return SimulatedEnvironment(self._scenario).reset(seed=0)[0]

    def _play(self, team: Team) -> Played:
        played = self._play_on(self._scenario, self._seeds, team, window=0)
        if len(team.genes) and self._needs_replay(team.network):
            self._replay_if_due(team, played)
        return played

    def _needs_replay(self, network: Evolvable) -> bool:
        return self._plays_in_kernels(network)

    def _replay_if_due(self, team: Team, played: Played) -> None:
        """Check the best candidate, which is the one to profit from a fault of compiled code."""
        if self._purpose == REPORT:
            self._schedule.reported.append((self._seeds, played.lengths.max()))
        if not (steps := self._schedule.steps_due(len(team.genes), self._purpose == SCORE)):
            return
        with np.errstate(all="ignore"):
            returns = np.fmax(played.returns.mean(axis=1), -np.inf)
        best = int(returns.argmax())
        # A search may stray to where the simulation breaks down. Those candidates just lose.
        if steps > FOR_A_SEARCH or returns[best] > -np.inf:
            replay(team.only(best), self._scenario, self._seeds, played.lengths[best].max(), steps)

    def in_use(self) -> AbstractContextManager[None]:
        return self._schedule.in_a_run()

    def audit_result(self, network: Evolvable) -> str:
        team = self._team_of(self.prepare(network))
        if self._needs_replay(team.network):
            reported = self._schedule.reported or [(self._seeds[:1], self.max_steps)]
            seeds = [seed for own, _ in reported for seed in own]
            replay(team, self._scenario, seeds, max(x for _, x in reported), FOR_A_RESULT)
        return ""

    def _play_on(self, scenario: Scenario, seeds: Sequence[int], team: Team, window: int) -> Played:
        """`window` is the number of each episode's last states to keep."""
        shape = window, scenario.dynamics.state_size
        if not self._plays_in_kernels(team.network):
            lent = functools.partial(nullcontext, SimulatedEnvironment(scenario))
            return Arena(lent, seeds, scenario.max_steps, None, shape).play(team, self.n_jobs)

        from neuroevo.problems.control.kernel_play import play_compiled

        return play_compiled(
            team,
            scenario.dynamics,
            scenario.starts(seeds),
            scenario.max_steps,
            threads=self.n_jobs,
            # A loss that may be reported must be the policy's own.
            exactly=len(team.genes) == 1 or not self.noisy,
            window=shape,
        )

    def score(self, network: Evolvable, episodes: int = 100) -> float:
        """The mean return over the episodes with seeds 0, 1, ..., which training never uses."""
        return super().score(network, episodes if self._varies else 1)

    def former_attributes(self) -> dict[str, Any]:
        """What the digest of a subclass that keeps no arguments has always read."""
        return {"_scenario": self._scenario._replace(reset=self.reset)}

    def __repr__(self) -> str:
        return f"<Simulation {getattr(self.step, '__name__', self.step)}>"


def _action_space(actions: object) -> Space:
    if not np.iterable(actions):
        count = checks.integer("actions", actions, at_least=2, at_most=1_000_000)
        return Space("choice", (), "int64", (0.0,), (count - 1.0,))
    try:
        limits = np.array(actions, dtype=float)
    except (TypeError, ValueError):
        limits = np.empty(0)
    if limits.ndim > 2 or limits.shape[-1:] != (2,) or not np.all(limits[..., 0] < limits[..., 1]):
        raise InputError(
            "actions must be a number of choices, a pair (low, high) with low below high, or a "
            f"list of such pairs; not {actions!r}."
        )
    lows, highs = map(tuple, limits.reshape(-1, 2).T.clip(-1e308, 1e308).tolist())
    is_bounded = bool(np.isfinite(limits).all())
    return Space("number", limits.shape[:-1], "float64", lows, highs, is_bounded)

"""`Simulation`, the problem of acting in a simulation that the user writes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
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
from neuroevo.problems.control.dynamics import Dynamics, Scenario, SimulatedEnvironment, State
from neuroevo.problems.control.episodic import DERIVED, Episodic
from neuroevo.problems.control.frozen_functions import Copies, in_agreement
from neuroevo.problems.control.measures import measured
from neuroevo.problems.control.python_play import Arena
from neuroevo.problems.control.simulation_checks import (
    check_call,
    check_reset_changes_nothing,
    check_steps,
    first_state,
)
from neuroevo.problems.control.step_comparison import FOR_A_RESULT, FOR_A_SEARCH, Schedule, replay
from neuroevo.problems.control.teams import REPORT, SCORE, Played, Team


@stored("Simulation", options="all", added={"measures": None}, derived=(*DERIVED, "_schedule"))
class Simulation(Episodic):
    """A control problem from a simulation that you write in plain Python, and that is compiled.

    The loss is minus the mean return. A state is a tuple of floats. Numba compiles `step` and
    `observe` when the problem is made, together with the functions of yours that they call. The
    globals, enclosed values and arrays that they read are fixed at that moment. `reset` and the
    functions that it calls by name see the same fixed values, and a `reset` that sets one of them
    is refused.

    A compiled search computes its networks in float32, unless the simulation has no chance in it.
    Whatever is reported is computed in float64, as a `Policy` does it.

    Compiled arithmetic can differ from Python's. So Python takes some compiled steps again, and a
    difference beyond rounding raises an error. These checks cost no evaluations. They cover:

    - One episode of random actions, of up to 1,000 steps, when the simulation is made.
    - 50 steps of a generation's best candidate, once a search has scored 1,000 candidates, then
      4,000, 16,000 and so on.
    - 1,000 steps of the episodes that gave the reported loss, when a run ends.
    - 1,000 steps of the episodes of `score`, `play` or `evaluate`, outside a run. After its first
      ten calls, `evaluate` is checked as a search is.

    If the episodes have more steps than that, the checked steps are spread evenly over up to
    100,000 of them. The steps at which any number is least or greatest are checked too, because
    faults usually show there.

    Args:
        reset: A function from a NumPy generator to an episode's first state. It may be any Python,
            but must draw only from that generator.
        step: A function from a state and an action to (next state, reward, whether the episode has
            ended). It gets the state as a plain tuple of floats, whatever `reset` gave.
        actions: What an action is. A number of choices makes it an int, a pair (low, high) makes it
            a float, and a list of such pairs makes it a tuple of floats. `Episodic` says how a
            network's outputs become an action.
        observe: A function from a state to the tuple that the network sees. With None, the network
            sees the whole state.
        max_steps: The most steps in an episode.
        noise: The number of standard normal draws that each step needs. If it is above 0, `step`
            gets a tuple of them as a third argument.
        episodes, normalize: As for `Control`.
        measures: A function from an episode's last state to a dict of numbers. It may be any
            Python. The means over an evaluation's episodes are reported beside the loss.
        draw: A function `draw(ax, state)` that draws a state on matplotlib axes. It is needed for
            `neuroevo play --gif` and for `environment(render=True)`.
        compiled: False runs the steps as Python, which allows any code and is far slower.
        n_jobs: The number of threads that share a population, or of processes if the steps run as
            Python. The result does not depend on it.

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
        measures: Callable[[Any], Mapping[str, float]] | None = None,
        draw: Callable[[Any, Any], object] | None = None,
        compiled: bool = True,
        n_jobs: int = 1,
    ) -> None:
        super().__init__(episodes, normalize, compiled, n_jobs, measures)
        check_call("reset", reset, ["rng"])
        if noise:
            check_call("step", step, ["state", "action", "noise"])
        else:
            check_call("step", step, ["state", "action"], " For a third argument, give noise=N.")
        for name, function in (("observe", observe), ("measures", measures)):
            if function is not None:
                check_call(name, function, ["state"])
        if draw is not None:
            check_call("draw", draw, ["ax", "state"])
        self.reset, self.step, self.observe, self.draw = reset, step, observe, draw
        self.actions, space = actions, _action_space(actions)
        self.max_steps = checks.integer("max_steps", max_steps, at_least=1, at_most=10**9)
        self.noise: Any = checks.integer("noise", noise, at_least=0, at_most=1000)
        example, is_drawn = first_state(reset)
        self._varies = is_drawn or self.noise > 0
        self.noisy = self._varies or self.normalize
        copies = Copies()
        dynamics = self._dynamics_for(space, example, copies)
        check_reset_changes_nothing(reset, copies)
        self._scenario = Scenario(in_agreement(reset, copies), dynamics, self.max_steps)
        self._set_spaces(Space("number", (dynamics.inputs,)), space)
        self._schedule = Schedule()
        self._scenario.check_noise(self.episodes)
        last_state = check_steps(self._scenario, self.is_compiled)
        if measures is not None:
            self._measure_names.update(dict.fromkeys(measured(measures, last_state)))

    def _dynamics_for(self, actions: Space, example: State, copies: Copies) -> Dynamics:
        step, observe = self.step, self.observe
        # In this process and in workers, Python must see the values that were compiled in.
        if self.compiled:
            step, observe = map(copies.of, (step, observe))
        return Dynamics(step, observe, actions, example, self.noise)

    def environment(self, *, render: bool = False) -> SimulatedEnvironment:
        if render and self.draw is None:
            raise InputError("Pictures of a Simulation need its argument draw.")
        return SimulatedEnvironment(self._scenario, self.draw)

    def _first_inputs(self) -> Floats:
        return SimulatedEnvironment(self._scenario).reset(seed=0)[0]

    def _play(self, team: Team) -> Played:
        played = self._play_on(self._scenario, team)
        if len(team.genes) and self._needs_replay(team):
            self._replay_if_due(team, played)
        return played

    def _needs_replay(self, team: Team) -> bool:
        return self._plays_in_kernels(team.network, team.purpose)

    def _replay_if_due(self, team: Team, played: Played) -> None:
        """Check the best candidate, since it is the one to profit from a fault of compiled code."""
        if team.purpose == REPORT:
            self._schedule.reported.append((team.seeds, played.lengths.max()))
        if not (steps := self._schedule.steps_due(len(team.genes), team.purpose == SCORE)):
            return
        with np.errstate(all="ignore"):
            returns = np.fmax(played.returns.mean(axis=1), -np.inf)
        best = int(returns.argmax())
        # A search may stray to where the simulation breaks down. Those candidates just lose.
        if steps > FOR_A_SEARCH or returns[best] > -np.inf:
            replay(team.only(best), self._scenario, played.lengths[best].max(), steps)

    def in_use(self) -> AbstractContextManager[None]:
        return self._schedule.in_a_run()

    def audit_result(self, network: Evolvable) -> str:
        team = self._team_of(self.prepare(network))
        if self._needs_replay(team):
            reported = self._schedule.reported or [(team.seeds[:1], self.max_steps)]
            team = team._replace(seeds=[seed for own, _ in reported for seed in own])
            replay(team, self._scenario, max(x for _, x in reported), FOR_A_RESULT)
        return ""

    def _play_on(self, scenario: Scenario, team: Team, window: int = 0) -> Played:
        """Play and measure the team. The traces hold each episode's last `window` states."""
        shape = max(window, int(team.needs_measures)), scenario.dynamics.state_size
        if self._plays_in_kernels(team.network, team.purpose):
            from neuroevo.problems.control.kernel_play import play_compiled

            # Without chance, a search's loss may be reported, and so must be the policy's own.
            starts, exactly = scenario.starts(team.seeds), not self.noisy
            played = play_compiled(team, starts, shape, exactly=exactly, threads=self.n_jobs)
        else:
            lend = functools.partial(nullcontext, SimulatedEnvironment(scenario))
            played = Arena(lend, scenario.max_steps, window=shape).play(team, self.own_evaluator())
        if self.measures and team.needs_measures:
            games = np.nonzero(~np.isnan(played.returns))
            states = played.traces[*games, (played.lengths[games] - 1) % shape[0]].tolist()
            played.measures[games] = [measured(self.measures, tuple(x)) for x in states]
        return played

    def score(self, network: Evolvable, episodes: int = 100) -> float:
        """Return the mean return. Without chance all episodes are alike, so only one is played."""
        return super().score(network, episodes if self._varies else 1)

    def former_attributes(self) -> dict[str, Any]:
        scenario = self._scenario._replace(reset=self.reset)
        return {"_scenario": scenario, "_seeds": self.episode_seeds}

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

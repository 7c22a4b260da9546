"""`Robot`, the problem of acting in a user's own MuJoCo model."""

from __future__ import annotations

import functools
import hashlib
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.control.environments import Environments
from neuroevo.problems.control.episodic import DERIVED, Episodic
from neuroevo.problems.control.frozen_functions import Copies, in_agreement
from neuroevo.problems.control.gymnasium_api import space_of
from neuroevo.problems.control.measures import Episode, measured
from neuroevo.problems.control.python_play import Arena
from neuroevo.problems.control.simulation_checks import check_call, check_reset_changes_nothing
from neuroevo.problems.control.teams import SEARCH, Played, Team

_SECONDS_A_STEP, _TRIAL_STEPS = 0.02, 200
_WHOLE_NUMBERS = "Whole numbers are the usual cause: compiled, 10**-3 is 0. Write floats"


def _whole_state(data: Any) -> Any:
    return data.qpos, data.qvel, data.act, data.sensordata, data.mocap_pos


def _never(data: Any) -> bool:
    return False


@stored(
    "Robot", options="all", derived=(*DERIVED, "_environments", "_rules", "_name", "_model_digest")
)
class Robot(Episodic):
    """A control problem from your own MuJoCo model, with a reward in plain Python.

    The loss is minus the mean return. An action sets the controls of all actuators, and a candidate
    whose simulation diverges gets an infinite loss.

    `reward`, `observe` and `done` take MuJoCo's `MjData` after a step. They are compiled when the
    problem is made, together with the functions that they call and the values that those read, and
    a search then runs without Python. Their results are compared with Python's in an episode of
    random actions at that time, and in an episode of the result when a run ends. The reported loss
    and `score` come from the Gymnasium environment that the method `environment` returns.

    Args:
        model: The path of an MJCF file, the text of one, or an `MjModel`.
        reward: A function from the data to the step's reward. The action is in `data.ctrl`.
        observe: A function from the data to a tuple of the numbers and arrays that the network
            sees. None gives `qpos`, `qvel`, `act`, `sensordata` and `mocap_pos`.
        done: A function from the data to whether the episode has ended. With None, only `max_steps`
            ends an episode.
        start_noise: The largest uniform draw that is added to each position and velocity at the
            start. An episode starts from the model's first keyframe, or else its default pose.
        reset: A function `reset(data, rng)` that changes the start after that noise is added. It
            may be any Python, and may place a goal in `data.mocap_pos` or draw a mass in
            `data.model`.
        frame_skip: The number of MuJoCo's steps for each action. None gives about 50 actions for
            each simulated second.
        max_steps: The most actions in an episode.
        episodes, normalize, executor, timeout, retries: As for `Control`, except that `normalize`
            is on by default.
        measures: A function from the data at an episode's end to a dict of numbers. It may be any
            Python. The means over an evaluation's episodes are reported beside the loss.
        compiled: False runs the search in Gymnasium too, which allows any code and is slower.
        n_jobs: The number of threads that share a population, or of processes if the search is not
            compiled.
    """

    def __init__(
        self,
        model: Any,
        reward: Callable[[Any], float],
        *,
        observe: Callable[[Any], Any] | None = None,
        done: Callable[[Any], bool] | None = None,
        start_noise: float = 0.01,
        reset: Callable[[Any, Generator], object] | None = None,
        frame_skip: int | None = None,
        max_steps: int = 1000,
        episodes: int = 1,
        normalize: bool = True,
        measures: Callable[[Any], Mapping[str, float]] | None = None,
        compiled: bool = True,
        n_jobs: int = 1,
        executor: Executor | str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        super().__init__(episodes, normalize, compiled, n_jobs, measures)
        self.set_workers(n_jobs, executor, timeout, retries)
        check_call("reward", reward, ["data"])
        for name, function in (("observe", observe), ("done", done), ("measures", measures)):
            if function is not None:
                check_call(name, function, ["data"])
        if reset is not None:
            check_call("reset", reset, ["data", "rng"])
        self.reward, self.observe, self.done, self.reset = reward, observe, done, reset
        self.start_noise = checks.number("start_noise", start_noise, at_least=0)
        self.max_steps = checks.integer("max_steps", max_steps, at_least=1, at_most=10**9)
        self.model, self._rules = model, None
        loaded = _loaded(model)
        if frame_skip is None:
            frame_skip = max(1, round(_SECONDS_A_STEP / loaded.opt.timestep))
        self.frame_skip = checks.integer("frame_skip", frame_skip, at_least=1)
        self._name = loaded.names.partition(b"\0")[0].decode()
        self._model_digest = hashlib.sha256(loaded.__getstate__()).hexdigest()
        self._set_up(loaded)

    def _set_up(self, model: Any) -> None:
        """Make the environments, try the user's functions in them, and compile those."""
        from neuroevo.problems.control._mujoco.robot_environment import Design, RobotEnvironment

        functions: Any = self.observe or _whole_state, self.reward, self.done or _never
        copies = Copies()
        if self.compiled:  # Python must see the values that were compiled in.
            functions = copies.of(functions)
        design = Design(model, self.frame_skip, self.start_noise, self.reset, *functions)
        if self.reset:
            with closing(RobotEnvironment(design)) as env:
                check_reset_changes_nothing(functools.partial(self.reset, env.data), copies)
            design = design._replace(reset=in_agreement(self.reset, copies))
        make = functools.partial(RobotEnvironment, design)
        self._environments = environments = Environments(make, {}, self.max_steps)
        actions = space_of(environments.action_space, observed=False)
        self._set_spaces(environments.observations, actions)
        with environments.borrowed() as used, environments.borrowed() as new:
            _check_repeats(used, new)
            if self.measures:
                self._measure_names.update(dict.fromkeys(measured(self.measures, used.data)))
            if super().is_compiled:
                self._rules = _compiled_rules(design, used, new, min(self.max_steps, _TRIAL_STEPS))

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Count the model by its content, with all that its file includes."""
        return settings | {"model": self._model_digest}

    def environment(self, *, render: bool = False) -> Any:
        from gymnasium.wrappers import TimeLimit

        mode = "rgb_array" if render else None
        return TimeLimit(self._environments.new(render_mode=mode), self.max_steps)

    @property
    def is_compiled(self) -> bool:
        return self._rules is not None

    @property
    def has_cheap_steps(self) -> bool:
        return False

    def _plays_in_kernels(self, network: Evolvable, purpose: int) -> bool:
        return purpose == SEARCH and super()._plays_in_kernels(network, purpose)

    def _play(self, team: Team) -> Played:
        environments, evaluator = self._environments, self.own_evaluator()
        if self._rules and self._plays_in_kernels(team.network, team.purpose):
            from neuroevo.problems.control._mujoco.play import Physics

            return Physics(environments, self._rules, self.measures).play(team, evaluator)
        measures = functools.partial(_at_the_end, self.measures) if self.measures else None
        return Arena(environments.borrowed, self.max_steps, None, measures).play(team, evaluator)

    def audit_result(self, network: Evolvable) -> str:
        """Compare compiled steps with Python's in the result's own episode.

        A trained policy reaches states that the random actions of the first check never did.
        """
        # An episode that may crash or hang must not be played here, outside the workers.
        if self._rules is None or not network.has_link_list() or self.may_fail():
            return ""
        from neuroevo.problems.control._mujoco.wiring import Wired, first_difference

        policy, lend = self.policy(network), self._environments.borrowed
        with lend() as plain, lend() as other, suppress(InputError):
            if fault := first_difference(plain, Wired(other, self._rules), self.max_steps, policy):
                return (
                    f"Compiled, the robot's functions gave the search other numbers than Python "
                    f"gives: {fault}. The reported loss is Python's. {_WHOLE_NUMBERS}."
                )
        return ""

    def in_use(self) -> AbstractContextManager[None]:
        return self._environments.kept()

    def _first_inputs(self) -> Floats:
        return self._environments.first_inputs

    def __repr__(self) -> str:
        return f"<Robot {self._name}>"


def _loaded(model: Any) -> Any:
    if not all(map(find_spec, ("gymnasium", "mujoco"))):
        raise InputError("Robot needs MuJoCo and Gymnasium: pip install '.[mujoco]'.")
    from neuroevo.problems.control._mujoco.robot_environment import model_of

    if not (loaded := model_of(model)).nu:
        raise InputError("The model has no actuators for a network to drive. Add an <actuator>.")
    return loaded


def _at_the_end(measures: Callable[[Any], Any], episode: Episode) -> Any:
    return measures(episode.infos[-1]["data"])


def _check_repeats(used: Any, new: Any) -> None:
    """Refuse functions by which an episode depends on more than its seed and its actions."""

    def trial(env: Any, seed: int) -> Floats:
        first = env.reset(seed=seed)[0]
        observation, reward, *_ = env.step(
            np.clip(0.1, env.action_space.low, env.action_space.high)
        )
        return np.concatenate([first, observation, [reward], env.data.qpos, env.data.qvel])

    for seed in range(10):
        last = trial(used, seed)
    if not np.array_equal(last, trial(new, seed), equal_nan=True):
        raise InputError(
            "The same seed gave the robot another episode a second time. Draw only in reset, from "
            "the generator that it is given. Keep what an episode must remember in the data, as in "
            "data.userdata, and set any part of data.model anew in every reset."
        )


def _compiled_rules(design: Any, plain: Any, other: Any, steps: int) -> Any:
    """Compile the robot's functions and compare them with Python's, if this MuJoCo allows it."""
    from neuroevo.problems.control._mujoco.robot_compiler import RobotRules
    from neuroevo.problems.control._mujoco.wiring import Wired, can_be_wired, first_difference

    if not can_be_wired(other):
        return None
    rules = RobotRules(design, other.observation_space.shape[0], uuid.uuid4().hex)
    if "_random_state" in rules.step().inspect_llvm():  # This finds it on any branch.
        raise InputError("No seed would fix what reward, observe or done draws. Draw in reset.")
    if fault := first_difference(plain, Wired(other, rules), steps):
        raise InputError(
            f"Compiled, the robot's functions give other numbers than in Python: {fault}. "
            f"{_WHOLE_NUMBERS}, or give compiled=False."
        )
    return rules

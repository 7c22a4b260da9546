"""`Control`, the problem of acting in a Gymnasium environment."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from neuroevo import checks
from neuroevo.base.seeding import borrowed_globals
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import Problem
from neuroevo.problems.control.dynamics import Starts
from neuroevo.problems.control.environments import SPARE_SEED, Environments
from neuroevo.problems.control.episodic import DERIVED, Episodic
from neuroevo.problems.control.gymnasium_api import space_of
from neuroevo.problems.control.locomotion import LocomotionTask
from neuroevo.problems.control.measures import Episode, measured
from neuroevo.problems.control.python_play import Arena, Reward
from neuroevo.problems.control.simulation_checks import check_call
from neuroevo.problems.control.teams import EVALUATE, REPORT, SCORE, SEARCH, Played, Team, played_by
from neuroevo.problems.control.twins import twin_of
from neuroevo.problems.evaluator import Evaluator
from neuroevo.problems.scores import Scores
from neuroevo.storage import migrations

# A used copy of an environment is compared with at most 10 new ones, in at most 300 of their steps.
_COMPARED_COPIES, _COMPARED_STEPS = 10, 300


@stored(
    "Control",
    options="all",
    added={
        "normalize": False,
        "training_options": None,
        "training_reward": None,
        "compiled": True,
        "measures": None,
        "executor": None,
        "timeout": None,
        "retries": None,
    },
    derived=(
        *DERIVED,
        "_scoring",
        "_training",
        "_observations",
        "_actions",
        "_has_twin",
        "_mujoco",
    ),
)
class Control(Episodic):
    """A control problem from a Gymnasium environment. The loss is minus the mean return.

    `Episodic` says how a network's outputs become an action. If the reward is a vector, as in
    MO-Gymnasium, the return is the sum of its components. Minus the mean return of each component
    is then reported as a measure: "loss_0", "loss_1" and so on.

    A search reuses one copy of the environment, and so does each worker. It could therefore fit a
    layout or a state that only that copy has. These rules keep the reported numbers honest:

    - `result.loss`, `score`, `evaluate` and `play` take a new copy for each episode, and close a
      used copy before they make a new one. Gymnasium's classic and MuJoCo tasks, which a seed does
      fix, share one copy.
    - Before the loss is measured, one seed is played in the used copy and in a new one, or in up to
      ten new ones if episodes are short. If the episodes differ, `result.message` says so. This
      comparison costs no evaluations.
    - An environment that takes over 2 ms to make gets a new copy for each episode only if that
      comparison fails, or if the copies take under 2% of the run's time.
    - The global generators of `random` and `numpy.random` are seeded when a copy is made and for
      each episode, and are restored afterwards. Runs in several threads take turns with them, and
      an executor's threads hand such episodes to processes.

    Args:
        env: A Gymnasium id, or a function that makes a new environment at each call.
        episodes: The number of episodes in one evaluation.
        max_steps: The most steps in an episode, in place of the environment's `TimeLimit`. None
            keeps that limit. Without either, episodes are cut at 10,000 steps, and `result.message`
            says so.
        env_options: Keywords for `gymnasium.make`, or for the function.
        n_jobs: The number of processes that share a population, or of threads if the search is
            compiled. -1 uses every core. The result does not depend on it.
        normalize: Whether to standardise observations by the mean and variance of all those that
            the run has seen. The statistics change between generations, including the generations
            of a topology search's trainer. The result's network carries them as its `scaling`.
        training_options: Keywords that replace those of `env_options` for the loss, but not for
            `score`. An example is {"healthy_reward": 0}.
        training_reward: A function `(reward, observation, action, info)` that returns the reward
            that the loss counts for a step. `score` keeps the environment's own reward. If the
            function turns a vector of rewards into one number, "loss_0" and the others keep the
            environment's components. If it returns a vector, they are that vector's components.
        measures: A function from an `Episode` to a dict of numbers, whose means over an
            evaluation's episodes are reported beside the loss. An episode is held in memory until
            it is measured. On a twin, all the episodes of a generation are held at once.
        compiled: False keeps the whole search in Gymnasium. Otherwise CartPole-v1, Acrobot-v1,
            MountainCar-v0, MountainCarContinuous-v0 and Pendulum-v1 are searched on twins, which
            are compiled copies of their equations, unless they have options or a `training_reward`.
            Version 5 of Swimmer, Hopper, HalfCheetah, Walker2d and Ant is stepped from compiled
            code, unless it has a `training_reward` or `measures`. The reported loss and `score`
            always come from Gymnasium.
        executor, timeout, retries: As for `Fitness`, where one call is all the episodes of one
            network. A twin's episodes take less time than a message to a worker, so they are always
            played in this process.
    """

    def __init__(
        self,
        env: str | Callable[..., Any],
        *,
        episodes: int = 1,
        max_steps: int | None = None,
        env_options: Mapping[str, Any] | None = None,
        n_jobs: int = 1,
        normalize: bool = False,
        training_options: Mapping[str, Any] | None = None,
        training_reward: Reward | None = None,
        measures: Callable[[Episode], Mapping[str, float]] | None = None,
        compiled: bool = True,
        executor: Executor | str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        super().__init__(episodes, normalize, compiled, n_jobs, measures)
        self.set_workers(n_jobs, executor, timeout, retries)
        if max_steps is not None:
            max_steps = checks.integer("max_steps", max_steps, at_least=1)
        if training_reward is not None:
            step = ["reward", "observation", "action", "info"]
            check_call("training_reward", training_reward, step)
        if measures is not None:
            check_call("measures", measures, ["episode"])
        self.env, self.max_steps = env, max_steps
        self.env_options = _keywords("env_options", env_options)
        self.training_options = _keywords("training_options", training_options) or None
        self.training_reward = training_reward
        self._scoring = self._training = scoring = Environments(env, self.env_options, max_steps)
        self._set_spaces(scoring.observations, space_of(scoring.action_space, observed=False))
        if self.training_options:
            self._training = Environments(env, self.env_options | self.training_options, max_steps)
            for name in ("observation_space", "action_space"):
                if getattr(self._training, name) != getattr(scoring, name):
                    raise InputError(f"training_options change the {name}. Use env_options.")
        is_plain = not (self.env_options or training_options or training_reward)
        self._has_twin = is_plain and twin_of(scoring.spec) is not None
        # Both of these functions may read a step's info, which only Gymnasium makes.
        needs_infos = training_reward is not None or measures is not None
        self._mujoco = None if needs_infos else LocomotionTask(self._training)

    def environment(self, *, render: bool = False) -> Any:
        from gymnasium import Env
        from gymnasium.wrappers import TimeLimit

        env = self._scoring.new_for_pictures() if render else self._scoring.new()
        return TimeLimit(env, self._scoring.max_steps) if isinstance(env, Env) else env

    @property
    def is_compiled(self) -> bool:
        return super().is_compiled and bool(self._has_twin or (self._mujoco and self._mujoco.rules))

    @property
    def has_cheap_steps(self) -> bool:
        return self._has_twin and self.is_compiled

    def own_evaluator(self) -> Evaluator:
        """Return the evaluator, with a process for each thread if episodes seed `random`.

        :meta private:
        """
        seeds_globals = self.training_reward is not None or not self._training.always_repeats
        return super().own_evaluator()._replace(needs_process=seeds_globals)

    def scored_ahead(self, network: Evolvable, samples: Iterable[Problem]) -> Iterable[Problem]:
        """Score the samples together, unless `audit_result` needs their episodes' lengths."""
        return super().scored_ahead(network, samples) if self._training.has_limit else samples

    def _plays_in_kernels(self, network: Evolvable, purpose: int) -> bool:
        return purpose == SEARCH and super()._plays_in_kernels(network, purpose)

    def _play(self, team: Team) -> Played:
        if self._plays_in_kernels(team.network, team.purpose):
            return self._play_twin(team) if self._has_twin else self._play_mujoco(team)
        environments = self._scoring if team.purpose == SCORE else self._training
        reward = None if team.purpose == SCORE else self.training_reward
        arena = self._arena(environments, reward)
        if team.purpose == SEARCH or environments.always_repeats:
            environments.note_use(len(team.genes) * len(team.seeds))
            return arena.play(team, self.own_evaluator())
        with environments.kept():
            played = self._play_as_in_new_copies(team, arena, environments)
        if team.purpose == REPORT:
            environments.longest = max(environments.longest, played.lengths.max())
        return played

    def _play_first_steps(self, team: Team, steps: int) -> Played:
        arena = self._arena(self._training, self.training_reward)._replace(max_steps=steps)
        return arena.play(team, self.own_evaluator())

    def _arena(self, environments: Environments, reward: Reward | None) -> Arena:
        may_draw = reward is not None or not environments.always_repeats
        lend, steps = environments.borrowed, environments.max_steps
        return Arena(lend, steps, reward, self.measures, seeds_globals=may_draw)

    def _play_as_in_new_copies(self, team: Team, arena: Arena, copies: Environments) -> Played:
        """Give each episode a new copy of the environment, or one that is known to play like it.

        A copy may have a layout of its own, or keep state, and a search can have exploited that.
        The used copy serves only if new ones are slow to make, and if they play alike.
        """
        evaluator = self.own_evaluator()
        if evaluator.hands_out(1):  # The workers' used copies cannot be compared from here.
            return played_by(evaluator, _NewCopies(arena, copies).play, team, arena.window)
        to_come = len(team.seeds) * (self.final_evaluations if team.purpose == REPORT else 1)
        alike, is_used = copies.play_alike, copies.has_used_copy
        saves_copies = alike or (alike is None and (is_used or len(team.seeds) > 2))
        if saves_copies and not copies.can_afford(to_come):
            played = arena.play(team, evaluator)
            if _copies_play_alike(team, arena, copies):
                return played
        elif is_used and team.purpose == REPORT:
            # The result's message needs this, and the used copy is about to be closed.
            _copies_play_alike(team, arena, copies)
        return played_by(evaluator, _NewCopies(arena, copies).play, team, arena.window)

    def audit_result(self, network: Evolvable) -> str:
        environments, remarks = self._training, []
        if environments.always_repeats:
            return ""
        arena = self._arena(environments, self.training_reward)
        team, evaluator = self._team_of(self.prepare(network)), self.own_evaluator()
        compare = functools.partial(_compared_on_a_worker, arena, environments)
        if evaluator.results(compare, [team]) == [False]:
            remarks.append(
                "One seed played differently in two copies of the environment, so the run may not "
                "repeat, and the search may have fitted the copy that it used. The reported loss "
                "comes from new copies. Have reset draw everything from self.np_random, and keep "
                "nothing from the episode before."
            )
        if not environments.has_limit and environments.longest == environments.max_steps:
            remarks.append(
                f"The environment states no time limit, so episodes were cut at "
                f"{environments.max_steps:,} steps. Give max_steps for another length."
            )
        return " ".join(remarks)

    def measures_of(self, network: Evolvable) -> dict[str, float]:
        """Return one network's loss and measures, as new copies of the environment give them."""
        is_true = self.played_for != SEARCH or self._training.always_repeats
        game = self if is_true else self._playing(self.episode_seeds, EVALUATE)
        return Episodic.measures_of(game, network)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        # A user's threads would wait for ever for the generators that this one has borrowed.
        stays = self._training.always_repeats or self.own_evaluator().hands_out(len(networks))
        with nullcontext() if stays else borrowed_globals():
            return super().network_scores(networks)

    def _play_mujoco(self, team: Team) -> Played:
        from neuroevo.problems.control._mujoco.play import Physics

        assert self._mujoco
        assert self._mujoco.rules
        return Physics(self._training, self._mujoco.rules).play(team, self.own_evaluator())

    def _play_twin(self, team: Team) -> Played:
        from neuroevo.problems.control.kernel_play import play_compiled

        twin, states, steps = twin_of(self._scoring.spec), [], self._scoring.max_steps
        assert twin
        with self._scoring.borrowed() as env:
            for seed in team.seeds:
                env.unwrapped.reset(seed=seed)
                states.append(twin.state_of(*env.unwrapped.state.tolist()))
        starts = Starts(twin.dynamics, states, np.empty((len(states), steps, 0)))
        # A twin has no noise, so a slot's action is followed by its observation and its reward.
        first, _, _, reward = twin.dynamics.layout
        window = steps if team.needs_measures else 0, reward + 1 - first
        played = play_compiled(team, starts, window, traced_from=first, threads=self.n_jobs)
        if self.measures and team.needs_measures:
            for game in zip(*np.nonzero(~np.isnan(played.returns)), strict=True):
                rows = played.traces[game][: played.lengths[game]]
                actions = rows[:, 0].astype(team.actions.dtype).reshape(-1, *team.actions.shape)
                observations = rows[:, 1:-1].astype(team.observations.dtype)
                episode = Episode(observations, actions, rows[:, -1], [{}] * len(rows))
                played.measures[game] = measured(self.measures, episode)
        return played

    def in_use(self) -> AbstractContextManager[None]:
        return self._training.kept()

    def _first_inputs(self) -> Floats:
        return self._scoring.first_inputs

    def _made_for(self) -> tuple[Any, ...]:
        return (self.env, self.env_options, self.max_steps) if isinstance(self.env, str) else ()

    def former_attributes(self) -> dict[str, Any]:
        environments = migrations.Environments(self._scoring, (self.inputs, self.outputs))
        return {"_environments": environments, "_seeds": list(self.episode_seeds)}

    def __repr__(self) -> str:
        return f"<Control {getattr(self.env, '__name__', self.env)}>"


class _NewCopies(NamedTuple):
    """An arena in which each episode gets a new copy of the environment."""

    arena: Arena
    environments: Environments

    def episode(self, team: Team, copy_seed: int) -> Played:
        lend = functools.partial(self.environments.borrowed, copy_seed)
        return self.arena._replace(borrowed=lend).play(team, Evaluator())

    def play(self, team: Team) -> Played:
        with borrowed_globals():
            episodes = [self.episode(team._replace(seeds=[seed]), seed) for seed in team.seeds]
        return Played(*(np.concatenate(x, axis=1) for x in zip(*episodes, strict=True)))


def _compared_on_a_worker(arena: Arena, environments: Environments, teams: list[Team]) -> bool:
    return _copies_play_alike(teams[0], arena, environments)


def _copies_play_alike(team: Team, arena: Arena, environments: Environments) -> bool:
    """Say whether one seed gives the same episode in a used copy and in new ones."""
    if environments.play_alike is None:
        team = team.only(0)._replace(seeds=[SPARE_SEED])
        if not environments.has_used_copy:
            arena.play(team, Evaluator())
        in_used = arena.play(team, Evaluator())
        copies = min(_COMPARED_COPIES, _COMPARED_STEPS // (1 + in_used.lengths.item()))
        seeds = range(max(1, copies) if environments.can_afford(copies) else 1)
        in_new = (_NewCopies(arena, environments).episode(team, seed) for seed in seeds)
        environments.play_alike = all(
            np.allclose(used, new, rtol=1e-9, atol=1e-12, equal_nan=True)
            for played in in_new
            for used, new in zip(in_used[:3], played[:3], strict=True)
        )
    return environments.play_alike


def _keywords(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        return dict(given or {})
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a dict of keywords, not {given!r}.") from None

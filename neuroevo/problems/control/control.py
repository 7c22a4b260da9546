"""Controlling a Gymnasium environment."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.seeding import borrowed_globals
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.control.dynamics import without_noise
from neuroevo.problems.control.environments import SPARE_SEED, Environments
from neuroevo.problems.control.episodic import EVALUATE, REPORT, SCORE, SEARCH, Episodic
from neuroevo.problems.control.gymnasium_spaces import action_space, observation_space
from neuroevo.problems.control.simulation_checks import check_call
from neuroevo.problems.control.teams import Arena, Played, Reward, Team, are_alike
from neuroevo.problems.control.twins import twin_of
from neuroevo.problems.control.version_1 import former_attributes
from neuroevo.problems.scores import Scores

# A used copy is compared with up to so many new ones, until those have taken so many steps.
_COMPARED_COPIES, _COMPARED_STEPS = 10, 300


@stored(
    "Control",
    options=("env", "episodes", "max_steps", "env_options", "n_jobs"),
    added={"normalize": False, "training_options": None, "training_reward": None, "compiled": True},
    derived=("_scoring", "_training", "_observations", "_actions", "_has_twin"),
)
class Control(Episodic):
    """Minus the mean return in a Gymnasium environment. See `Episodic` for the actions.

    A search plays in one copy of the environment, and whatever is reported comes from new copies.
    An episode's seed also goes to the global generators of `random` and `numpy.random`.

    Args:
        env: A Gymnasium id, or a function that makes a new environment at each call.
        episodes: Episodes in one evaluation.
        max_steps: The longest episode. By default the environment's limit, or else 10,000.
        env_options: Keywords for `gymnasium.make`, or for the function.
        n_jobs: Processes that share a population, or threads on a twin; -1 for one on each core.
        normalize: Standardise observations by all that the run has seen. The run's networks carry
            those statistics, as their `scaling`.
        training_options: Keywords that change `env_options` for the loss, but not for `score`.
        training_reward: For the loss alone too: a function of a step's reward, observation, action
            and info that gives the reward to count.
        compiled: Whether CartPole-v1, Acrobot-v1, MountainCar-v0, MountainCarContinuous-v0 and
            Pendulum-v1, if given no options, are searched on compiled twins. The reported loss
            and `score` always come from Gymnasium.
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
        compiled: bool = True,
    ) -> None:
        super().__init__(episodes, normalize, compiled, n_jobs)
        if max_steps is not None:
            max_steps = checks.integer("max_steps", max_steps, at_least=1)
        if training_reward is not None:
            check_call(
                "training_reward", training_reward, ["reward", "observation", "action", "info"]
            )
        self.env, self.max_steps = env, max_steps
        self.env_options = _keywords("env_options", env_options)
        self._training_options = _keywords("training_options", training_options) or None
        self._training_reward = training_reward
        self._scoring = self._training = scoring = Environments(env, self.env_options, max_steps)
        self._set_spaces(
            observation_space(scoring.observation_space), action_space(scoring.action_space)
        )
        if self._training_options:
            self._training = Environments(env, self.env_options | self._training_options, max_steps)
            for name in ("observation_space", "action_space"):
                if getattr(self._training, name) != getattr(scoring, name):
                    raise InputError(f"training_options change the {name}. Use env_options.")
        is_plain = not (self.env_options or training_options or training_reward)
        self._has_twin = is_plain and twin_of(scoring.spec) is not None

    def environment(self, *, render: bool = False) -> Any:
        from gymnasium import Env
        from gymnasium.wrappers import TimeLimit

        env = self._scoring.new_for_pictures() if render else self._scoring.new()
        return TimeLimit(env, self._scoring.max_steps) if isinstance(env, Env) else env

    @property
    def is_compiled(self) -> bool:
        return self._has_twin and super().is_compiled

    def _plays_in_kernels(self, network: Evolvable) -> bool:
        return self._purpose == SEARCH and super()._plays_in_kernels(network)

    def _play(self, team: Team) -> Played:
        if self._plays_in_kernels(team.network):
            return self._play_twin(team)
        environments = self._scoring if self._purpose == SCORE else self._training
        if self._purpose != SEARCH and not environments.always_repeats:
            with environments.kept():
                played = self._play_as_in_new_copies(team, environments)
            if self._purpose == REPORT:
                environments.longest = max(environments.longest, played.lengths.max())
            return played
        environments.note_use(len(team.genes) * len(self._seeds))
        return self._arena(environments, self._seeds).play(team, self.n_jobs)

    def _arena(
        self, environments: Environments, seeds: Sequence[int], *, fresh: bool = False
    ) -> Arena:
        reward = None if self._purpose == SCORE else self._training_reward
        lend = functools.partial(environments.borrowed, seeds[0] if fresh else None)
        may_draw = reward is not None or not environments.always_repeats
        return Arena(lend, seeds, environments.max_steps, reward, seeds_globals=may_draw)

    def _play_as_in_new_copies(self, team: Team, environments: Environments) -> Played:
        """A copy may have a layout of its own, or keep state, which a search can have exploited.

        So each episode gets a new copy, unless those are slow to make and a comparison shows that
        one copy plays like another.
        """
        to_come = len(self._seeds) * (self.final_evaluations if self._purpose == REPORT else 1)
        alike, is_used = environments.play_alike, environments.has_used_copy
        saves_copies = alike or (alike is None and (is_used or len(self._seeds) > 2))
        if saves_copies and not environments.can_afford(to_come):
            played = self._arena(environments, self._seeds).play(team, self.n_jobs)
            if self._copies_play_alike(team, environments):
                return played
        elif is_used and self._purpose == REPORT:
            # The result's message needs this, and the used copy is about to be closed.
            self._copies_play_alike(team, environments)
        arenas = (self._arena(environments, [seed], fresh=True) for seed in self._seeds)
        with borrowed_globals():
            episodes = [arena.play(team, self.n_jobs) for arena in arenas]
        return Played(*(np.concatenate(x, axis=1) for x in zip(*episodes, strict=True)))

    def _copies_play_alike(self, team: Team, environments: Environments) -> bool:
        """Whether one seed gives the same episode in a used copy and in new ones."""
        alike: bool | None = environments.play_alike
        if alike is None:
            team, arena = team.only(0), self._arena(environments, [SPARE_SEED])
            if not environments.has_used_copy:
                arena.play(team, 1)
            in_used = arena.play(team, 1)
            copies = min(_COMPARED_COPIES, _COMPARED_STEPS // (1 + in_used.lengths.item()))
            lenders = (
                functools.partial(environments.borrowed, copy)
                for copy in range(max(1, copies) if environments.can_afford(copies) else 1)
            )
            alike = environments.play_alike = all(
                are_alike(in_used, arena._replace(borrowed=x).play(team, 1)) for x in lenders
            )
        return alike

    def audit_result(self, network: Evolvable) -> str:
        environments, remarks = self._training, []
        if environments.always_repeats:
            return ""
        if not self._copies_play_alike(self._team_of(self.prepare(network)), environments):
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
        """Measure one network, as new copies of the environment give it."""
        is_true = self._purpose != SEARCH or self._training.always_repeats
        return Episodic.measures_of(
            self if is_true else self._playing(self._seeds, EVALUATE), network
        )

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        with nullcontext() if self._training.always_repeats else borrowed_globals():
            return super().network_scores(networks)

    def _play_twin(self, team: Team) -> Played:
        from neuroevo.problems.control.kernel_play import play_compiled

        twin, states = twin_of(self._scoring.spec), []
        assert twin
        with self._scoring.borrowed() as env:
            for seed in self._seeds:
                env.reset(seed=seed)
                states.append(twin.state_of(*env.unwrapped.state.tolist()))
        options: dict[str, Any] = {"threads": self.n_jobs, "exactly": len(team.genes) == 1}
        steps = self._scoring.max_steps
        return play_compiled(team, twin.dynamics, without_noise(states), steps, **options)

    def in_use(self) -> AbstractContextManager[None]:
        return self._training.kept()

    def _first_inputs(self) -> Floats:
        return self._scoring.first_inputs

    def _made_for(self) -> tuple[Any, ...]:
        return (self.env, self.env_options, self.max_steps) if isinstance(self.env, str) else ()

    def former_attributes(self) -> dict[str, Any]:
        return former_attributes(self._scoring, (self.inputs, self.outputs), self._seeds)

    def __repr__(self) -> str:
        return f"<Control {getattr(self.env, '__name__', self.env)}>"


def _keywords(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        return dict(given or {})
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a dict of keywords, not {given!r}.") from None

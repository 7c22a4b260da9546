"""Playing episodes in plain Python, on anything that has Gymnasium's `reset` and `step`."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.base.types import Floats
from neuroevo.models.control.actor import Actor
from neuroevo.problems.control.gymnasium_api import first_observation, stepped
from neuroevo.problems.control.measures import Episode, measured
from neuroevo.problems.control.teams import Played, Team, played_by, unplayed
from neuroevo.problems.evaluator import Evaluator

#: A function from a step's reward, observation, action and info to the reward that training counts.
Reward: TypeAlias = Callable[[float, Any, Any, dict[str, Any]], float]


class Arena(NamedTuple):
    """An environment in which a team plays one episode after another.

    Attributes:
        borrowed: Returns a context manager that lends the environment.
        reward: Replaces each step's reward, if it is given.
        measures: Is called with each `Episode` that did not break down, if the team needs measures.
        window: The shape of the traces, which are taken from the environment's attribute `state`.
        seeds_globals: Whether each episode's seed also goes to `random` and `numpy.random`.
    """

    borrowed: Callable[[], AbstractContextManager[Any]]
    max_steps: int
    reward: Reward | None = None
    measures: Callable[[Episode], Any] | None = None
    window: tuple[int, int] = (0, 0)
    seeds_globals: bool = False

    def play(self, team: Team, evaluator: Evaluator) -> Played:
        """Play every candidate in every episode, with the candidates shared among the workers."""
        return played_by(evaluator, self._play, team, self.window)

    def _play(self, team: Team) -> Played:
        played = unplayed(team, team.observations.units, self.window)
        measures = self.measures if team.needs_measures else None
        with borrowed_globals() if self.seeds_globals else nullcontext(), self.borrowed() as env:
            for member, genes in enumerate(team.genes):
                network = team.network.with_genes(team.block, genes)
                actor = Actor(network, team.scaling, team.observations, team.actions)
                for episode, seed in enumerate(team.seeds):
                    game, steps = (member, episode), list[Any]() if measures else None
                    total, length = self._episode(env, actor, seed, played.traces[game], steps)
                    played.returns[game], played.lengths[game] = total, length
                    played.moments[game] = actor.moments
                    if measures and steps and not np.isnan(total):
                        columns = map(_column, zip(*steps, strict=True))
                        played.measures[game] = measured(measures, Episode(*columns))
        return played

    def _episode(
        self, env: Any, actor: Actor, seed: int, trace: Floats, steps: list[Any] | None
    ) -> tuple[float, int]:
        """Give the return and the length. `steps` gets each step's part of an `Episode`."""
        actor.reset()
        if self.seeds_globals:
            seed_globals(seed)
        observation, total, window = first_observation(env, seed), 0.0, len(trace)
        for step in range(self.max_steps):
            action = actor.act(observation)
            if action is None:
                return np.nan, step
            observation, reward, is_over, info = stepped(env, action)
            if steps is not None:  # An environment may write every step into the same objects.
                steps.append((copy.deepcopy(observation), action, reward, copy.copy(info)))
            if self.reward:
                reward = one_number(
                    "training_reward", self.reward(reward, observation, action, info)
                )
            total += reward
            if window:
                trace[step % window] = env.state
            if is_over:
                break
        return total, step + 1


def _column(values: tuple[Any, ...]) -> Any:
    is_numeric = isinstance(values[0], np.ndarray | np.generic | float | int)
    return np.array(values) if is_numeric else list(values)

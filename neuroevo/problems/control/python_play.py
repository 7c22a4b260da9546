"""Playing episodes in plain Python, on anything that has Gymnasium's `reset` and `step`."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.control.actor import Actor
from neuroevo.problems.control.gymnasium_api import as_reward, first_observation, stepped
from neuroevo.problems.control.measures import Episode, component_losses, measured
from neuroevo.problems.control.teams import Played, Team, played_by, unplayed
from neuroevo.problems.evaluator import Evaluator

#: A function from a step's reward, observation, action and info to the reward that training counts.
Reward: TypeAlias = Callable[[Any, Any, Any, dict[str, Any]], Any]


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
        is_recorded = self.measures is not None and team.needs_measures
        with borrowed_globals() if self.seeds_globals else nullcontext(), self.borrowed() as env:
            for member, genes in enumerate(team.genes):
                network = team.network.with_genes(team.block, genes)
                actor = Actor(network, team.scaling, team.observations, team.actions)
                for episode, seed in enumerate(team.seeds):
                    game, steps = (member, episode), list[Any]() if is_recorded else None
                    total, length, vectors = self._episode(
                        env, actor, seed, played.traces[game], steps
                    )
                    played.returns[game], played.lengths[game] = total, length
                    played.moments[game] = actor.moments
                    if (steps or vectors) and not np.isnan(total):
                        played.measures[game] = self._measured(steps, vectors, length)
        return played

    def _measured(self, steps: Any, vectors: list[Floats], length: int) -> dict[str, float]:
        """Return the losses of a vector reward's components, and the user's own measures."""
        losses, own = component_losses(vectors, length) if vectors else {}, {}
        if self.measures and steps:
            own = measured(self.measures, Episode(*map(_column, zip(*steps, strict=True))))
        if taken := sorted(losses.keys() & own.keys()):
            raise InputError(
                f"measures gave {taken[0]!r}, which names a component of the vector reward. "
                "Choose another name."
            )
        return losses | own

    def _episode(
        self, env: Any, actor: Actor, seed: int, trace: Floats, steps: list[Any] | None
    ) -> tuple[float, int, list[Floats]]:
        """Give the return, the length and any vectors of rewards.

        `steps` gets each step's part of an `Episode`.
        """
        actor.reset()
        if self.seeds_globals:
            seed_globals(seed)
        observation, total, window = first_observation(env, seed), 0.0, len(trace)
        vectors: list[Floats] = []
        for step in range(self.max_steps):
            action = actor.act(observation)
            if action is None:
                return np.nan, step, []
            observation, reward, is_over, info = stepped(env, action)
            if steps is not None:  # An environment may write every step into the same objects.
                steps.append((copy.deepcopy(observation), action, reward, copy.copy(info)))
            counted = reward
            if self.reward:
                given = self.reward(copy.copy(reward), observation, action, info)
                counted = as_reward("training_reward", given)
            if not isinstance(counted, float):
                vectors.append(counted)
                counted = sum(counted.tolist())
            elif not isinstance(reward, float):
                vectors.append(reward)
            total += counted
            if window:
                trace[step % window] = env.state
            if is_over:
                break
        return total, step + 1, vectors


def _column(values: tuple[Any, ...]) -> Any:
    is_numeric = isinstance(values[0], np.ndarray | np.generic | float | int)
    return np.array(values) if is_numeric else list(values)

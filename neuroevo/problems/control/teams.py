"""Who plays, what comes of it, and playing in plain Python on anything with reset and step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.base.types import Floats, Indices
from neuroevo.models.control.actor import Actor
from neuroevo.models.control.spaces import Space
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graphs import Graphs
from neuroevo.networks.scaling import Scaling
from neuroevo.problems.control.gymnasium_api import first_observation, stepped
from neuroevo.problems.workers import in_parts

#: From a step's reward, observation, action and info to the reward that training counts.
Reward: TypeAlias = Callable[[float, Any, Any, dict[str, Any]], float]


class Team(NamedTuple):
    """Candidates: a network with each row of `genes` in `block`, and how they see and act.

    For the kernels alone, the candidates may be `graphs`; `genes` then has an empty row for each.
    """

    network: Evolvable
    block: Indices
    genes: Floats
    scaling: Scaling | None
    observations: Space
    actions: Space
    graphs: Graphs | None = None

    def only(self, member: int) -> "Team":
        """The team of that candidate alone."""
        network = self.network if self.graphs is None else self.graphs[member]
        return self._replace(network=network, genes=self.genes[member : member + 1], graphs=None)


class Played(NamedTuple):
    """Each array begins with the axes (candidates, episodes).

    Attributes:
        returns: NaN where an output was not finite.
        moments: As `Actor` sums them.
        last_states: (window, state) each, in no order; rows that no step reached are 0.
    """

    returns: Floats
    lengths: Indices
    moments: Floats
    last_states: Floats


def unplayed(team: Team, episodes: int, window: tuple[int, int]) -> Played:
    games = len(team.genes), episodes
    moments = np.zeros((*games, 2, team.observations.units))
    return Played(np.zeros(games), np.zeros(games, np.intp), moments, np.zeros((*games, *window)))


def are_alike(first: Played, second: Played) -> bool:
    """Whether two plays had the same returns, lengths and observations, but for rounding."""
    pairs = zip(first, second, strict=True)
    return all(np.allclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True) for a, b in pairs)


class Arena(NamedTuple):
    """Where a team plays in Python, one episode after another.

    Attributes:
        borrowed: Lends an environment.
        window: The shape of the last states to keep, from the environment's attribute `state`.
        seeds_globals: Whether each episode's seed also goes to `random` and `numpy.random`.
    """

    borrowed: Callable[[], AbstractContextManager[Any]]
    seeds: Sequence[int]
    max_steps: int
    reward: Reward | None = None
    window: tuple[int, int] = (0, 0)
    seeds_globals: bool = False

    def play(self, team: Team, n_jobs: int) -> Played:
        without_genes = team._replace(genes=team.genes[:0])
        parts = in_parts(lambda x: self._play(without_genes._replace(genes=x)), team.genes, n_jobs)
        return Played(*map(np.concatenate, zip(*parts, strict=True)))

    def _play(self, team: Team) -> Played:
        played = unplayed(team, len(self.seeds), self.window)
        with borrowed_globals() if self.seeds_globals else nullcontext(), self.borrowed() as env:
            for member, genes in enumerate(team.genes):
                network = team.network.with_genes(team.block, genes)
                actor = Actor(network, team.scaling, team.observations, team.actions)
                for episode, seed in enumerate(self.seeds):
                    game = member, episode
                    outcome = self._episode(env, actor, seed, played.last_states[game])
                    played.returns[game], played.lengths[game] = outcome
                    played.moments[game] = actor.moments
        return played

    def _episode(self, env: Any, actor: Actor, seed: int, states: Floats) -> tuple[float, int]:
        actor.reset()
        if self.seeds_globals:
            seed_globals(seed)
        observation, total, window = first_observation(env, seed), 0.0, len(states)
        for step in range(self.max_steps):
            action = actor.act(observation)
            if action is None:
                return np.nan, step
            observation, reward, is_over, info = stepped(env, action)
            if self.reward:
                reward = one_number(
                    "training_reward", self.reward(reward, observation, action, info)
                )
            total += reward
            if window:
                states[step % window] = env.state
            if is_over:
                break
        return total, step + 1

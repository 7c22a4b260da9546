"""A PettingZoo environment for two players, as a function from two players to a payoff."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo.base.arrays import one_number
from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.base.types import Mask
from neuroevo.checks import InputError
from neuroevo.models.control.actions import default_output, mapped, mapping_of
from neuroevo.models.control.spaces import Space
from neuroevo.networks.activations import activate
from neuroevo.networks.evolvable import Evolvable, ends_of
from neuroevo.networks.scaling import as_table
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.control.gymnasium_api import space_of
from neuroevo.problems.games.referee import Play

_MASK = "action_mask"
#: Gives an agent's action for its observation and its info.
Mover = Callable[[Any, Any, Any], Any]


def is_environment(value: object) -> bool:
    """Say whether this is a PettingZoo environment, turn-based or parallel, and not its class."""
    return not isinstance(value, type) and hasattr(value, "possible_agents")


class NoAction(InputError):
    """Raised by a player whose network's outputs are not finite. In a game, that player loses."""


class Player:
    """A network that plays one game, with its memory. It chooses only among legal actions."""

    def __init__(self, network: Evolvable, observations: Space, actions: Space) -> None:
        self._network, self._observations, self._actions = network, observations, actions
        self._output = network.output_or(default_output(actions))
        self._scaling = as_table(network.observation_scaling(), observations.units)
        self._mapping = None if _is_one_choice(actions) else mapping_of(actions, self._output)
        self._memory: Any = None

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """Return the action for an observation. `info` is needed if it holds the action mask."""
        legal = _legal(observation, info, self._actions)
        inputs = (self._observations.flattened(observation) - self._scaling[0]) * self._scaling[1]
        with np.errstate(all="ignore"):
            sums, self._memory = self._network.raw_step(inputs[None], self._memory)
            outputs = activate(self._output, sums)[0]
        if not np.isfinite(outputs).all():
            raise NoAction(f"The network's outputs are not finite after seeing {observation!r}.")
        if self._mapping is not None:
            return self._actions.formed(mapped(outputs, self._mapping))
        allowed = outputs if legal is None else np.where(legal, outputs, -np.inf)
        return int(self._actions.low[0]) + int(allowed.argmax())


class PettingZooGame:
    """Plays games in new copies of an environment. `Match` describes the arguments.

    Attributes:
        inputs, outputs: The first and last layer sizes that a network needs.
    """

    def __init__(
        self,
        source: Any,
        payoff: Callable[[float, float], float] | None,
        random_moves: int,
        max_steps: int,
    ) -> None:
        self._make = functools.partial(copy.deepcopy, source) if is_environment(source) else source
        self._payoff, self._random_moves, self._max_steps = payoff, random_moves, max_steps
        with borrowed_globals():
            env = self._make()
        if not is_environment(env):
            raise InputError(
                "Match takes a function without arguments to make a PettingZoo environment, but "
                f"this one gave {env!r}. A game of your own needs play(first, second, rng)."
            )
        with closing(env):
            seen, self._action_space = _shared_spaces(env)
        self._observations = _without_mask(space_of(seen, observed=True))
        self._actions = space_of(self._action_space, observed=False)
        self.inputs, self.outputs = self._observations.units, self._actions.units

    def prepare(self, network: Any) -> Any:
        if isinstance(network, TensorNetwork):
            network = network.fitted_to(np.zeros((1, self.inputs)))
        if (ends := ends_of(network)) != (self.inputs, self.outputs):
            raise InputError(
                f"This game needs {self.inputs} inputs and {self.outputs} outputs, but the network "
                f"has {ends[0]} and {ends[1]}. Change its first and last sizes."
            )
        return network.with_default_output(default_output(self._actions))

    def player(self, network: Evolvable) -> Player:
        return Player(network, self._observations, self._actions)

    def default_baseline(self, observation: Any, legal: Mask | None, rng: Generator) -> Any:
        """Choose a legal action at random. This is the opponent when no baseline is given."""
        if _is_one_choice(self._actions):
            choices = np.arange(self.outputs) if legal is None else np.flatnonzero(legal)
            return int(self._actions.low[0]) + int(choices[rng.integers(len(choices))])
        self._action_space.seed(int(rng.integers(2**31)))
        return self._action_space.sample()

    @contextmanager
    def opened(self, work: Counter[str]) -> Iterator[Play]:
        """Give the function for one candidate's games, which share a new environment.

        Whatever an environment keeps between games thus never passes to another candidate.
        Each player's move adds one to the "steps" in `work`.
        """
        with borrowed_globals():
            seed_globals(0)
            with closing(self._make()) as env:
                yield functools.partial(self._play, env, work)

    def _play(self, env: Any, work: Counter[str], first: Any, second: Any, rng: Generator) -> float:
        agents, seed = list(env.possible_agents), int(rng.integers(2**31))
        given = dict(zip(agents, (first, second), strict=True))
        players = {k: self.player(x) for k, x in given.items() if isinstance(x, Evolvable)}
        # Random openings vary the games between two networks. A baseline is met as it would be.
        opening, mover = self._random_moves if len(players) == 2 else 0, agents[0]

        def move(agent: Any, observation: Any, info: Any) -> Any:
            nonlocal opening, mover
            opening, mover = opening - 1, agent
            work["steps"] += 1
            if agent in players:
                action = players[agent](observation, info)  # Its memory sees an opening too.
                if opening < 0:
                    return action
            choose = self.default_baseline if agent in players else given[agent]
            return choose(observation, _legal(observation, info, self._actions), rng)

        seed_globals(seed)
        totals = dict.fromkeys(agents, 0.0)
        rewards = _turn_based if hasattr(env, "agent_iter") else _parallel
        try:
            for agent, reward in rewards(env, seed, move, self._max_steps):
                totals[agent] += one_number("For a reward, the environment", reward)
        except NoAction:
            return -1.0 if mover == agents[0] else 1.0
        one, other = totals.values()
        return self._payoff(one, other) if self._payoff else float(np.sign(one - other))


def _turn_based(env: Any, seed: int, move: Mover, steps: int) -> Iterator[tuple[Any, Any]]:
    """Play a game, and yield each reward with the agent that gets it."""
    env.reset(seed=seed)
    for agent in env.agent_iter(steps):
        observation, _, terminated, truncated, info = env.last()
        if terminated or truncated:
            env.step(None)
        else:
            env.step(move(agent, observation, info))
            yield from env.rewards.items()


def _parallel(env: Any, seed: int, move: Mover, steps: int) -> Iterator[tuple[Any, Any]]:
    """Play a game whose agents move at once, and yield each reward with its agent."""
    observations, infos = env.reset(seed=seed)
    for _ in range(steps):
        if not env.agents:
            return
        actions = {k: move(k, observations[k], infos.get(k)) for k in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
        yield from rewards.items()


def _shared_spaces(env: Any) -> tuple[Any, Any]:
    """Return the spaces of observations and of actions, which both players must have."""
    if len(agents := list(env.possible_agents)) != 2:
        raise InputError(
            f"Match needs a game for two players, but this environment has {len(agents)}. Play it "
            "in a function play(first, second, rng) that gives each network a team."
        )
    first, second = ((env.observation_space(k), env.action_space(k)) for k in agents)
    if first != second:
        raise InputError(
            f"One network plays both sides, but {agents[0]!r} has the spaces {first} and "
            f"{agents[1]!r} has {second}. Wrap the environment so that they are the same."
        )
    return first[0], copy.deepcopy(first[1])


def _without_mask(space: Space) -> Space:
    if _MASK not in space.keys:
        return space
    kept = [k for k, key in enumerate(space.keys) if key != _MASK]
    parts, keys = tuple(space.parts[k] for k in kept), tuple(space.keys[k] for k in kept)
    return Space("dict", parts=parts, keys=keys)


def _is_one_choice(actions: Space) -> bool:
    return actions.kind == "choice" and not actions.shape


def _legal(observation: Any, info: Any, actions: Space) -> Mask | None:
    """Return which actions are legal, (actions,), or None if the environment does not say."""
    masks = (x.get(_MASK) for x in (observation, info) if isinstance(x, Mapping))
    if (mask := next((x for x in masks if x is not None), None)) is None:
        return None
    if not _is_one_choice(actions):
        raise InputError(
            "An action_mask needs Discrete actions. Wrap the environment to have them."
        )
    legal = np.asarray(mask, dtype=bool)
    if legal.shape != (actions.units,) or not legal.any():
        raise InputError(
            f"An action_mask must have {actions.units} values and allow the player an action, "
            f"unlike {mask!r}."
        )
    return legal

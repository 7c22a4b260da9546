"""Small environments, and a plain loop that plays them."""

import gymnasium
import numpy as np
from gymnasium import spaces

from neuroevo import Simulation


def played(env, policy, seed):
    """An episode's return, observations and actions."""
    policy.reset()
    seen, actions, total, over = [env.reset(seed=seed)[0]], [], 0.0, False
    while not over:
        actions.append(policy(seen[-1]))
        observation, reward, ended, cut, _ = env.step(actions[-1])
        seen.append(observation)
        total, over = total + reward, ended or cut
    return total, seen[:-1], actions


def mean_return(env, policy, episodes):
    return np.mean([played(env, policy, seed)[0] for seed in range(episodes)])


class Echo(gymnasium.Env):
    """Random observations for some steps. It checks each action, and pays its flattened sum."""

    def __init__(self, actions=None, observations=None, steps=8):
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.observation_space = spaces.Box(-3, 3, (2,)) if observations is None else observations
        self.steps = steps

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        self.left = self.steps
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(
            np.asarray(action)
            if np.isscalar(action) and isinstance(self.action_space, spaces.Box)
            else action
        )
        flat = spaces.flatten(self.action_space, action).astype(float)
        self.left -= 1
        return (
            self.observation_space.sample(),
            flat @ np.arange(1, len(flat) + 1),
            False,
            not self.left,
            {},
        )


def drift(state, push, noise):
    """A mass far from the origin, to be brought to x = 100 against gusts."""
    x, speed = state
    speed = np.clip(speed + 0.1 * push + 0.02 * noise[0], -2, 2)
    return (x + 0.1 * speed, speed), -abs(x - 100), abs(x - 100) > 3


def drifting(**options):
    def reset(rng):
        return rng.uniform(99, 101), 0

    return Simulation(reset, drift, **{"actions": (-1, 1), "noise": 1, "max_steps": 40, **options})

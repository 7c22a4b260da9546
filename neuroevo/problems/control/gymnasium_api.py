"""Calls of Gymnasium's interface, with advice for an environment that follows another one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.checks import InputError
from neuroevo.problems.base import Problem

OLD_GYM = (
    "That is the old Gym API. Wrap the environment in shimmy.GymV21CompatibilityV0(env=...), or in "
    "shimmy.GymV26CompatibilityV0(env=...) if it was written for Gym 0.26."
)


def check_interface(env: Any) -> None:
    """Refuse anything that is plainly not one Gymnasium environment for one agent."""
    import gymnasium

    if isinstance(env, gymnasium.vector.VectorEnv):
        raise InputError("Give one environment, not a vector of them; n_jobs runs several.")
    space = getattr(env, "action_space", None)
    if callable(space) and not isinstance(space, gymnasium.Space):
        raise InputError(
            "This environment has a space for each of several agents, as in PettingZoo, and "
            "Control plays one agent. Wrap it in a gymnasium.Env that moves the other agents, or "
            "play it in a function and give that to Fitness."
        )
    if not isinstance(space, gymnasium.Space) and hasattr(space, "sample"):
        raise InputError(f"The environment's spaces are not Gymnasium's. {OLD_GYM}")
    if missing := [
        name
        for name in ("reset", "step", "close", "observation_space", "action_space")
        if not hasattr(env, name)
    ]:
        hint = " Give that problem itself, not a function." if isinstance(env, Problem) else ""
        raise InputError(
            "The function must return a Gymnasium environment, but "
            f"{env!r} has no {missing[0]}.{hint}"
        )


def first_observation(env: Any, seed: int) -> Any:
    """Reset the environment with this seed, and return the first observation."""
    try:
        given = env.reset(seed=seed)
    except TypeError as error:
        if "reset() got an unexpected keyword" not in str(error):
            raise
        raise InputError(f"reset must take the keywords seed and options. {OLD_GYM}") from error
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and isinstance(given[1], Mapping | None)):
        raise InputError(f"reset must return (observation, info), not {given!r}. {OLD_GYM}")
    return given[0]


def stepped(env: Any, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
    """Take a step, and give the observation, the reward, whether it was the last, and the info."""
    try:
        observation, reward, terminated, truncated, info = env.step(action)
    except ValueError as error:  # A wrapper may be the first to unpack the values.
        if "(expected 5, got 4)" not in str(error):
            raise
        raise InputError(
            "step returns four values, and not (observation, reward, terminated, truncated, info). "
            + OLD_GYM
        ) from error
    if not isinstance(reward, float | int | np.number):
        reward = _one_reward(reward)
    return observation, float(reward), terminated or truncated, info


def _one_reward(reward: Any) -> float:
    if np.iterable(reward) and len(list(reward)) > 1:
        raise InputError(
            f"The reward {reward!r} is a vector, and Control needs one number. Combine its parts "
            "with gymnasium.wrappers.TransformReward or mo_gymnasium.wrappers.LinearReward."
        )
    return one_number("For its reward, step", reward)

"""Calling Gymnasium's interface and reading its spaces, with advice where they do not fit."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.control.spaces import Space
from neuroevo.problems.base import Problem

# A limit of 1e30 stands for no limit. Beyond 2**53, a float64 skips whole numbers.
_NO_LIMIT, _LARGEST_WHOLE = 1e30, 2.0**53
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
            "Control plays one agent. For two players, use Match. Or wrap it in a gymnasium.Env "
            "that moves the other agents, or play it in a function and give that to Fitness."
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


def stepped(env: Any, action: Any) -> tuple[Any, float | Floats, bool, dict[str, Any]]:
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
    return observation, as_reward("For its reward, step", reward), terminated or truncated, info


def as_reward(source: str, given: Any) -> float | Floats:
    """Return a reward as a float, or as a new vector if it has several components."""
    if isinstance(given, float | int | np.number):
        return float(given)
    try:
        values = np.asarray(off_device(given))
    except ValueError:  # The items differ in length.
        values = np.empty(0)
    if not values.size or values.size not in (1, *values.shape) or values.dtype.kind not in "fiub":
        raise InputError(f"{source} must return one number or a vector of numbers, not {given!r}.")
    return float(values.item()) if values.size == 1 else values.ravel().astype(np.float64)


def space_of(space: Any, observed: bool) -> Space:
    """Describe a space of observations, or of actions if `observed` is false.

    A saved policy can use the `Space` without Gymnasium.
    """
    from gymnasium import spaces

    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys = tuple(space.keys()) if isinstance(space, spaces.Dict) else ()
        inner = space.values() if isinstance(space, spaces.Dict) else space.spaces
        parts = tuple(space_of(part, observed) for part in inner)
        return Space("dict" if isinstance(space, spaces.Dict) else "tuple", parts=parts, keys=keys)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        count = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return _leaf("choice", space, space.start, np.add(space.start, count, dtype=float) - 1)
    if isinstance(space, spaces.Box | spaces.MultiBinary) and observed:
        return Space("number", tuple(space.shape), str(space.dtype))
    if observed:  # Such as Text.
        try:
            size = int(spaces.flatdim(space))
        except (NotImplementedError, ValueError):
            raise InputError(
                f"Observations must be numbers of a fixed size, unlike a {type(space).__name__}. "
                "Leave that part out with gymnasium.wrappers.FilterObservation, or turn it into "
                "numbers with TransformObservation. For MiniGrid's text, use "
                "minigrid.wrappers.ImgObsWrapper or FlatObsWrapper."
            ) from None
        return Space("number", (size,), flatten=functools.partial(spaces.flatten, space))
    if isinstance(space, spaces.MultiBinary):
        return _leaf("switch", space, np.zeros(space.shape), np.ones(space.shape))
    if not isinstance(space, spaces.Box):
        raise InputError(
            "Actions must be Discrete, MultiDiscrete, MultiBinary, a Box, or a Tuple or Dict of "
            f"those, not {space}. Wrap them."
        )
    is_whole, limits = space.dtype.kind != "f", np.array([space.low, space.high], dtype=float)
    largest = _LARGEST_WHOLE if is_whole else min(float(np.finfo(space.dtype).max), 1e308)
    bounded = space.is_bounded() and np.all(np.abs(limits) < (largest if is_whole else _NO_LIMIT))
    low, high = limits.clip(-largest, largest)
    return _leaf("whole" if is_whole else "number", space, low, high, bool(bounded))


def _leaf(kind: str, space: Any, low: Any, high: Any, bounded: bool = False) -> Space:
    lows, highs = (tuple(np.ravel(x).astype(float).tolist()) for x in (low, high))
    return Space(kind, tuple(space.shape), str(space.dtype), lows, highs, bounded)

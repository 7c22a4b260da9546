"""Calling the user's function `measures` on episodes, and averaging the numbers that it gives."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.arrays import one_number
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.problems.control.teams import Played


class Episode(NamedTuple):
    """The record of one episode, which a `Control` passes to its function `measures`.

    Each field has an item for each step. So `observations[-1]` is the last observation, and
    `len(rewards)` is the episode's length. The observation from `reset` is not included.

    Attributes:
        observations: What `env.step` returned, as an array of shape (steps, ...) with the type of
            the observation space. For a space such as `Dict` or `Tuple`, it is a list of values.
        actions: What `env.step` was given, in the same form as the observations.
        rewards: The environment's rewards, before any `training_reward`, (steps,). For a vector of
            rewards, the shape is (steps, components).
        infos: A list of the steps' `info` dicts. In MuJoCo, for example, `infos[-1]["x_position"]`
            is the final position.
    """

    observations: Any
    actions: Any
    rewards: Floats
    infos: list[dict[str, Any]]


def measured(function: Callable[[Any], Any], episode: object) -> dict[str, float]:
    """Call the user's function with an `Episode` or a last state, and check what it returns."""
    given = function(episode)
    if not isinstance(given, Mapping):
        raise InputError(f"measures must return a dict, such as {{'x': 0.5}}, not {given!r}.")
    return {
        name: x if isinstance(x, float) else one_number(f"For {name!r}, measures", x)
        for name, x in given.items()
    }


def component_losses(vectors: list[Floats], steps: int) -> dict[str, float]:
    """Return "loss_0", "loss_1" and so on: minus each component's sum over an episode's steps."""
    sizes = {len(x) for x in vectors} | ({1} if len(vectors) < steps else set())
    if len(sizes) > 1:
        raise InputError(
            f"The reward has {min(sizes)} components at one step and {max(sizes)} at another. Give "
            "a vector of the same length at every step, with zeros where nothing is earned."
        )
    with np.errstate(all="ignore"):
        return {f"loss_{k}": 0.0 - x for k, x in enumerate(np.sum(vectors, axis=0).tolist())}


def mean_measures(played: Played, names: dict[str, None]) -> dict[str, Floats]:
    """Return each measure's mean over the episodes, (candidates,). It is NaN if one broke down.

    `names` is filled by the first episode that is measured, and every later one must give the same.
    So a generation in which all episodes break down still has its measures.
    """
    rows = played.measures.ravel().tolist()
    names.update(dict.fromkeys(names or next(filter(None, rows), {})))
    if odd := [row for row in rows if row is not None and row.keys() != names.keys()]:
        raise InputError(
            f"measures gave {list(names)} for one episode and {list(odd[0])} for another. Give the "
            "same names every time, with NaN for a number that does not apply."
        )
    columns = np.array([[row[name] if row else np.nan for row in rows] for name in names])
    with np.errstate(all="ignore"):
        means = columns.reshape(len(names), *played.measures.shape).mean(axis=2)
    return dict(zip(names, means, strict=True))

"""Describing Gymnasium's spaces as `Space`s, which a saved policy can use without Gymnasium."""

import functools
from typing import Any

import numpy as np

from neuroevo.checks import InputError
from neuroevo.models.control.spaces import Space

# A limit of 1e30 stands for no limit. Beyond 2**53, a float64 skips whole numbers.
_NO_LIMIT, _LARGEST_WHOLE = 1e30, 2.0**53


def space_of(space: Any, observed: bool) -> Space:
    """Describe a space of observations, or of actions if `observed` is false."""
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

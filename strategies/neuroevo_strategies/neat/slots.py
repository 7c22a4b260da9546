"""Checks of the operators in NEAT's slots, and of the values that they return."""

from __future__ import annotations

import functools
import reprlib
from typing import NoReturn

import numpy as np

from neuroevo import Floats, Indices, InputError
from neuroevo_strategies.neat.genomes import Genomes


def refuse_stock(slot: str, operator: object) -> None:
    """Refuse one of DEAP's operators, which cannot work on `Genomes`."""
    while isinstance(operator, functools.partial):
        operator = operator.func
    if str(getattr(operator, "__module__", "")).startswith("deap."):
        raise InputError(
            f"DEAP's operators work on lists of one length, and NEAT's {slot!r} works on Genomes. "
            "Only 'select' takes one of DEAP's."
        )


def genomes(slot: str, returned: object, size: int) -> Genomes:
    """Check that an operator returned `size` genomes."""
    if not isinstance(returned, Genomes) or len(returned) != size:
        _refuse(slot, f"Genomes of length {size}", returned)
    return returned


def labels(returned: Indices, size: int) -> Indices:
    """Check that "speciate" returned a species' number for each genome."""
    numbers = np.asarray(returned)
    if numbers.shape != (size,) or numbers.dtype.kind not in "iu" or numbers.min() < 0:
        _refuse("speciate", f"{size} whole numbers from 0 up", returned)
    return numbers.astype(np.intp, copy=False)


def distances(returned: Floats, shape: tuple[int, int]) -> Floats:
    """Check that "distance" returned a distance for each pair."""
    if np.shape(returned) != shape:
        _refuse("distance", f"an array of shape {shape}", returned)
    return np.asarray(returned)


def fitness(returned: Floats, size: int) -> Floats:
    """Check what "share" returned, and scale it so that no sum overflows."""
    values = np.asarray(returned)
    is_numbers = values.shape == (size,) and values.dtype.kind in "biuf"
    if not is_numbers or not 0 <= values.min() <= values.max() < np.inf:
        _refuse("share", f"{size} finite numbers, none below 0", returned)
    return np.asarray(values / (values.max() or 1))


def _refuse(slot: str, wanted: str, returned: object) -> NoReturn:
    found = f"{len(returned)} Genomes" if isinstance(returned, Genomes) else reprlib.repr(returned)
    raise InputError(f"The {slot} operator must return {wanted}, not {found}.")

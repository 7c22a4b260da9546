"""Activation functions in NumPy, on (rows, units) arrays."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from neuroevo._types import Floats
from neuroevo.checks import InputError, choice

Activation: TypeAlias = str | Callable[[Floats], Floats]


def _logistic(sums: Floats) -> Floats:
    result: Floats = np.exp(-np.logaddexp(0.0, -sums))
    return result


def _softmax(sums: Floats) -> Floats:
    powers: Floats = np.exp(sums - sums.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda sums: sums,
    "tanh": np.tanh,
    "logistic": _logistic,
    "relu": lambda sums: np.maximum(sums, 0.0),
    "softmax": _softmax,
}


def check_activation(name: str, activation: Activation) -> Activation:
    known = [key for key in FUNCTIONS if key != "softmax" or name == "output"]
    return activation if callable(activation) else choice(name, activation, known)


def activate(activation: Activation | None, sums: Floats) -> Floats:
    """The units' values. An output function that is not chosen yet leaves the sums as they are."""
    if not callable(activation):
        return FUNCTIONS[activation or "identity"](sums)
    values = np.asarray(activation(sums), dtype=float)
    if values.shape != sums.shape:
        raise InputError(
            f"The activation function turned shape {sums.shape} into {values.shape}. "
            "It must keep the shape, (rows, units)."
        )
    return values

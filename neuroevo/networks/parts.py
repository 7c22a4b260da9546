"""The checks of a network's arguments, and the base class that makes a network immutable."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.arrays import as_floats, as_rows
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.activations import ACTIVATIONS, CODES, Activation
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.scaling import Scaling

INITS = ("glorot", "uniform", "zeros")


def checked_sizes(sizes: object) -> tuple[int, ...]:
    listed = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else []
    if len(listed) < 2:
        raise InputError(
            f"sizes must list the inputs, any hidden layers and the outputs, as in [4, 8, 3]; "
            f"got {sizes!r}."
        )
    return tuple(checks.integer("A layer's size", size, at_least=1) for size in listed)


def checked_hidden(activation: Activation) -> Activation:
    if activation == "softmax":
        raise InputError("softmax is for the outputs: give it as output='softmax'.")
    if callable(activation):
        return activation
    return checks.choice("activation", activation, ACTIVATIONS)


def checked_output(output: Activation | None, n_outputs: int) -> Activation | None:
    if output == "softmax" and n_outputs == 1:
        raise InputError("A softmax over one output is always 1. Use output='logistic'.")
    return output if output is None or callable(output) else checks.choice("output", output, CODES)


def gene_vector(name: str, values: ArrayLike, n_genes: int) -> Floats:
    vector = as_floats(name, values)
    if vector.shape != (n_genes,):
        raise InputError(
            f"{name} has shape {vector.shape}, but this network needs ({n_genes},): "
            "one value for each link and bias."
        )
    return vector.astype(np.float64, copy=False)


def whole_numbers(name: str, values: ArrayLike, meaning: str = "whole numbers") -> Indices:
    """Return a copy of a flat list of whole numbers. An error calls them by their `meaning`."""
    numbers = np.asarray(values)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a list of {meaning}, not {values!r}.")
    return numbers.astype(np.intp)


def input_rows(X: ArrayLike, n_inputs: int, scaling: Scaling | None) -> Floats:
    """Check the rows `X`, and return the values of the input units, (rows, inputs)."""
    inputs = as_rows("X", X)
    if inputs.shape[1] != n_inputs:
        raise InputError(f"X has {inputs.shape[1]} columns, but the network has {n_inputs} inputs.")
    return inputs if scaling is None else scaling.apply(inputs)


def drawn_weights(init: str, scale: float, fans: Indices, rng: Generator | int | None) -> Floats:
    """Draw start weights. `fans` is each gene's fan in plus fan out, (genes,)."""
    if init == "zeros":
        return np.zeros(len(fans))
    bounds = scale * np.sqrt(6 / fans) if init == "glorot" else np.full(len(fans), scale)
    # The weights are rounded, so that float32 and float64 strategies start from the same point.
    return np.random.default_rng(rng).uniform(-bounds, bounds).astype(np.float32)


class Value(Evolvable):
    """The base of the built-in networks, which are immutable and keep no state between calls.

    Their arrays are read-only. Two networks are equal if they have the same `_identity`.
    """

    output: Activation | None
    _weights: Floats | None

    @property
    def has_weights(self) -> bool:
        return self._weights is not None

    @property
    def weights(self) -> Floats:
        """The genome, (genes,), in float64 and read-only."""
        if self._weights is None:
            raise InputError(
                "This network has no weights yet. Use the network that evolve() returns, "
                "or draw some with network.initialized(seed)."
            )
        return self._weights

    def may_carry_memory(self) -> bool:
        return self.carries_memory()

    def copy_for_episode(self) -> Self:
        return self

    def output_or(self, default: str) -> Activation:
        return self.output or default

    @abstractmethod
    def _identity(self) -> tuple[object, ...]: ...

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(state)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A network is immutable. Use network.replace({name}=...).")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

"""A table of inputs and targets."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from neuroevo import Indices


@dataclass(frozen=True)
class Dataset:
    """`parts` holds the training rows and the test rows, where the data's source fixes them.

    A user's table is a frame of raw columns. A built-in data set is an array of numbers.
    """

    X: Any
    y: NDArray[Any]
    input_names: tuple[str, ...]
    classifies: bool = True
    parts: tuple[Indices, Indices] | None = None

"""A table of inputs and targets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo import Indices


@dataclass(frozen=True)
class Dataset:
    """The inputs and targets of a data set.

    `parts` holds the training rows and the test rows, where the data's source fixes them.

    A user's table is a frame of raw columns. A built-in data set is an array of numbers.
    `notes` say what the reader of a table changed or left out.
    """

    X: Any
    y: NDArray[Any]
    input_names: tuple[str, ...]
    classifies: bool = True
    parts: tuple[Indices, Indices] | None = None
    class_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def output_names(self, outputs: int) -> list[str]:
        """Name a network's outputs. A single output for two classes stands for the second class."""
        if not self.classifies:
            return ["target"] if outputs == 1 else [f"target {k + 1}" for k in range(outputs)]
        labels = np.unique(self.y)
        words = [f"class {x}" if labels.dtype.kind in "iuf" else str(x) for x in labels]
        return list(self.class_names or words)[-outputs:]

    def rows(self, chosen: Indices) -> "Dataset":
        X = self.X[chosen] if isinstance(self.X, np.ndarray) else self.X.iloc[chosen]
        return replace(self, X=X, y=self.y[chosen], parts=None)

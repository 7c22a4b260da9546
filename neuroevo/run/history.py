"""The record of a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd
    from deap.tools import Logbook

OWN_COLUMNS = ("evaluations", "loss", "seconds", "rows")


class History(Mapping[str, NDArray[Any]]):
    """The record of a run, with one entry for each generation.

    A history maps the name of each column to an array, so `history["loss"]` is the learning curve.
    It has these columns:

    - "evaluations", "rows" and "seconds" are running totals.
    - "loss" is the loss of the best network so far. On a noisy problem, each loss is an estimate
      from fresh samples, so the curve can rise. In a `Match`, the loss is measured against a fixed
      yardstick, and not against the opponents that the search plays.
    - A control problem adds "steps", which is a running total, and "return", which is minus the
      loss.
    - Each measure of the problem has a column, which describes the same network as the loss. If
      another column has the measure's name, the measure gets the prefix `measured_`.
    - A strategy or an optimizer may add columns of its own. They hold NaN for each generation in
      which it gave no value.

    Args:
        columns: The values of each column by name, one for each generation. The column
            "evaluations" is required.

    Attributes:
        generations: The number of entries. `len(history)` is the number of columns.

    >>> history = History({"evaluations": [15, 30], "loss": [0.3, 0.2]})
    >>> history["loss"]
    array([0.3, 0.2])
    >>> history.to_logbook().select("gen", "nevals")
    ([0, 1], [15, 15])
    """

    def __init__(self, columns: Mapping[str, ArrayLike]) -> None:
        # The loop only ever appends, so a history can share its lists and remember the length.
        self._columns: dict[str, Any] = dict(columns)
        self.generations = len(self._columns["evaluations"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self._columns:
            raise KeyError(f"{column!r} is not in the history, which has: {', '.join(self)}")
        return np.array(self._columns[column][: self.generations])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, History)
            and self._columns.keys() == other._columns.keys()
            and all(np.array_equal(self[key], other[key], equal_nan=True) for key in self)
        )

    def __repr__(self) -> str:
        return f"<History of {self.generations} generations: {', '.join(self)}>"

    def to_frame(self) -> pd.DataFrame:
        """Return the columns as a pandas data frame, indexed by generation."""
        import pandas as pd

        return pd.DataFrame(dict(self)).rename_axis("generation")

    def to_logbook(self) -> Logbook:
        """Return the history as a DEAP logbook.

        DEAP's usual columns come first: "gen" is the number of the generation, and "nevals" is the
        number of evaluations that it used.
        """
        from deap.tools import Logbook

        spent = np.diff(self["evaluations"], prepend=0)
        columns = {"gen": np.arange(self.generations), "nevals": spent, **self}
        logbook = Logbook()
        logbook.header = list(columns)
        for entry in zip(*(column.tolist() for column in columns.values()), strict=True):
            logbook.record(**dict(zip(columns, entry, strict=True)))
        return logbook

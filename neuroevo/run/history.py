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
    """Columns with a value for each generation: `history["loss"]` is an array.

    Every history has "evaluations", "rows" and "seconds", all running totals, and "loss", that of
    the best network so far. On a noisy problem, each loss is an estimate from fresh samples, so it
    can rise. In a `Match` it is against a fixed yardstick, and not against the search's opponents.
    On a control problem the history also has "steps", a running total, and "return", minus the
    loss. Each measure of the problem has a column too, for the same network as the loss; if its
    name is taken, it gets the prefix `measured_`. A strategy or an optimizer may add columns, which
    hold NaN where it gave no value.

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
        """Return a pandas frame, indexed by generation."""
        import pandas as pd

        return pd.DataFrame(dict(self)).rename_axis("generation")

    def to_logbook(self) -> Logbook:
        """Return a DEAP logbook, with DEAP's usual "gen" and "nevals" before the columns."""
        from deap.tools import Logbook

        spent = np.diff(self["evaluations"], prepend=0)
        columns = {"gen": np.arange(self.generations), "nevals": spent, **self}
        logbook = Logbook()
        logbook.header = list(columns)
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            logbook.record(**dict(zip(columns, row, strict=True)))
        return logbook

"""The record of a run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from deap.tools import Logbook


class History(Mapping[str, NDArray[Any]]):
    """Columns with a value for each generation: `history["loss"]` is an array.

    Every history has "evaluations" and "seconds", both running totals, and "loss", that of the
    best network so far. A strategy may add columns; they hold NaN where it gave no value.

    >>> history = History([{"evaluations": 15, "loss": 0.3}, {"evaluations": 30, "loss": 0.2}])
    >>> history["loss"]
    array([0.3, 0.2])
    >>> history.to_logbook().select("gen", "nevals")
    ([0, 1], [15, 15])
    """

    def __init__(self, rows: list[dict[str, float]]) -> None:
        # The loop only ever appends, so a history can share its list and remember the length.
        self._rows, self.generations = rows, len(rows)

    def _records(self) -> list[dict[str, float]]:
        return self._rows[: self.generations]

    def __getitem__(self, column: str) -> NDArray[Any]:
        if not any(column in row for row in self._records()):
            raise KeyError(f"{column!r} is not in the history, which has: {', '.join(self)}")
        return np.array([row.get(column, np.nan) for row in self._records()])

    def __iter__(self) -> Iterator[str]:
        return iter({column: None for row in self._records() for column in row})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and self._records() == other._records()

    def __repr__(self) -> str:
        return f"<History of {self.generations} generations: {', '.join(self)}>"

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame, indexed by generation."""
        import pandas as pd

        return pd.DataFrame(self._records()).rename_axis("generation")

    def to_logbook(self) -> "Logbook":
        """A DEAP logbook, with DEAP's usual "gen" and "nevals" before the columns."""
        from deap.tools import Logbook

        logbook = Logbook()
        logbook.header = ["gen", "nevals", *self]
        spent = 0.0
        for generation, row in enumerate(self._records()):
            logbook.record(gen=generation, nevals=int(row["evaluations"] - spent), **row)
            spent = row["evaluations"]
        return logbook

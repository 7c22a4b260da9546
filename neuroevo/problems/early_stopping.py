"""Stopping once a candidate has lost, and the order of rows that makes it stop soonest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices

# The costs of moving one number, of sorting one row, and of the Python around one sort. They are in
# multiplications of the dense kernel, and not in seconds, so that a seed fixes the rows read.
_MOVE, _SORT_ROW, _SORT_CALL = 25, 500, 500_000
# Sorting may take this share of what full scoring would.
_SORTING_SHARE = 0.02
# A rest lasts up to so many times the interval between two sorts.
_LONGEST_REST = 16


class Table(NamedTuple):
    """The sizes that decide whether sorting a table's rows pays.

    Attributes:
        rows, places: The table's rows, and their number once they are padded to whole tiles.
        columns: The numbers that must be moved with each row.
        row_cost: The multiplications that one candidate spends on one row.
        real: The type of the numbers.
    """

    rows: int
    places: int
    columns: int
    row_cost: int
    real: type = np.float32


@stored("RowOrder")
@dataclass
class RowOrder:
    """An order of a table's rows, hardest first, so that a losing candidate is stopped soonest.

    While sorting costs more than it saves, it rests for ever longer times. The order changes
    no loss, but it does change the rows that are read, so a checkpoint keeps it.

    Attributes:
        order: The row at each place, or None for the rows' own order.
        hardness: The largest recent term of a loss at each place, or None during a rest.
        wait: Generations until the next sort, or until a rest ends.
        gain: What the last sort has saved, less its cost.
        rest: The length of the last rest, in intervals; 0 if a sort has paid since.
    """

    order: Indices | None = None
    hardness: Floats | None = None
    wait: int = 0
    gain: int = 0
    rest: int = 0

    def begin_generation(self, table: Table) -> None:
        if self.hardness is not None and len(self.hardness) != table.places:
            # A checkpoint's processor may have had tiles of another size, and so other filling.
            filling = np.arange(table.rows, table.places)
            self.hardness = np.pad(self.hardness[: table.rows], (0, len(filling)))
            if self.order is not None:
                self.order = np.concatenate([self.order[: table.rows], filling])
        if self.hardness is None and self.wait <= 0:
            self.hardness = np.zeros(table.places, table.real)
        elif self.hardness is not None and self.hardness.dtype.type is not table.real:
            # A checkpoint may have another precision, and the kernel writes its own unchecked.
            self.hardness = self.hardness.astype(table.real)

    def end_generation(self, table: Table, population: int, saved_rows: int) -> None:
        self.wait -= 1
        if self.order is not None:
            self.gain += saved_rows * table.row_cost
            self.gain -= (population * table.rows - saved_rows) * _MOVE
        if self.wait > 0 or self.hardness is None:
            return
        cost = _SORT_CALL + table.rows * (_SORT_ROW + table.columns * _MOVE)
        affordable = _SORTING_SHARE * population * table.rows * table.row_cost
        interval = max(2, round(cost / affordable))
        if self.gain < 0:
            self.forget()
            self.rest = min(max(1, 2 * self.rest), _LONGEST_REST)
            self.wait, self.gain = self.rest * interval, 0
            return
        if self.gain > 0:
            self.rest = 0
        self._sort(self.hardness, table.rows)
        self.wait, self.gain = interval, -cost

    def forget(self) -> None:
        """Drop what was learnt of the rows. A rest goes on."""
        if self.hardness is not None:
            self.wait = 0
        self.order = self.hardness = None

    def _sort(self, hardness: Floats, rows: int) -> None:
        """The places after the last row only fill a tile, and stay where they are."""
        ranks = np.arange(len(hardness))
        ranks[:rows] = (-hardness[:rows]).argsort()
        self.order = ranks if self.order is None else self.order[ranks]
        self.hardness = hardness[ranks] / 4


#: The loss above which each candidate's scoring may stop, and the order in which to read the rows.
Marks: TypeAlias = tuple[Floats, RowOrder]


class StopsEarly(ABC):
    """A scorer that can leave a candidate unfinished. Wrapping it in a function hides that."""

    @abstractmethod
    def __call__(self, genes: Floats) -> Floats:
        """Return the true losses."""

    @abstractmethod
    def up_to(self, genes: Floats, marks: Floats, rows: RowOrder) -> tuple[Floats, int]:
        """Return the losses, which are never NaN, and the count of rows that were left unread.

        A loss above its mark may be infinite instead. All the others are the true ones, to the bit.
        """

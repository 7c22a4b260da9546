"""A table: its header found, its cells tidied, and its columns typed on demand."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo import InputError, checks
from neuroevo.models import folded
from neuroevo_experiments._tables import numbers
from neuroevo_experiments._tables.cells import read_cells
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.shape import (
    Body,
    body_of,
    check_separator,
    has_header,
    without_empty_edges,
)


class Table:
    """Rows of a file, numbered from 1 below the header.

    Args:
        expected: Names that a header would have. One in the first row settles that it is one.
        every_row: Keep rows with no values, as answers must line up with the rows.

    Attributes:
        names: The header's, or "column 0", "column 1" and so on.
        nominal: The columns that the file declares to be categories.
        notes: What the user should know of how it was read.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: ReadOptions,
        expected: Collection[str] = (),
        *,
        every_row: bool = False,
    ) -> None:
        self.path, self.notes = Path(path), list[str]()
        self._splits: dict[str, tuple[pd.Series, pd.Series]] = {}
        with self.blamed():
            raw, suffix = read_cells(self.path, options), self.path.suffix.lower()
            if not options.sep and suffix not in (".xlsx", ".arff"):
                check_separator(raw)
            header = True if suffix == ".arff" else options.header
            cells = self._below_header(body_of(raw), header, expected, every_row)
            self.nominal = {self.names[k] for k in raw.attrs.get("nominal", ())}
            distinct = pd.Series(pd.unique(cells.to_numpy().ravel()), dtype=object)
            words = {word.casefold() for word in options.missing}
            self.cells = cells.mask(cells.isin([x for x in distinct if x.casefold() in words]), "")
            continental = raw.attrs.get("sep") == ";"
            self._decimal = options.decimal or numbers.decimal_mark(distinct, continental)
        if self._decimal == ",":
            self.notes.append("Numbers have a decimal comma.")

    def _below_header(
        self, body: Body, header: bool | None, expected: Collection[str], every_row: bool
    ) -> pd.DataFrame:
        cells, titles, gaps = body
        self.has_header = has_header(cells, expected) if header is None else header
        if every_row and not self.has_header:
            cells = pd.concat([titles, cells])
        else:
            cells = without_empty_edges(cells)
            if len(titles):
                self.notes.append(f"Skipped {len(titles)} title row(s) above the table.")
        if not self.has_header:
            self.notes.append("The first row is data, not a header.")
        first = cells.iloc[0] if self.has_header else [""] * cells.shape[1]
        self.names = [name or f"column {k}" for k, name in enumerate(first)]
        if (twice := pd.Series(self.names).map(str.casefold).duplicated()).any():
            name = self.names[twice.argmax()]
            raise InputError(f"Two columns are named {name!r}. Rename one, or give --header no.")
        if every_row:
            inner = gaps.loc[cells.index[0] : cells.index[-1], cells.columns]
            if last := int((gaps.index > cells.index[-1]).sum()):
                self.notes.append(f"Skipped {last} empty row(s) at the end.")
            cells = pd.concat([cells, inner]).sort_index()
        cells = cells.iloc[int(self.has_header) :]
        if cells.empty:
            raise InputError("It has a header but no rows.")
        return cells.set_axis(self.names, axis=1).set_axis(range(1, len(cells) + 1))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name the file in an error."""
        try:
            yield
        except (InputError, OSError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise InputError(f"{self.path}: {cause}") from None

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and padding."""
        wanted = " ".join(name.split()).casefold()
        return next((x for x in self.names if x.casefold() == wanted), None)

    def column(self, what: str, name: str | int) -> str:
        """The column of this name, or else with this index from 0."""
        if found := self.find(str(name)):
            return found
        if str(name).removeprefix("-").isdecimal() and -len(self.names) <= int(name) < len(
            self.names
        ):
            return self.names[int(name)]
        hint = "" if self.has_header else " If the first row holds names, give --header yes."
        raise InputError(checks.unknown(what, name, self.names) + hint)

    def text(self, name: str) -> pd.Series:
        """Cells, with the commonest of spellings that differ only in case; "" if missing."""
        spellings = (
            self.cells[name].value_counts(sort=False).sort_values(ascending=False, kind="stable")
        )
        usual = {folded(text): text for text in spellings.index[::-1]} | {"": ""}
        return self.cells[name].map({x: usual[folded(x)] for x in spellings.index}).astype(object)

    def numbers(self, name: str) -> pd.Series:
        """Floats, NaN where missing. A word or an infinite value is refused."""
        values, words = self._split(name)
        if len(words):
            raise InputError(
                f"The column {name!r} holds numbers, but row {words.index[0]} has "
                f"{words.iloc[0]!r} ({len(words)} such in all). Fix it, give --missing "
                f"{words.iloc[0]!r} to treat it as missing, or --drop the column."
            )
        if np.isinf(values).any() or values.abs().max() > 1e150:
            row = values.abs().idxmax()
            raise InputError(
                f"The column {name!r} has an infinite or enormous value, "
                f"{self.cells[name][row]!r}, in row {row}. Fix or clear it."
            )
        return values

    def values(self, name: str) -> pd.Series:
        """`numbers` if the column is numbers, or numbers with a few strays; else `text`."""
        values, words = self._split(name)
        count = values.count()
        few = len(words) <= max(1, 0.05 * count) and count >= 3 * len(words)
        placeholders = values.nunique() > 10 and (words.nunique() <= 5 or count >= 5 * len(words))
        return self.numbers(name) if count and (few or placeholders) else self.text(name)

    def is_labels(self, name: str) -> bool:
        """Whether the column is mostly words."""
        values, words = self._split(name)
        return bool(len(words) > values.count())

    def _split(self, name: str) -> tuple[pd.Series, pd.Series]:
        """A column's numbers, and its cells that are neither numbers nor missing."""
        if name not in self._splits:
            values = numbers.parsed(self.cells[name], self._decimal)
            others = self.cells[name][values.isna()]
            self._splits[name] = values, others[~numbers.is_missing(others)]
        return self._splits[name]

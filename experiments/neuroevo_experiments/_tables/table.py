"""A table: its header found, its cells tidied, and its columns typed on demand."""

import dataclasses
import itertools
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo import InputError, checks
from neuroevo.models import Notation, folded
from neuroevo_experiments._tables import numbers, shape
from neuroevo_experiments._tables.cells import read_cells
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._words import listed


class Table:
    """The rows of a file, numbered from 1 below the header.

    Args:
        expected: Names that a header would have. One in the first row settles that it is one.
        every_row: Keep rows with no values, as answers must line up with the rows.
        usual: The training table's notation, for its missing markers and for a decimal mark that
            this file leaves in doubt.

    Attributes:
        names: The names in the header, or "column 0", "column 1" and so on.
        nominal: The columns that the file declares to be categories.
        plain: The notation of a column without a unit or dates.
        units: Each column's unit, if a row of units stands below the header.
        notes: Sentences that tell the user how the file was read.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: ReadOptions,
        expected: Collection[str] = (),
        *,
        every_row: bool = False,
        usual: Notation | None = None,
    ) -> None:
        self.path, self.notes = Path(path), list[str]()
        self.units, self._sheet_note = dict[str, str](), ""
        self._splits: dict[tuple[str, Notation], tuple[pd.Series, pd.Series]] = {}
        self._notations: dict[str, Notation] = {}
        usual = usual or Notation()
        with self.blamed():
            raw, suffix = read_cells(self.path, options), self.path.suffix.lower()
            about, raw.attrs = raw.attrs, {}
            read, *others = about.get("sheets", [""])
            if others:
                self._sheet_note = f" This is the sheet {read!r}; --sheet chooses among {others}."
                self.notes.append(self._sheet_note.lstrip())
            typed = suffix in (".xlsx", ".arff")
            if not options.sep and not typed:
                shape.check_separator(raw, delimited="sep" in about)
            header = True if suffix == ".arff" else options.header
            missing = tuple(dict.fromkeys([*usual.missing, *options.missing]))
            cells = self._below_header(shape.body_of(raw), header, expected, every_row, missing)
            self.nominal = {self.names[k] for k in about.get("nominal", ())}
            self.cells, distinct = _without(cells, missing)
            decimal = options.decimal or numbers.decimal_mark(
                _numbers_in(distinct), about.get("sep") == ";", "" if typed else usual.decimal
            )
        self.plain = Notation(decimal, missing)
        if decimal == ",":
            self.notes.append("Numbers have a decimal comma.")

    def _below_header(
        self,
        body: shape.Body,
        header: bool | None,
        expected: Collection[str],
        every_row: bool,
        missing: Collection[str],
    ) -> pd.DataFrame:
        cells, titles, gaps, row_names = body
        if header is None:
            header = row_names or shape.has_header(cells, expected)
        self.has_header = header
        if row_names:
            self.notes.append("The header is one cell short, so the first column names the rows.")
        if every_row and not self.has_header:
            cells = pd.concat([titles, cells])
        else:
            cells = shape.without_empty_edges(cells)
            if len(titles):
                self.notes.append(f"Skipped {len(titles)} title row(s) above the table.")
        if not self.has_header:
            self.notes.append("The first row is data, not a header.")
        first = cells.iloc[0] if self.has_header else [""] * cells.shape[1]
        sample = _without(cells[: shape.ROWS_TO_JUDGE], missing)[0]
        if self.has_header and (names := shape.names_below_groups(sample)):
            self.notes.append("The first row groups the columns, and the second row names them.")
            first, cells, sample = names, cells[1:], sample[1:]
        self._by_key: dict[str, str] = {}
        for name in (name or f"column {k}" for k, name in enumerate(first)):
            # These are the names that pandas gives, so that `predict` matches a frame's too.
            free = (f"{name}.{k}" if k else name for k in itertools.count())
            if (distinct := next(x for x in free if not self.find(x))) != name:
                self.notes.append(f"Another column is named {name!r}. It is read as {distinct!r}.")
            self._by_key[_key(distinct)] = distinct
        self.names = list(self._by_key.values())
        if self.has_header and shape.words_above_numbers(sample[1:]) >= 2:
            units = zip(self.names, cells.iloc[1], strict=True)
            self.units = {name: unit for name, unit in units if not numbers.is_gap(unit)}
            self.notes.append(f"The second row holds units: {listed([*self.units.values()])}.")
            cells = cells.drop(cells.index[1])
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
        """Put the file's path before the message of any error about it within the block."""
        try:
            yield
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and str(error.filename) != str(self.path):
                raise  # A full disk is not the table's fault.
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise InputError(f"{self.path}: {cause}{self._sheet_note}") from None

    def drop_summaries(self) -> None:
        """Leave out the rows that hold totals or means of the others."""
        values = np.column_stack([self._split(x, self.notation(x))[0] for x in self.names])
        worded = [x for x in self.names if len(self._split(x, self.notation(x))[1])]
        if (found := shape.summary_rows(self.cells[worded], values)).any():
            rows = listed([f"row {k}" for k in self.cells.index[found]])
            self.notes.append(f"Left out as a total or a summary of other rows: {rows}.")
            self.cells, self._splits, self._notations = self.cells[~found], {}, {}

    def find_markers(self, names: Collection[str]) -> None:
        """Treat markers such as -9999 as missing in these columns, and add a note on each."""
        columns = {x: self.numbers(x).to_numpy() for x in names if self._is_numeric(x)}
        own = {name: numbers.markers_in(values) for name, values in columns.items()}
        for marker in sorted({x for found in own.values() for x in found}):
            word, holders = str(marker).removesuffix(".0"), []
            for name, values in columns.items():
                # A marker of one column also counts in any other where it cannot be a true value.
                if marker in own[name] or numbers.is_apart(marker, values, by_sign=True):
                    old = self.notation(name)
                    missing = (*old.missing, word.replace(".", old.decimal or "."))
                    self._notations[name] = dataclasses.replace(old, missing=missing)
                    holders += [name] * (marker in values)
            self.notes.append(
                f"{word} is taken as missing in {listed(holders)}, as it lies far from the other "
                f"values. If it is a true value, give --keep {shlex.quote(holders[0])}"
            )

    def find(self, name: str) -> str | None:
        """Return the column of this name, ignoring case, width and padding, or else None."""
        return self._by_key.get(_key(name))

    def column(self, what: str, name: str | int) -> str:
        """Return the column of this name, or else the one with this index, counted from 0."""
        if found := self.find(str(name)):
            return found
        count = len(self.names)
        if str(name).removeprefix("-").isdecimal() and -count <= int(name) < count:
            return self.names[int(name)]
        hint = "" if self.has_header else " If the first row holds names, give --header yes."
        raise InputError(checks.unknown(what, name, self.names) + hint)

    def text(self, name: str) -> pd.Series:
        """Return a column's cells as text, with "" where a value is missing.

        Spellings that differ only in case all become the commonest one.
        """
        counts = self.cells[name].value_counts(sort=False)
        spellings = counts.sort_values(ascending=False, kind="stable")
        usual = {folded(text): text for text in spellings.index[::-1]} | {"": ""}
        return self.cells[name].map({x: usual[folded(x)] for x in spellings.index}).astype(object)

    def notation(self, name: str) -> Notation:
        """Return how a column is written, with any unit or format of dates that its cells share."""
        if name not in self._notations:
            self._notations[name] = self._found_notation(name)
        return self._notations[name]

    def _found_notation(self, name: str) -> Notation:
        if name in self.units:
            return dataclasses.replace(self.plain, unit=self.units[name])
        if name in self.nominal or self._split(name, self.plain)[1].empty:
            return self.plain
        distinct = self.cells[name].unique().tolist()
        ways = [dataclasses.replace(self.plain, unit=x) for x in numbers.units_of(distinct)[:1]]
        # Dates that mostly differ only name their rows, and new rows would lie beyond them all.
        dates = numbers.date_formats(distinct) if 2 * len(distinct) <= len(self.cells) else []
        ways += [dataclasses.replace(self.plain, dates=x) for x in dates if len(dates) == 1]
        for way in ways:  # A few sizes and a word, as in 16GB, 32GB and "none", are categories.
            values, words = self._split(name, way)
            if words.empty or (values.nunique() > 20 and self._is_numeric(name, way)):
                return way
        return self.plain

    def numbers(self, name: str, like: Notation | None = None) -> pd.Series:
        """Return a column as floats, with NaN where missing.

        A word or an infinite value is refused.

        `like` gives the unit, the dates' format and the markers, in place of the column's own.
        """
        like = like or self.notation(name)
        if like.unit and folded(self.units.get(name, like.unit)) != folded(like.unit):
            raise InputError(
                f"The column {name!r} is in {self.units[name]!r}, but was in {like.unit!r} for "
                "training. Convert it."
            )
        values, words = self._split(name, like)
        values = values.mask(values.isin(like.missing_numbers))
        if len(words):
            kind = "dates" if like.dates else "numbers" + (like.unit and f" in {like.unit}")
            raise InputError(
                f"The column {name!r} holds {kind}, but row {words.index[0]} has "
                f"{words.iloc[0]!r} ({len(words)} such in all). Fix it, give --missing "
                f"{words.iloc[0]!r} to treat it as missing, or --drop the column."
            )
        if (np.abs(values.to_numpy()) > 1e150).any():
            row = values.abs().idxmax()
            raise InputError(
                f"The column {name!r} has an infinite or enormous value, "
                f"{self.cells[name][row]!r}, in row {row}. Fix or clear it."
            )
        return values

    def values(self, name: str) -> pd.Series:
        """Return the column's `numbers` if all but a few cells are numbers, and else its `text`."""
        return self.numbers(name) if self._is_numeric(name) else self.text(name)

    def _is_numeric(self, name: str, like: Notation | None = None) -> bool:
        values, words = self._split(name, like or self.notation(name))
        count = values.count()
        few = len(words) <= max(1, 0.05 * count) and count >= 3 * len(words)
        placeholders = values.nunique() > 10 and (words.nunique() <= 5 or count >= 5 * len(words))
        return bool(count and (few or placeholders))

    def is_labels(self, name: str) -> bool:
        """Say whether the column is mostly words, or numbers with a unit, or dates."""
        values, words = self._split(name, self.plain)
        return bool(len(words) > values.count())

    def _split(self, name: str, like: Notation) -> tuple[pd.Series, pd.Series]:
        """Return a column's numbers, and its cells that are neither numbers nor missing."""
        notation = dataclasses.replace(self.plain, unit=like.unit, dates=like.dates)
        if (name, notation) not in self._splits:
            cells = self.cells[name]
            values, words = numbers.parsed(cells, notation)
            self._splits[name, notation] = pd.Series(values, cells.index), cells[words]
        return self._splits[name, notation]


def _key(name: str) -> str:
    return folded(name) or name.strip().casefold()


def _without(cells: pd.DataFrame, words: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the cells with these words replaced by "", and a list of their distinct values."""
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    if keys := set(map(_key, words)):
        distinct = np.array(["" if _key(cell) in keys else cell for cell in distinct], object)
    cleared = distinct[codes].reshape(cells.shape)
    return pd.DataFrame(cleared, cells.index, cells.columns, dtype=object), distinct.tolist()


def _numbers_in(cells: list[str]) -> list[str]:
    """Return the texts from which to tell the decimal mark.

    Amounts count only if no plain number shows the mark, since one such as "2.0L" may be a label.
    """
    if any(len(numbers.marks_of(cell)) == 1 for cell in cells):
        return cells
    amounts = (numbers.amount(cell) for cell in cells if not cell[-1:].isdecimal())
    return cells + [found[0] for found in amounts if found]

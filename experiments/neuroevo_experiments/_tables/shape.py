"""Finding the table among a file's cells, and whether it has a header."""

import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo import InputError
from neuroevo.models import folded
from neuroevo_experiments._tables.measures import amount, date_formats
from neuroevo_experiments._tables.numbers import is_gap, is_number, looks_numeric

_ROWS_TO_JUDGE = 2000


class Body(NamedTuple):
    """`gaps` are the rows of full length with no value, and `cells` lacks them.

    `row_names` says that the header has no cell above the first column, as R writes it.
    """

    cells: pd.DataFrame
    titles: pd.DataFrame
    gaps: pd.DataFrame
    row_names: bool


def check_separator(cells: pd.DataFrame, delimited: bool) -> None:
    """Refuse cells that still seem to hold a separator."""
    if cells.empty:
        return
    last_rows = pd.Series(
        ["\n".join(x for x in row if isinstance(x, str)) for row in cells[-20:].to_numpy()]
    )
    hidden = r"(?m)^\d+[;\t]\S" if delimited else r"\A\S*(?:;|,\S*,|,\n)"
    if last_rows.str.contains(hidden).mean() > 0.5:
        raise InputError("Its separator is unclear. Give --sep ';', --sep tab or --sep ,")


def body_of(cells: pd.DataFrame) -> Body:
    """Tidy cells, without empty rows and titles."""
    lengths = cells.notna().sum(axis=1)
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    tidy = [*(" ".join(unicodedata.normalize("NFC", text).split()) for text in distinct), ""]
    cells = pd.DataFrame(
        np.array(tidy, object)[codes].reshape(cells.shape), cells.index, dtype=object
    )
    filled = cells != ""
    counts = filled.sum(axis=1)
    if not counts.any():
        raise InputError("It is empty.")
    usual = lengths[counts > 0][::-1].value_counts(sort=False).idxmax()
    gaps = cells[(counts == 0) & (lengths == usual)]
    cells, filled, lengths, counts = (x[counts > 0] for x in (cells, filled, lengths, counts))
    # A title is a leading row of one cell, or of two in a wide table, where others have more.
    lone = counts <= (2 if counts.median() >= 6 else 1)
    count = int(lone.argmin()) if counts.median() >= 2 else 0
    if count and looks_numeric(cells.iloc[count - 1][filled.iloc[count - 1]]).all():
        count = 0
    titles, cells, filled, lengths = cells[:count], cells[count:], filled[count:], lengths[count:]
    short = (lengths <= filled.columns[filled.any()].max()) & (lengths < usual)
    row_names = bool(short.iloc[0] and lengths.iloc[0] == usual - 1 and _names_rows(cells))
    if row_names:
        cells, short = cells.copy(), short & (short.index != short.index[0])
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]
    if (ragged := short | filled.iloc[:, usual:].any(axis=1)).any():
        row = cells[ragged].iloc[0]
        raise InputError(
            f"Most rows have {usual} cells, but the one that begins {' '.join(row[:3])[:60]!r} has "
            f"{lengths[ragged].iloc[0]}. Fix or delete it, or give --sep or --skip-rows."
        )
    return Body(cells.iloc[:, :usual], titles.iloc[:, :usual], gaps.iloc[:, :usual], row_names)


def _names_rows(cells: pd.DataFrame) -> bool:
    """Whether words stand in the first row, and below it distinct names or counts at the left."""
    left = cells.iloc[1:, 0]
    named = all(cell.isdecimal() or (cell and not is_number(cell)) for cell in left)
    return bool(named and left.is_unique and not looks_numeric(cells.iloc[0]).any())


def is_units_row(cells: pd.DataFrame) -> bool:
    """Whether the first row has words above every column of numbers, and nothing that recurs."""
    if len(cells) < 2 or any(map(_is_measured, cells.iloc[0])):
        return False
    units = 0
    for top, *below in cells.to_numpy().T:
        present = [cell for cell in below if not is_gap(cell)]
        if is_gap(top) or not present:
            continue
        if top in below:
            return False
        units += 2 * sum(map(is_number, present)) > len(present)
    return units >= 2


def _is_measured(cell: str) -> bool:
    return is_number(cell) or amount(cell) is not None or bool(date_formats([cell]))


def without_empty_edges(cells: pd.DataFrame) -> pd.DataFrame:
    used = (cells != "").any()
    return cells.loc[:, used.cummax() & used[::-1].cummax()[::-1]]


def has_header(cells: pd.DataFrame, expected: Collection[str]) -> bool:
    """A header has words above numbers, or above categories words that are none of them."""
    first, names = cells.iloc[0], {folded(name) for name in expected}
    if any(folded(cell) in names for cell in first[~looks_numeric(first)] if folded(cell)):
        return True
    if (
        first.tolist() == [str(k) for k in range(len(first))]
        and len(first) > 2
        and "column 1" not in names
    ):
        return True
    if len(cells) == 1:
        return not looks_numeric(first).any()
    words_above_numbers, numbers_above_numbers, new_category, old_category = 0, 0, 0, 0
    for top, *column in cells.to_numpy().T:
        sample = [x for x in column[:: 1 + len(column) // _ROWS_TO_JUDGE] if not is_gap(x)]
        if is_gap(top) or not sample:
            continue
        if 2 * sum(map(is_number, sample)) > len(sample):
            numbers_above_numbers += is_number(top)
            words_above_numbers += not is_number(top)
        elif all(map(_is_measured, sample[:20])):
            numbers_above_numbers += _is_measured(top)
            words_above_numbers += not _is_measured(top)
        elif folded(top) in set(map(folded, set(column))):
            old_category += 1
        else:
            new_category += len(set(sample)) <= len(sample) / 5
    for_header, against = words_above_numbers + new_category, numbers_above_numbers + old_category
    if for_header > against or (for_header and not against):
        return True
    if not for_header and against:
        return False
    raise InputError(
        f"It is unclear whether the first row, {first[:6].tolist()}, is a header. "
        "Give --header yes or --header no."
    )

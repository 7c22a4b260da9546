"""Finding the table among a file's cells, and whether it has a header."""

import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo import Floats, InputError, Mask
from neuroevo.models import folded
from neuroevo_experiments._tables.numbers import amount, date_formats, is_gap, is_number

ROWS_TO_JUDGE = 2000
_SUMMARY = r"(?i)(?:grand |overall )?(?:totals?|sum|mean|average|avg|median|min|max|std)\W*"


class Body(NamedTuple):
    """The table that was found among a file's cells, and the titles above it.

    `gaps` holds the rows of full length with no value, which `cells` lacks.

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
    """Tidy the cells' text, and separate the table from its empty rows and its titles."""
    lengths = cells.notna().sum(axis=1)
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    tidy = [*(" ".join(unicodedata.normalize("NFC", text).split()) for text in distinct), ""]
    texts = np.array(tidy, object)[codes].reshape(cells.shape)
    cells = pd.DataFrame(texts, cells.index, dtype=object)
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
    if count and all(map(is_number, filter(None, cells.iloc[count - 1]))):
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
    """Say whether the first column names the rows.

    It does if the first row has only words, and the column below has distinct names or counts.
    """
    left = cells.iloc[1:, 0]
    named = all(cell.isdecimal() or (cell and not is_number(cell)) for cell in left)
    return bool(named and left.is_unique and not any(map(is_number, cells.iloc[0])))


def words_above_numbers(cells: pd.DataFrame) -> int:
    """Count the columns of numbers with a word on top. Return 0 if the top row looks like data."""
    if len(cells) < 2 or any(map(_is_quantity, cells.iloc[0])):
        return 0
    units = 0
    for top, *below in cells.to_numpy().T:
        present = [cell for cell in below if not is_gap(cell)]
        if is_gap(top) or not present:
            continue
        if top in below:
            return 0
        units += 2 * sum(map(is_number, present)) > len(present)
    return units


def names_below_groups(cells: pd.DataFrame) -> list[str]:
    """Return the names in the second row if the first row only groups the columns, or else [].

    A row of groups shows by its gaps or its repeats.
    """
    if not words_above_numbers(cells[1:]):
        return []
    groups, names = cells.iloc[0], cells.iloc[1]
    if not (((groups == "") | groups.duplicated()) & (names != ""))[1:].any():
        return []
    joined = (groups.mask(groups == "").ffill().fillna("") + " " + names).str.strip()
    return list(names.mask((names == "") | names.duplicated(keep=False), joined))


def summary_rows(words: pd.DataFrame, values: Floats) -> Mask:
    """Mark the rows that sum others up, given the columns of words and every cell's number."""
    named = words.apply(lambda x: x.str.fullmatch(_SUMMARY) & ~x.duplicated(keep=False))
    totals = words.apply(lambda x: x.str.contains("total", case=False))
    # A word such as "total" is proof enough only in the last rows. Elsewhere the numbers must add
    # up.
    found, start = np.minimum.accumulate(named.any(axis=1).to_numpy()[::-1])[::-1], 0
    for row in np.flatnonzero(totals.any(axis=1)).tolist():
        found[row] |= _is_sum(values[row], values[start:row], 1.0)
        start = row + 1
    rest = np.flatnonzero(~found)
    for row in (*rest[:1], *rest[-1:]):  # Without a label, a sum must tower over the other rows.
        found[row] = _is_sum(values[row], values[rest[rest != row]], 2.5)
    return found


def _is_sum(row: Floats, others: Floats, times: float) -> bool:
    """Say whether a row is the sum of the others in at least half of its numbers.

    One of those sums must also exceed `times` times the largest value that it adds up.
    """
    others = np.nan_to_num(others, posinf=0, neginf=0)
    equal = np.isclose(row, others.sum(axis=0), 1e-3, 0)
    above = np.abs(row) > times * np.abs(others).max(axis=0, initial=0)
    return bool(2 * equal.sum() >= np.isfinite(row).sum() and np.any(equal & above))


def _is_quantity(cell: str) -> bool:
    return is_number(cell) or amount(cell) is not None or bool(date_formats([cell]))


def without_empty_edges(cells: pd.DataFrame) -> pd.DataFrame:
    used = (cells != "").any()
    return cells.loc[:, used.cummax() & used[::-1].cummax()[::-1]]


def has_header(cells: pd.DataFrame, expected: Collection[str]) -> bool:
    """Say whether the first row is a header.

    A header has words above columns of numbers, or above categories it has words that are none of
    those categories.
    """
    first, names = cells.iloc[0], {folded(name) for name in expected}
    if any(folded(cell) in names for cell in first if folded(cell) and not is_number(cell)):
        return True
    is_numbered = first.tolist() == [str(k) for k in range(len(first))]
    if is_numbered and len(first) > 2 and "column 1" not in names:
        return True
    if len(cells) == 1:
        return not any(map(is_number, first))
    new_words, numbers_above_numbers, new_category, old_category = 0, 0, 0, 0
    for top, *column in cells.to_numpy().T:
        sample = [x for x in column[:: 1 + len(column) // ROWS_TO_JUDGE] if not is_gap(x)]
        if is_gap(top) or not sample:
            continue
        if 2 * sum(map(is_number, sample)) > len(sample):
            numbers_above_numbers += is_number(top)
            new_words += not is_number(top)
        elif all(map(_is_quantity, sample[:20])):
            numbers_above_numbers += _is_quantity(top)
            new_words += not _is_quantity(top)
        elif folded(top) in set(map(folded, set(column))):
            old_category += 1
        else:
            new_category += len(set(sample)) <= len(sample) / 5
    for_header, against = new_words + new_category, numbers_above_numbers + old_category
    if for_header > against or (for_header and not against):
        return True
    if not for_header and against:
        return False
    raise InputError(
        f"It is unclear whether the first row, {first[:6].tolist()}, is a header. "
        "Give --header yes or --header no."
    )

"""Finding the table among a file's cells, and whether it has a header."""

import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from neuroevo import InputError
from neuroevo.models import folded
from neuroevo_experiments._tables.numbers import is_missing, looks_numeric

_ROWS_TO_JUDGE = 2000


class Body(NamedTuple):
    """`gaps` are the rows of full length with no value, and `cells` lacks them."""

    cells: pd.DataFrame
    titles: pd.DataFrame
    gaps: pd.DataFrame


def check_separator(cells: pd.DataFrame) -> None:
    """Refuse cells that still seem to hold a separator."""
    if cells.empty:
        return
    last_rows = cells[-20:].fillna("").agg("\n".join, axis=1)
    hidden = r"(?m)^\d+[;\t]\S" if "sep" in cells.attrs else r"\A\S*(?:;|,\S*,|,\n)"
    if last_rows.str.contains(hidden).mean() > 0.5:
        raise InputError("Its separator is unclear. Give --sep ';', --sep tab or --sep ,")


def body_of(cells: pd.DataFrame) -> Body:
    """Tidy cells, without empty rows and titles."""
    lengths = cells.notna().sum(axis=1)
    cells = cells.fillna("").map(lambda text: " ".join(unicodedata.normalize("NFC", text).split()))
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
    if (ragged := short | filled.iloc[:, usual:].any(axis=1)).any():
        row = cells[ragged].iloc[0]
        raise InputError(
            f"Most rows have {usual} cells, but the one that begins {' '.join(row[:3])[:60]!r} has "
            f"{lengths[ragged].iloc[0]}. Fix or delete it, or give --sep or --skip-rows."
        )
    return Body(*(part.iloc[:, :usual].astype(object) for part in (cells, titles, gaps)))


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
    for (_, column), top in zip(cells[1:].items(), first, strict=True):
        sample = column[:: 1 + len(column) // _ROWS_TO_JUDGE]
        sample = sample[~is_missing(sample)]
        if is_missing(pd.Series([top])).item() or sample.empty:
            continue
        if looks_numeric(sample).mean() > 0.5:
            numeric = looks_numeric(pd.Series([top])).item()
            numbers_above_numbers += numeric
            words_above_numbers += not numeric
        elif folded(top) in set(map(folded, column.unique())):
            old_category += 1
        else:
            new_category += sample.nunique() <= len(sample) / 5
    for_header, against = words_above_numbers + new_category, numbers_above_numbers + old_category
    if for_header > against or (for_header and not against):
        return True
    if not for_header and against:
        return False
    raise InputError(
        f"It is unclear whether the first row, {first[:6].tolist()}, is a header. "
        "Give --header yes or --header no."
    )

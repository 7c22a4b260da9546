"""Finding the table among a file's cells, and whether it has a header."""

import unicodedata
from collections.abc import Collection

import pandas as pd

from neuroevo import InputError
from neuroevo.models import folded
from neuroevo_experiments._tables.numbers import is_missing, looks_numeric

_ROWS_TO_JUDGE = 2000


def body_of(cells: pd.DataFrame, sep_given: bool) -> tuple[pd.DataFrame, int]:
    """Tidy cells without empty rows, empty edges and titles; and how many titles there were."""
    lengths = cells.notna().sum(axis=1)
    last_rows = cells[-20:].fillna("").agg("\n".join, axis=1)
    if not sep_given and last_rows.str.contains(r"(?m)^\d+[;\t]\S+$").mean() > 0.5:
        raise InputError(
            "Both commas and semicolons or tabs could separate its columns. Give --sep ';', "
            "--sep tab or --sep ,"
        )
    cells = cells.fillna("").map(lambda text: " ".join(unicodedata.normalize("NFC", text).split()))
    filled = cells != ""
    counts = filled.sum(axis=1)
    if not counts.any():
        raise InputError("It is empty.")
    cells, filled, lengths, counts = (x[counts > 0] for x in (cells, filled, lengths, counts))
    usual = lengths[::-1].value_counts(sort=False).idxmax()
    # A title is a leading row of one cell, or of two in a wide table, where others have more.
    lone = counts <= (2 if counts.median() >= 6 else 1)
    titles = int(lone.argmin()) if counts.median() >= 2 else 0
    if titles and looks_numeric(pd.Series(cells.iloc[titles - 1][filled.iloc[titles - 1]])).all():
        titles = 0
    cells, filled, lengths = cells[titles:], filled[titles:], lengths[titles:]
    used = filled.any()
    ragged = (lengths <= used[used].index.max()) & (lengths < usual) | filled.iloc[:, usual:].any(
        axis=1
    )
    if ragged.any():
        row = cells[ragged].iloc[0]
        raise InputError(
            f"Most rows have {usual} cells, but the one that begins {' '.join(row[:3])[:60]!r} has "
            f"{lengths[ragged].iloc[0]}. Fix or delete it, or give --sep or --skip-rows."
        )
    return cells.loc[:, used.cummax() & used[::-1].cummax()[::-1]].astype(object), titles


def has_header(cells: pd.DataFrame, expected: Collection[str]) -> bool:
    """A header has words above numbers, or above categories words that are none of them."""
    first, names = cells.iloc[0], {folded(name) for name in expected}
    if any(folded(cell) in names for cell in first[~looks_numeric(first)] if folded(cell)):
        return True
    if first.tolist() == [str(k) for k in range(len(first))] and len(first) > 2:
        return True
    if len(cells) == 1:
        return not looks_numeric(first).any()
    words_above_numbers, numbers_above_numbers, new_category, old_category = 0, 0, 0, 0
    for (_, column), top in zip(cells[1:].items(), first, strict=True):
        sample = column[:: 1 + len(column) // _ROWS_TO_JUDGE]
        sample = sample[~is_missing(sample, True)]
        if is_missing(pd.Series([top]), True).item() or sample.empty:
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

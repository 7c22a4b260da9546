"""One sheet of an Excel workbook."""

import contextlib
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from neuroevo import InputError, checks
from neuroevo_experiments._tables.limits import check_size
from neuroevo_experiments._tables.options import ReadOptions

# A sheet may span the first number of cells in any case, or the second number for each cell that
# has a value.
_ANY_SPAN, _SPAN_PER_VALUE = 1_000_000, 100


def workbook_cells(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return the cells of the sheet asked for, or else of the first visible one with a value.

    The result has the form that `read_cells` gives.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            # A program that does not compute formulas stores no value for them, or it stores 0 and
            # sets "fullCalcOnLoad".
            parts = (archive.read(name) for name in archive.namelist() if "workbook" in name)
            unset = (None, 0) if any(b'fullCalcOnLoad="1"' in x for x in parts) else (None,)
        with (
            # openpyxl warns of styles and other unread parts.
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            contextlib.closing(openpyxl.load_workbook(file, True, data_only=True)) as book,
            contextlib.closing(openpyxl.load_workbook(file, True)) as formulas,
        ):
            names = [sheet.title for sheet in book.worksheets]
            for sheet in _candidates(book.worksheets, options.sheet):
                if rows := _rows(sheet, formulas[sheet.title], unset, options):
                    break
            else:
                hint = f" Give --sheet, one of {names}." if len(names) > 1 else ""
                raise InputError(f"{'That sheet' if options.sheet else 'It'} is empty.{hint}")
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # openpyxl raises errors of every kind, also for unknown styles.
        raise InputError(
            f"It is not a readable Excel workbook ({error}). If another program wrote its styles, "
            "open it in Excel or LibreOffice, and save it again or as CSV."
        ) from None
    places = range(min(rows), max(rows) + 1)
    cells = pd.DataFrame([rows.get(place, []) for place in places], dtype=object).fillna("")
    cells.attrs["sheets"] = [sheet.title, *(name for name in names if name != sheet.title)]
    return cells


def _candidates(sheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    named = [x for x in sheets if x.title.strip().casefold() == wanted.strip().casefold()]
    if not named:
        raise InputError(checks.unknown("sheet", wanted, [sheet.title for sheet in sheets]))
    return named


def _rows(sheet: Any, formulas: Any, unset: Any, options: ReadOptions) -> dict[int, list[str]]:
    """Return the rows that have a value, by their numbers. Each ends at its last value."""
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils import get_column_letter

    sheet.reset_dimensions()  # The stated dimensions may be wrong, and would pad every row.
    formulas.reset_dimensions()
    rows, width, count, first = {}, 0, 0, options.skip_rows + 1
    both = zip(sheet.iter_rows(first), formulas.iter_rows(first), strict=True)
    for number, (cells, typed) in enumerate(both, first):
        for cell, source in zip(cells, typed, strict=True):
            if source.data_type == "f" and cell.data_type == "n" and cell.value in unset:
                raise InputError(
                    f"The formula in {cell.coordinate} has no stored value. Open the workbook in "
                    "Excel or LibreOffice, recalculate it, and save it."
                )
        row = [cell.value for cell in cells]
        filled = [k for k, value in enumerate(row) if value is not None and value != ""]
        if not filled:
            continue
        width, count = max(width, filled[-1] + 1), count + len(filled)
        if number * width > max(_ANY_SPAN, _SPAN_PER_VALUE * count):
            raise InputError(
                f"The sheet {sheet.title!r} reaches to {get_column_letter(width)}{number} with "
                f"only {count:,} values. Delete the stray cell far from the table."
            )
        rows[number] = [
            "" if value is None or value in ERROR_CODES else _text(value, options.decimal or ".")
            for value in row[: filled[-1] + 1]
        ]
    return rows


def _text(value: object, mark: str) -> str:
    """Write a cell as text.

    A float gets the decimal mark of the numbers that are stored as text.
    """
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() else str(value).replace(".", mark)

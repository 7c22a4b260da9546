"""A file's cells as text, read by the library that suits its extension."""

import glob
import io
import re
import tempfile
from pathlib import Path

import pandas as pd

from neuroevo import InputError
from neuroevo.storage import atomic_write
from neuroevo_experiments._tables.arff import arff_cells
from neuroevo_experiments._tables.limits import check_size, check_width
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.workbook import workbook_cells

_PLAINLY = """quote='"', null_padding=true, parallel=false, hive_partitioning=false"""
_SNIFF = f"""SELECT Delimiter, len(Columns)
FROM sniff_csv(?, all_varchar=true, comment='', {_PLAINLY}{{}})"""
# With these settings no row is skipped, and only the padding of a short row is null.
_READ = f"""FROM read_csv(?, delim=?, columns=?, auto_detect=false, header=false, escape='"',
nullstr=chr(1), {_PLAINLY})"""
_QUOTED_NAMES = re.compile(r'"[^"\n]*"([,;])"')
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def read_cells(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return every cell as text, with any header as a row. A short row is padded with NaN.

    The frame's `attrs` may hold "sep", the separator; "nominal", the places of the columns that are
    declared as categories; and "sheets", a workbook's sheets, of which the first was read.
    """
    suffix, sep = path.suffix.lower(), _SEPARATORS.get(options.sep or "", options.sep)
    check_size(path.stat().st_size)
    if options.sheet is not None and suffix != ".xlsx":
        raise InputError("--sheet is only for an .xlsx workbook. Leave it out.")
    if suffix == ".xlsx":
        cells = workbook_cells(path, options)
    elif suffix == ".arff":
        cells = arff_cells(_text(path, options))
    elif sep == " " or (suffix in (".data", ".dat", ".txt") and not sep):
        text = _text(path, options)
        quoted = not sep and _QUOTED_NAMES.match(text)
        cells = _delimited(text, quoted[1]) if quoted else _spaced(text)
    elif suffix in (".csv", ".tsv", ".tab") or sep:
        cells = _delimited(_text(path, options), sep or (None if suffix == ".csv" else "\t"))
    else:
        raise InputError(
            "Its extension does not say how to read it. Save it as .csv, .tsv, "
            ".txt, .data, .arff or .xlsx, or give --sep."
        )
    check_width(cells.shape[1])
    cells.columns = range(cells.shape[1])
    return cells.astype(object)


def _text(path: Path, options: ReadOptions) -> str:
    try:
        text = path.read_text(options.encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {options.encoding} is not a known encoding.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"It is not {options.encoding} text. Give its --encoding, such as cp1252 or utf-16."
        )
    text = "".join(text.split("\n", options.skip_rows)[options.skip_rows :])
    if not text.strip():
        raise InputError("It is empty.")
    return text


def _delimited(text: str, sep: str | None) -> pd.DataFrame:
    import duckdb

    # If a query ran on another thread, Ctrl-C would wait for its end. These queries are serial
    # anyway.
    serial = {"threads": 1}
    # DuckDB knows few encodings, so it gets a UTF-8 copy. It reads the copy's path as a pattern.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=serial) as database:
        with atomic_write(copy := Path(folder, "table.csv")) as file:
            file.write(text.encode())
        pattern = glob.escape(str(copy))
        try:
            given = [sep] if sep else []
            sniff = _SNIFF.format(", delim=?" if given else "")
            ((sep, width),) = database.execute(sniff, [pattern, *given]).fetchall()
            check_width(width)
            # Spare columns let a row with too many cells through, to be named in the error.
            columns = {f"c{k}": "VARCHAR" for k in range(width + 8)}
            cells = database.execute(_READ, [pattern, sep, columns]).df()
        except (duckdb.Error, RuntimeError) as error:
            if "interrupted" in str(error).lower():  # DuckDB reports Ctrl-C in this way.
                database.interrupt()  # Without this, closing would wait for the query.
                raise KeyboardInterrupt from None
            raise InputError(
                "Its rows cannot be split into columns. Look for a stray quote, or give --sep or "
                "--skip-rows."
            ) from None
    cells = cells.dropna(axis=1, how="all")
    _check_quotes(cells, str(sep))
    cells.attrs["sep"] = sep
    return cells


def _check_quotes(cells: pd.DataFrame, sep: str) -> None:
    """Refuse a cell that has swallowed whole rows, as happens between two stray quotes."""
    for cell in cells.to_numpy().ravel():
        breaks = cell.count("\n") if isinstance(cell, str) else 0
        if breaks and cell.count(sep) >= max(2, breaks * (cells.shape[1] - 1)):
            raise InputError(
                f"A quoted cell runs over {breaks + 1} lines that look like rows, from "
                f"{cell[:40]!r}. Remove or double the stray quote there."
            )


def _spaced(text: str) -> pd.DataFrame:
    check_width(width := max(len(line.split()) for line in text.split("\n")))
    try:
        options = {"sep": r"\s+", "names": range(width), "dtype": str, "na_filter": False}
        cells = pd.read_csv(io.StringIO(text), **options)
    except ValueError as error:
        raise InputError(
            f"Its rows cannot be split at spaces ({str(error).strip()}). Look for a stray quote, "
            "or give --sep for another separator."
        ) from None
    cells = cells.mask(cells == "").dropna(axis=1, how="all")
    _check_quotes(cells, " ")
    return cells

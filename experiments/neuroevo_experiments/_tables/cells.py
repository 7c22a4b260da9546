"""A file's cells as text, read by the library that suits its extension."""

import io
import tempfile
import warnings
import zipfile
from pathlib import Path

import pandas as pd

from neuroevo import InputError
from neuroevo_experiments._tables.options import ReadOptions

MAX_BYTES, MAX_COLUMNS = 1_000_000_000, 20_000
_SNIFF = """SELECT Delimiter, len(Columns)
FROM sniff_csv(?, all_varchar=true, null_padding=true, quote='"', comment='', parallel=false{})"""
# No row is skipped, and only padding is null.
_READ = """FROM read_csv(?, delim=?, columns=?, auto_detect=false, header=false, quote='"',
escape='"', null_padding=true, nullstr=chr(1), parallel=false)"""
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def read_cells(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Every cell as text, with any header as a row. A row that ends early is filled up with NaN.

    Its `attrs` may have "sep", the separator, and "nominal", the places of declared categories.
    """
    suffix, sep = path.suffix.lower(), _SEPARATORS.get(options.sep or "", options.sep)
    _check_size(path.stat().st_size)
    if suffix == ".xlsx":
        cells = _excel(path, options)
    elif suffix == ".arff":
        cells = _arff(_text(path, options))
    elif sep == " " or (suffix in (".data", ".dat", ".txt") and not sep):
        cells = _spaced(_text(path, options))
    elif suffix in (".csv", ".tsv", ".tab") or sep:
        cells = _delimited(_text(path, options), sep or (None if suffix == ".csv" else "\t"))
    else:
        raise InputError(
            "Its extension does not say how to read it. Save it as .csv, .tsv, "
            ".txt, .data, .arff or .xlsx, or give --sep."
        )
    _check_width(cells.shape[1])
    cells.columns = range(cells.shape[1])
    return cells.astype(object)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds {size:,} bytes; the limit is {MAX_BYTES:,}. Use a sample.")


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"It has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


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

    # DuckDB would read a name such as "data[1].csv" as a pattern, and it knows few encodings.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        (copy := Path(folder, "table.csv")).write_text(text, "utf-8", newline="\n")
        try:
            given = [sep] if sep else []
            sniff = _SNIFF.format(", delim=?" if given else "")
            ((sep, width),) = database.execute(sniff, [str(copy), *given]).fetchall()
            _check_width(width)
            # Spare columns let a row with too many cells through, to be named in the error.
            columns = {f"c{k}": "VARCHAR" for k in range(width + 8)}
            cells = database.execute(_READ, [str(copy), sep, columns]).df()
        except duckdb.Error:
            raise InputError(
                "Its rows cannot be split into columns. Look for a stray quote, or give --sep or "
                "--skip-rows."
            ) from None
    cells = cells.dropna(axis=1, how="all")
    _check_quotes(cells, str(sep))
    cells.attrs["sep"] = sep
    return cells


def _check_quotes(cells: pd.DataFrame, sep: str) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for cell in cells.to_numpy().ravel():
        breaks = cell.count("\n") if isinstance(cell, str) else 0
        if breaks and cell.count(sep) >= max(2, breaks * (cells.shape[1] - 1)):
            raise InputError(
                f"A quoted cell runs over {breaks + 1} lines that look like rows, from "
                f"{cell[:40]!r}. Remove or double the stray quote there."
            )


def _spaced(text: str) -> pd.DataFrame:
    _check_width(width := max(len(line.split()) for line in text.split("\n")))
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


def _excel(path: Path, options: ReadOptions) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(unpacked)
        with warnings.catch_warnings(action="ignore"):  # Of styles and other things not read.
            cells = pd.read_excel(
                path, header=None, dtype=object, na_filter=False, skiprows=options.skip_rows
            )
    except InputError:
        raise
    except (zipfile.BadZipFile, ValueError, KeyError, SyntaxError) as error:
        raise InputError(f"It is not a readable Excel workbook ({error}).") from None
    # Real numbers get the same mark as those stored as text. An error, such as #N/A, is missing.
    mark = options.decimal or "."
    return cells.map(lambda x: str(x).replace(".", mark) if isinstance(x, float) else str(x))


def _arff(text: str) -> pd.DataFrame:
    from scipy.io import arff

    try:
        rows, meta = arff.loadarff(io.StringIO(text))
    except (OSError, ValueError, NotImplementedError, StopIteration, IndexError) as error:
        raise InputError(
            f"SciPy cannot read it as ARFF ({str(error) or 'it ends early'}). Save it as CSV."
        ) from None
    columns = {name: [name, *rows[name].astype(str).tolist()] for name in meta.names()}
    cells = pd.DataFrame(columns)
    cells.attrs["nominal"] = [k for k, kind in enumerate(meta.types()) if kind == "nominal"]
    return cells

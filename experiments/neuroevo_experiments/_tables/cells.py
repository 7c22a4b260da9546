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
    """Every cell as text, with any header as a row. A row that ends early is filled up with NaN."""
    suffix, sep = path.suffix.lower(), _SEPARATORS.get(options.sep or "", options.sep)
    _check_size(path.stat().st_size)
    if suffix == ".xlsx":
        cells = _excel(path, options.skip_rows)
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
            sniff = _SNIFF.format(", delim=?" * len(given))
            ((sep, width),) = database.execute(sniff, [str(copy), *given]).fetchall()
            _check_width(width)
            # Spare columns let a row with too many cells through, to be named in the error.
            columns = {f"c{k}": "VARCHAR" for k in range(width + 8)}
            return database.execute(_READ, [str(copy), sep, columns]).df().dropna(axis=1, how="all")
        except duckdb.Error:
            raise InputError(
                "Its rows cannot be split into columns. Look for a stray quote, or give --sep or "
                "--skip-rows."
            ) from None


def _spaced(text: str) -> pd.DataFrame:
    try:
        cells = pd.read_csv(io.StringIO(text), sep=r"\s+", header=None, dtype=str, na_filter=False)
    except ValueError as error:
        raise InputError(
            f"Its rows differ in length when split at spaces ({str(error).strip()}). Give "
            "--skip-rows for a title, or --sep for another separator."
        ) from None
    return cells.mask(cells == "")


def _excel(path: Path, skip_rows: int) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(unpacked)
        with warnings.catch_warnings(action="ignore"):  # Of styles and other things not read.
            return pd.read_excel(path, header=None, dtype=str, na_filter=False, skiprows=skip_rows)
    except InputError:
        raise
    except (zipfile.BadZipFile, ValueError, KeyError, SyntaxError) as error:
        raise InputError(f"It is not a readable Excel workbook ({error}).") from None


def _arff(text: str) -> pd.DataFrame:
    from scipy.io import arff

    try:
        rows, meta = arff.loadarff(io.StringIO(text))
    except (OSError, ValueError, NotImplementedError, StopIteration, IndexError) as error:
        raise InputError(f"SciPy cannot read it as ARFF ({error!r}). Save it as CSV.") from None
    columns = {name: [name, *rows[name].astype(str).tolist()] for name in meta.names()}
    return pd.DataFrame(columns)

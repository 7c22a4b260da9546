"""The largest file that is read."""

from neuroevo import InputError

MAX_BYTES, MAX_COLUMNS = 1_000_000_000, 20_000


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds {size:,} bytes; the limit is {MAX_BYTES:,}. Use a sample.")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"It has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")

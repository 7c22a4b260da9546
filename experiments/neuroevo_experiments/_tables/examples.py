"""A table as inputs and a target, and the columns that are fit to learn from."""

import dataclasses
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo import Floats, InputError, checks
from neuroevo.models import Column, Notation, folded
from neuroevo_experiments._tables.numbers import date_formats, units_of
from neuroevo_experiments._tables.table import Table
from neuroevo_experiments._words import listed

TASKS = ("classification", "regression")
MAX_CLASSES, MAX_INPUT_VALUES = 1_000, 250_000_000
#: Whole numbers with no more values than this are taken for classes.
MAX_FEW_VALUES = 10
_ID = re.compile(r"(?i:(^|[ _.-])(id|index|key)($|[ _.-]))|[a-z](Id|ID)$")
# A column of consecutive whole numbers may be a row counter or a time. Its name tells which.
_COUNTER = re.compile(r"(?i)^column 0$|^unnamed|#|(\b|_)(no|nr|num|number|row|serial|code)(\b|_)")
_TIME = re.compile(r"(?i)(\b|_)(second|minute|hour|day|week|month|year|time|age)s?(\b|_)")


@dataclass(frozen=True)
class Examples:
    """The rows of a table that have a target.

    `inputs` holds floats and text. Its `attrs["keep"]` names the columns that must not be left out
    as IDs.
    """

    inputs: pd.DataFrame
    y: NDArray[Any]
    target: str
    classifies: bool
    notes: list[str]
    notations: dict[str, Notation]


def examples_of(
    table: Table,
    target: str | int | None,
    task: str | None,
    drop: Sequence[str],
    keep: Sequence[str] = (),
) -> Examples:
    """Split a table into its inputs and its target.

    Unless `task` says otherwise, a target of text, or of whole numbers with at most 10 values, is
    taken for classes.
    """
    with table.blamed():
        if len(table.names) < 2:
            raise InputError("It has one column only. If others hide in it, give --sep.")
        name = table.column("target column", -1 if target is None else target)
        dropped = {name, *(table.column("column to drop", x) for x in drop)}
        kept = {table.column("column to keep", x) for x in keep}
        table.drop_summaries()
        as_written = (dropped - {name}) | kept | table.nominal
        table.find_markers([x for x in table.names if x not in as_written])
        task = task and checks.choice("task", task, TASKS)
        values = table.numbers(name) if task == "regression" else table.values(name)
        known = values[values.notna() & (values != "")]
        if known.empty:
            raise InputError(f"The target column {name!r} has no values. Choose another --target.")
        whole = known.dtype != object and bool(np.all((known % 1 == 0) & (known.abs() < 2**53)))
        dressed = table.is_labels(name)  # "10 mg" is a label, though it is also a number.
        worded = known.dtype == object or name in table.nominal
        has_few = known.nunique() <= MAX_FEW_VALUES
        classifies = task == TASKS[0] if task else worded or (has_few and (whole or dressed))
        if classifies:
            # Labels such as 007 and 1.10 stay as they were typed.
            plain = whole and not dressed and not table.cells[name].str.match(r"0\d").any()
            known = known.astype(int) if plain else table.text(name)[known.index]
            check_classes(name, known)
        elif known.nunique() < 2:
            raise InputError(f"The target {name!r} is the same in every row. Choose another.")
        read = {x: table.text if x in table.nominal else table.values for x in table.names}
        inputs = {x: read[x](x)[known.index] for x in table.names if x not in dropped}
    notes = [f"Read {len(values):,} rows of {len(table.names)} columns.", *table.notes]
    if len(known) < len(values):
        notes.append(f"Left out {len(values) - len(known):,} row(s) without a target.")
    if classifies and len(lone := known.drop_duplicates(keep=False)):
        notes.append(f"Labels in one row only, perhaps mistyped: {lone.tolist()[:10]}.")
    notations = {x: table.notation(x) for x in (*inputs, name)}
    notes += _notes_on_numbers(inputs if classifies else {**inputs, name: known}, notations)
    frame, y = pd.DataFrame(inputs, known.index), np.array(known.tolist())
    # In a table that is sorted by class, an ID would give the answers away.
    is_sorted = classifies and (y[1:] != y[:-1]).sum() < known.nunique()
    if sweeps := [x for x in frame if _is_sweep(x, frame[x], is_sorted and x == table.names[0])]:
        notes.append(f"Kept as a quantity, not an ID: {listed(sweeps)}. If it is an ID, --drop it.")
    frame.attrs["keep"] = sorted({*kept, *sweeps})
    return Examples(frame, y, name, classifies, notes, notations)


def _is_sweep(name: str, values: pd.Series, suspect: bool) -> bool:
    """Say whether a column counts up because its quantity was varied step by step."""
    if values.dtype.kind != "f" or not _counts(values.dropna()) or _ID.search(name):
        return False
    return bool(_TIME.search(name) or not (suspect or values.min() <= 1 or _COUNTER.search(name)))


def _counts(values: pd.Series) -> bool:
    is_whole = len(values) >= 20 and not np.any(values % 1)
    return bool(is_whole and values.is_unique and np.ptp(values) < 2 * len(values))


def _notes_on_numbers(
    columns: Mapping[str, pd.Series], notations: Mapping[str, Notation]
) -> list[str]:
    notes = []
    if dates := [name for name in columns if notations[name].dates]:
        notes.append(f"Read as dates, in days since 1970: {listed(dates)}.")
    if units := [f"{x} ({notations[x].unit})" for x in columns if notations[x].unit]:
        notes.append(f"Read as numbers with a unit: {listed(units)}.")
    for name, values in columns.items():
        mixed = units_of(values.unique().tolist()) if values.dtype.kind != "f" else []
        if 1 < len(mixed) <= 3 and values.nunique() > 10:
            notes.append(f"{name} is read as text, since it mixes units: {listed(mixed)}.")
    return notes


def check_classes(name: str, labels: pd.Series) -> None:
    count = labels.nunique()
    if count < 2:
        raise InputError(f"The target {name!r} has one class only, {labels.iloc[0]}. It needs two.")
    if count > min(MAX_CLASSES, max(10, len(labels) / 2)):
        raise InputError(
            f"The target {name!r} has {count:,} different labels in {len(labels):,} rows, too many "
            f"for classes (the limit is {MAX_CLASSES:,}, or half the rows). "
            "Choose another --target."
        )


def fit_columns(
    inputs: pd.DataFrame, notations: Mapping[str, Notation] | None = None
) -> tuple[tuple[Column, ...], list[str]]:
    """Fit each column's preprocessing to these training rows, and return it with notes on it."""
    columns, left_out, kept = [], dict[str, list[str]](), inputs.attrs.get("keep", ())
    for name, values in inputs.items():
        if reason := _unfit(name, values, inputs.shape[1] == 1 or name in kept):
            left_out.setdefault(reason, []).append(name)
        column = Column(name, "unused") if reason else Column.fit(name, values.to_numpy())
        columns.append(
            dataclasses.replace(column, notation=notations[name]) if notations else column
        )
    notes = [f"Left out as {reason}: {', '.join(names)}." for reason, names in left_out.items()]
    notes += [f"If {x} is no ID, give --keep {shlex.quote(x)}" for x in left_out.get("IDs", ())]
    if all(column.kind == "unused" for column in columns):
        raise InputError(" ".join(["No column is left to learn from.", *notes]))
    if coded := [f"{x.name} ({len(x.categories)})" for x in columns if x.kind == "category"]:
        notes.append(f"Encoded as categories: {', '.join(coded)}.")
    gaps = {x.name: inputs[x.name].isna().sum() for x in columns if x.kind == "number"}
    if filled := [f"{name} ({count})" for name, count in gaps.items() if count]:
        counted = f"The training rows have them in {', '.join(filled)}."
        notes.append(f"Missing numbers get their column's median. {counted}")
    return tuple(columns), notes


def _unfit(name: str, values: pd.Series, is_wanted: bool) -> str | None:
    if values.dtype.kind != "f":
        keys = values.map(folded)
        distinct, present = keys[keys != ""].nunique(), (keys != "").sum()
        if keys.nunique() < 2:
            return "constant"
        if ways := date_formats(keys.unique().tolist()):
            if len(ways) > 1:
                return "dates whose day and month could be swapped (write them as 2021-02-01)"
            if 2 * distinct > present:
                return "dates that mostly differ"
        most = max(0.5 * present, min(20, 0.9 * present), 2)
        return "free text or IDs" if distinct > most else None
    present = values.dropna()
    if present.nunique() < 2:
        return "constant"
    if is_wanted or np.any(present % 1) or present.nunique() < 0.95 * len(values):
        return None
    return "IDs" if _counts(present) or _ID.search(name) else None


def encoded(columns: Sequence[Column], inputs: pd.DataFrame) -> Floats:
    """Return the network's inputs for raw rows."""
    width = sum(len(column.input_names) for column in columns)
    if width * len(inputs) > MAX_INPUT_VALUES:
        raise InputError(
            f"{len(inputs):,} rows of {width:,} inputs are past the limit of {MAX_INPUT_VALUES:,} "
            "values. Use a sample, or --drop columns."
        )
    return np.hstack([x.inputs(inputs[x.name].to_numpy()) for x in columns if x.kind != "unused"])


def inputs_for(columns: Sequence[Column], needed: Sequence[Column], table: Table) -> pd.DataFrame:
    """Return a table's values for the `needed` ones of a model's `columns`, matched by name."""
    with table.blamed():
        found = {column: table.find(column.name) for column in needed}
        if not table.has_header and len(table.names) == len(columns):
            by_place = dict(zip(columns, table.names, strict=True))
            found = {column: by_place[column] for column in needed}
        if absent := [column.name for column, name in found.items() if name is None]:
            message = f"It lacks the column(s) {absent}."
            if not table.has_header:
                message += f" Without a header, give these in order: {[x.name for x in columns]}."
            if len(absent) == len(needed):
                message += " If its columns were split wrongly, give --sep."
            raise InputError(message)
        values = {
            column.name: table.numbers(str(name), column.notation)
            if column.kind == "number"
            else table.text(str(name))
            for column, name in found.items()
        }
    return pd.DataFrame(values, table.cells.index)

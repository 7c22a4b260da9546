"""What the exports of a model share: its live inputs, and its description."""

from typing import NamedTuple

from neuroevo.models.data.columns import Column
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export.float32 import Reading
from neuroevo.models.export.program import Program, quoted


class Input(NamedTuple):
    """An input unit, which reads a row at `place`. `code` is its category's, or None."""

    unit: int
    place: int
    column: Column
    code: int | None


def all_inputs(model: Predictor) -> list[Input]:
    """List the network's input units, each with its column."""
    every = [
        (place, column, k if column.kind == "category" else None)
        for place, column in enumerate(model.used_columns)
        for k in range(len(column.input_names))
    ]
    return [Input(unit, *one) for unit, one in enumerate(every)]


def live_inputs(model: Predictor, program: Program) -> list[Input]:
    """List the input units that affect the answer."""
    return [one for one in all_inputs(model) if one.unit in program.read]


def readings(model: Predictor) -> list[Reading]:
    """Describe each input unit's scaling for the check of float32."""
    columns = (one.column for one in all_inputs(model))
    return [Reading(repr(x.name), x.fill, x.mean, 1 / x.scale) for x in columns]


def stand_in(column: Column) -> float:
    """The number or the code that a NaN counts as."""
    if column.kind != "category":
        return float(column.fill)
    return column.categories.index("") if "" in column.categories else -1


def description(model: Predictor, program: Program, coded: bool = True) -> list[str]:
    """Lines that say what the inputs and outputs are, with categories as codes or as text."""
    lines = ["Inputs, in order. Give raw values: the scaling is included."]
    live = {one.place for one in live_inputs(model, program)}
    for place, column in enumerate(model.used_columns):
        note = "" if place in live else " (not read)"
        lines.append(f"  {place}: {quoted(column.name)}, {_meaning(column, coded)}{note}")
    if not model.classes:
        return [*lines, f"Outputs: the predicted {quoted(model.target)}, in its own units."]
    lines.append(f"Outputs, in order: the probability that {quoted(model.target)} is")
    return lines + [f"  {k}: {quoted(label)}" for k, label in enumerate(model.classes)]


def _meaning(column: Column, coded: bool) -> str:
    if column.kind != "category":
        notation = column.notation
        unit = f" in {quoted(notation.unit)}" if notation.unit else ""
        number = "days since 1970-01-01" if notation.dates else f"a number{unit}"
        markers = "".join(f" or {marker:.12g}" for marker in notation.missing_numbers)
        return f"{number}, or NaN{markers} if missing"
    if not coded:
        return f"text in any case; known are {quoted([x for x in column.categories if x])}"
    codes = (f"{k} = {quoted(x) if x else 'missing'}" for k, x in enumerate(column.categories))
    return f"a code: {', '.join(codes)}, -1 = any other"

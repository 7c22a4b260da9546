"""What the exports of a model share: its live inputs, and its description."""

from typing import NamedTuple

from neuroevo._export.program import Program, quoted
from neuroevo._model.predictor import Predictor


class Input(NamedTuple):
    """A live input unit, which reads place `column` of a row; `category` is None for a number."""

    unit: int
    column: int
    category: int | None


def live_inputs(model: Predictor, program: Program) -> list[Input]:
    places = [
        (place, k if column.kind == "category" else None)
        for place, column in enumerate(model.used_columns)
        for k in range(len(column.input_names))
    ]
    return [Input(unit, *place) for unit, place in enumerate(places) if unit in program.read]


def description(model: Predictor, coded: bool = True) -> list[str]:
    """Lines that say what the inputs and outputs are, with categories as codes or as text."""
    lines = ["Inputs, in order. Give raw values: the scaling is included."]
    live = model.live_columns
    for place, column in enumerate(model.used_columns):
        meaning = "a number, or NaN if missing"
        if column.kind == "category" and not coded:
            meaning = f"text in any case; known are {quoted([x for x in column.categories if x])}"
        elif column.kind == "category":
            codes = (
                f"{k} = {quoted(x) if x else 'missing'}" for k, x in enumerate(column.categories)
            )
            meaning = f"a code: {', '.join(codes)}, -1 = any other"
        if column not in live:
            meaning += " (not read)"
        lines.append(f"  {place}: {quoted(column.name)}, {meaning}")
    if not model.classes:
        return [*lines, f"Outputs: the predicted {quoted(model.target)}, in its own units."]
    lines.append(f"Outputs, in order: the probability that {quoted(model.target)} is")
    return lines + [f"  {k}: {quoted(label)}" for k, label in enumerate(model.classes)]

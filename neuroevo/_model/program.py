"""What the exports share: the live part of a model as a list of sums, and its description."""

import json
import re
from typing import NamedTuple

from neuroevo._model.predictor import Predictor
from neuroevo._network.activations import CODES
from neuroevo._network.links import links_of


class Input(NamedTuple):
    """A live input unit, which reads place `column` of a row; `category` is None for a number."""

    unit: int
    column: int
    category: int | None


class Sum(NamedTuple):
    """A unit, whose `terms` are the weight and the source unit of each link."""

    unit: int
    activation: str
    bias: float
    terms: list[tuple[float, int]]


class Program(NamedTuple):
    """The units that affect the answer, in the order to compute them."""

    inputs: list[Input]
    hidden: list[Sum]
    outputs: list[Sum]
    softmax: bool


def live_program(model: Predictor) -> Program:
    links, names = links_of(model.network), list(CODES)
    needed, sums = set(range(links.n_units - links.n_outputs, links.n_units)), []
    for unit in reversed(range(links.n_inputs, links.n_units)):
        if unit in needed:
            own = slice(links.starts[unit], links.starts[unit + 1])
            pairs = list(zip(links.weights[own].tolist(), links.sources[own].tolist(), strict=True))
            terms = [(weight, source) for weight, source in pairs if source < links.n_units]
            bias = sum((weight for weight, source in pairs if source == links.n_units), 0.0)
            sums.append(Sum(unit, names[links.activations[unit]], bias, terms))
            needed.update(source for _, source in terms)
    places = [
        (place, k if column.kind == "category" else None)
        for place, column in enumerate(model.used_columns)
        for k in range(len(column.input_names))
    ]
    inputs = [Input(unit, *place) for unit, place in enumerate(places) if unit in needed]
    sums.reverse()
    return Program(inputs, sums[: -links.n_outputs], sums[-links.n_outputs :], links.softmax)


def quoted(value: object) -> str:
    """Text as JSON in ASCII, with nothing that could end a comment or form a trigraph."""
    return re.sub(r"[*/?]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value))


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

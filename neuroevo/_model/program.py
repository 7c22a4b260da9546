"""What the exports share: the live part of a model as a list of sums, and its description."""

import json
import re
from typing import NamedTuple

import numpy as np

from neuroevo._model.model import Model


class Input(NamedTuple):
    """A live input unit, which reads place `column` of a row; `category` is None for a number."""

    unit: int
    column: int
    category: int | None


class Sum(NamedTuple):
    unit: int
    bias: float
    terms: list[tuple[float, int]]


def live_program(model: Model) -> tuple[list[Input], list[Sum], list[Sum]]:
    """The inputs, hidden units and outputs that affect the answer, in the order to compute them."""
    network = model.network
    first_output = network.layers[-1].units.start
    genes = np.flatnonzero(network.mask)
    starts = np.searchsorted(network.targets[genes], np.arange(sum(network.sizes) + 1))
    needed, sums = set(range(first_output, sum(network.sizes))), []
    for unit in reversed(range(network.sizes[0], sum(network.sizes))):
        if unit in needed:
            own = genes[starts[unit] : starts[unit + 1]]
            pairs = list(
                zip(network.weights[own].tolist(), network.sources[own].tolist(), strict=True)
            )
            terms = [(weight, source) for weight, source in pairs if source >= 0]
            sums.append(Sum(unit, sum((w for w, source in pairs if source < 0), 0.0), terms))
            needed.update(source for _, source in terms)
    places = [
        (place, k if column.kind == "category" else None)
        for place, column in enumerate(model.used_columns)
        for k in range(len(column.input_names))
    ]
    inputs = [Input(unit, *place) for unit, place in enumerate(places) if unit in needed]
    sums.reverse()
    return inputs, sums[: -network.sizes[-1]], sums[-network.sizes[-1] :]


def quoted(value: object) -> str:
    """Text as JSON in ASCII, with nothing that could end a comment or form a trigraph."""
    return re.sub(r"[*/?]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value))


def description(model: Model, coded: bool = True) -> list[str]:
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

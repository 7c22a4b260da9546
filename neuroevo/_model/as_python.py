"""A model as one Python file that needs only the standard library."""

from collections.abc import Iterable, Sequence

from neuroevo._model.columns import MISSING
from neuroevo._model.predictor import Predictor
from neuroevo._model.program import description, live_program
from neuroevo._network.activations import ACTIVATIONS

_CODE = '''

def _folded(value):
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())
    return "" if value is None or text in _MISSING else text


def outputs(row):
    """Probabilities or values for one row: a list in the order of COLUMNS, or a dict by name."""
    if not hasattr(row, "keys"):
        if len(row) != len(COLUMNS):
            raise ValueError("A row needs a value for each of %r." % (COLUMNS,))
        row = dict(zip(COLUMNS, row))
    units = {{}}
    for unit, column, fill, mean, scale in _NUMBERS:
        value = row[COLUMNS[column]]
        units[unit] = ((float(value) if _folded(value) else fill) - mean) / scale
    for unit, column, category in _CATEGORIES:
        units[unit] = float(_folded(row[COLUMNS[column]]) == category)
    for unit, function, bias, links in _HIDDEN + _OUTPUTS:
        units[unit] = _FUNCTIONS[function](bias + sum(w * units[source] for w, source in links))
    values = [units[unit] for unit, _, _, _ in _OUTPUTS]
{ending}


def predict(row):
    """The label or the value for one row."""
    values = outputs(row)
    if CLASSES:
        return CLASSES[values.index(max(values))]
    return values[0] if len(values) == 1 else values
'''


def render(model: Predictor) -> bytes:
    network, columns = model.network, model.used_columns
    inputs, hidden, outputs, softmax = live_program(model)
    numbers = [
        (unit, k, *map(float, (columns[k].fill, columns[k].mean, columns[k].scale)))
        for unit, k, category in inputs
        if category is None
    ]
    categories = [(u, k, columns[k].categories[c]) for u, k, c in inputs if c is not None]
    used = sorted({one.activation for one in hidden + outputs})
    lines = [
        # The third line on: Python would read an encoding out of a comment on the first two.
        f"# A {network.topology} network of {network.n_weights} links, exported by neuroevo.\n#",
        *(f"# {line}" for line in description(model, coded=False)),
        "\nimport math\nimport unicodedata\n",
        f"COLUMNS = {[column.name for column in columns]!a}",
        f"CLASSES = {list(model.classes)!a}",
        f"_MISSING = {sorted(MISSING)!a}",
        "# (unit, column, value if missing, mean, scale) and (unit, column, category)",
        _listed("_NUMBERS", numbers),
        _listed("_CATEGORIES", categories),
        "# (unit, function, bias, [(weight, source unit), ...])",
        _listed("_HIDDEN", hidden),
        _listed("_OUTPUTS", outputs),
        "_FUNCTIONS = {",
        *(f"    {name!r}: lambda s: {ACTIVATIONS[name].python}," for name in used),
        "}",
        _CODE.format(ending=_ending(model, softmax)),
    ]
    return "\n".join(lines).encode("ascii")


def _ending(model: Predictor, softmax: bool) -> str:
    lines = []
    if softmax:
        lines.append("    values = [math.exp(value - max(values)) for value in values]")
        lines.append("    values = [value / sum(values) for value in values]")
    if not model.classes:
        scaled = f"value * {model.target_scale!r} + {model.target_mean!r}"
        lines.append(f"    values = [{scaled} for value in values]")
    return "\n".join([*lines, "    return values"])


def _listed(name: str, rows: Sequence[Iterable[object]]) -> str:
    return "".join([f"{name} = [\n", *(f"    {tuple(row)!a},\n" for row in rows), "]"])

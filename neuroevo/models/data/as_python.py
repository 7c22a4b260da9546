"""A model as one Python file that needs only the standard library."""

from neuroevo.models.data.columns import Column
from neuroevo.models.data.inputs import description, live_inputs
from neuroevo.models.data.notation import MISSING, folded
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export import python
from neuroevo.models.export.program import live_program, title
from neuroevo.models.export.request import Options

_CODE = '''

_NARROW = {{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}}


def _folded(value, markers):
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = unicodedata.normalize("NFC", str(value).translate(_NARROW))
    text = " ".join(text.casefold().split())
    return "" if value is None or text in _MISSING or text in markers else text


def outputs({parameters}):
    """Probabilities or values for one row: a list in the order of COLUMNS, or a dict by name."""
    if not hasattr(row, "keys"):
        if len(row) != len(COLUMNS):
            raise ValueError("A row needs a value for each of %r." % (COLUMNS,))
        row = dict(zip(COLUMNS, row))
    units = {{}}
    for unit, column, fill, mean, scale in _NUMBERS:
        value, markers = row[COLUMNS[column]], _MARKERS.get(column, ())
        missing = not _folded(value, markers) or float(value) in markers
        units[unit] = ((fill if missing else float(value)) - mean) / scale
    for unit, column, category in _CATEGORIES:
        units[unit] = float(_folded(row[COLUMNS[column]], _MARKERS.get(column, ())) == category)
    values = _network(units, {memory})
    return {answer}


def predict({parameters}):
    """The label or the value for one row."""
    values = outputs({parameters})
    if CLASSES:
        return CLASSES[values.index(max(values))]
    return values[0] if len(values) == 1 else values
'''


def _category(column: Column, code: int) -> str:
    """Fold a category's text again, since release 0.1 stored full-width letters unchanged."""
    stored = column.categories[code]
    return stored if folded(stored) in column.categories else folded(stored)


def render(model: Predictor, options: Options) -> bytes:
    """Return the content of the exported file."""
    program, columns = live_program(model.network), model.used_columns
    inputs = live_inputs(model, program)
    numbers = [
        (unit, place, float(column.fill), float(column.mean), float(column.scale))
        for unit, place, column, code in inputs
        if code is None
    ]
    categories = [
        (unit, place, _category(column, code))
        for unit, place, column, code in inputs
        if code is not None
    ]
    markers = {
        place: [*map(folded, column.notation.missing), *column.notation.missing_numbers]
        for _, place, column, _ in inputs
        if column.notation.missing
    }
    scaled = f"[value * {model.target_scale!r} + {model.target_mean!r} for value in values]"
    constants = [
        "\nimport math\nimport unicodedata\n",
        f"COLUMNS = {[column.name for column in columns]!a}",
        f"CLASSES = {list(model.classes)!a}",
        f"_MISSING = {sorted(MISSING)!a}",
        f"_MARKERS = {markers!a}",
        "# (unit, column, value if missing, mean, scale) and (unit, column, category)",
        python.listed("_NUMBERS", numbers),
        python.listed("_CATEGORIES", categories),
    ]
    code = _CODE.format(
        parameters="row, memory" if program.memory else "row",
        memory="memory" if program.memory else "[]",
        answer="values" if model.classes else scaled,
    )
    code += python.NEW_MEMORY if program.memory else ""
    about = [title(model.network), "", *description(model, program, coded=False)]
    return python.source(about, constants, program, code)

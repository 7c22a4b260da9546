"""A model as C, ONNX or Python."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from neuroevo.models.data.columns import Column
from neuroevo.models.data.notation import MISSING, folded
from neuroevo.models.export import c, python
from neuroevo.models.export.base import Export
from neuroevo.models.export.float32 import Reading, as_reals, float32_fault
from neuroevo.models.export.onnx import Builder, network_nodes
from neuroevo.models.export.program import quoted

_NUMBERS = """\
    for (size_t k = 0; k < {count}; k++) {{
        const $real *x = input + columns[k];
        u[k] = ((${{name}}_is_missing(x) ? fills[k] : *x) - means[k]) * gains[k];
    }}"""
_MARKERS = """\
    for (size_t j = 0; j < {count}; j++) {{
        const size_t k = marked[j];
        if (input[columns[k]] == markers[j]) u[k] = (fills[k] - means[k]) * gains[k];
    }}"""
_CATEGORIES = """\
    for (size_t k = 0; k < {count}; k++) {{
        const $real *x = input + coded_columns[k];
        const int is_on = ${{name}}_is_missing(x) ? if_missing[k] : *x == ($real)codes[k];
        u[{first} + k] = ($real)is_on;
    }}"""
BEST = """\
    size_t best = 0;
    for (size_t k = 1; k < $outputs; k++) if (output[k] > output[best]) best = k;"""
_TARGET = "    for (size_t k = 0; k < $outputs; k++) output[k] = output[k] * target[0] + target[1];"
_PYTHON = '''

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


class Input(NamedTuple):
    """An input unit, which reads a row at `place`. For a category, `code` is the one it detects."""

    unit: int
    place: int
    column: Column
    code: int


class ModelExport(Export):
    """The export of a `Model`. It reads only the inputs that affect the answer."""

    def __init__(self, model: Any) -> None:
        super().__init__(model.network)
        self._model, self._columns = model, model.used_columns
        self._inputs: list[Input] = []
        for place, column in enumerate(self._columns):
            for code in range(len(column.input_names)):
                self._inputs.append(Input(len(self._inputs), place, column, code))
        self._live = [one for one in self._inputs if one.unit in self.program.read]
        columns = (one.column for one in self._inputs)
        self.readings = [Reading(repr(x.name), x.fill, x.mean, 1 / x.scale) for x in columns]
        self.answers = [(model.target_mean, model.target_scale)]

    def c_tables(self) -> c.Tables:
        """List all the constants of the C file. In `u`, the numbers come before the categories."""
        model, (numbers, coded) = self._model, _by_kind(self._live)
        columns = [one.column for one in numbers]
        markers = [(k, x) for k, one in enumerate(columns) for x in one.notation.missing_numbers]
        target = [] if model.classes else [model.target_scale, model.target_mean]
        return {
            "columns": c.whole([one.place for one in numbers]),
            "fills": np.array([column.fill for column in columns], dtype=float),
            "means": np.array([column.mean for column in columns], dtype=float),
            "gains": np.array([1 / column.scale for column in columns], dtype=float),
            "marked": c.whole([k for k, _ in markers]),
            "markers": np.array([marker for _, marker in markers], dtype=float),
            "coded_columns": c.whole([one.place for one in coded]),
            "codes": c.whole([one.code for one in coded]),
            "if_missing": c.whole([one.code == stand_in(one.column) for one in coded]),
            **c.network_tables(self.program, [one.unit for one in numbers + coded]),
            "target": np.array(target, dtype=float),
        }

    def as_c(self, name: str, float32: bool) -> bytes:
        program, tables = self.program, self.c_tables()
        usage = [f"{name}_predict fills `output`, and returns the place of its largest value."]
        declarations = [
            f"#define ${{NAME}}_INPUTS {len(self._columns)}",
            "#define ${NAME}_OUTPUTS $outputs\n",
        ]
        definitions, memory = [], ""
        if program.memory:
            usage.append(f"Call it for each step of a sequence, and {name}_reset before the first.")
            declarations.append(c.MEMORY_TYPE)
            definitions.append(c.RESET)
            memory = "${name}_memory *memory, "
        if self._live:
            definitions.append(c.bit_test("is_missing", float32, or_infinite=False))
        numbers, markers, coded = (len(tables[x]) for x in ("columns", "markers", "codes"))
        loops = (_NUMBERS, numbers), (_MARKERS, markers), (_CATEGORIES, coded)
        reading = [loop.format(count=count, first=numbers) for loop, count in loops if count]
        signature = f"int ${{name}}_predict({memory}const $real *input, $real *output)"
        declarations.append(f"{signature};")
        definitions += [
            f"{signature}\n{{",
            *c.declared(tables, float32),
            *c.statements(program, len(self._live), reading or ["    (void)input;"]),
            BEST,
        ]
        if not self._model.classes:
            definitions.append(_TARGET)
        definitions.append("    return (int)best;\n}")
        about = [self.title, "", *usage, *self._description(coded=True)]
        return c.source(about, declarations, definitions, program, name, float32)

    def as_onnx(self, float32: bool) -> bytes:
        """Build the graph. It takes float32 rows, unless those would change its answers."""
        node, program, model = Builder(float32), self.program, self._model
        # A network of constants reads any one input, for its number of rows.
        numbers, coded = _by_kind(self._live or self._inputs[:1])
        narrow = float32 or not float32_fault(program, self.readings)
        rows, parts = node.input("input", len(self._columns), float32=narrow), []
        if numbers:
            means, scales = np.array([(x.column.mean, x.column.scale) for x in numbers], float).T
            filled = _onnx_columns(node, rows, numbers, narrow)
            parts.append(node("Div", node("Sub", filled, means), scales))
        if coded:
            codes = np.array([one.code for one in coded], float)
            parts.append(node.reals(node("Equal", _onnx_columns(node, rows, coded, narrow), codes)))
        units = [one.unit for one in numbers + coded]
        outputs, memory = network_nodes(node, program, node("Concat", *parts, axis=1), units)
        scaled = node("Mul", outputs, float(model.target_scale))
        node.output("output", len(program.outputs), node("Add", scaled, float(model.target_mean)))
        return node.serialised(self._description(coded=True), program, memory)

    def as_python(self) -> bytes:
        model, program, (numbers, coded) = self._model, self.program, _by_kind(self._live)
        scalings = [
            (unit, place, float(column.fill), float(column.mean), float(column.scale))
            for unit, place, column, _ in numbers
        ]
        markers = {
            place: [*map(folded, column.notation.missing), *column.notation.missing_numbers]
            for _, place, column, _ in self._live
            if column.notation.missing
        }
        constants = [
            "\nimport math\nimport unicodedata\n",
            f"COLUMNS = {[column.name for column in self._columns]!a}",
            f"CLASSES = {list(model.classes)!a}",
            f"_MISSING = {sorted(MISSING)!a}",
            f"_MARKERS = {markers!a}",
            "# (unit, column, value if missing, mean, scale) and (unit, column, category)",
            python.listed("_NUMBERS", scalings),
            python.listed("_CATEGORIES", [(one.unit, one.place, _category(one)) for one in coded]),
        ]
        scaled = f"[value * {model.target_scale!r} + {model.target_mean!r} for value in values]"
        code = _PYTHON.format(
            parameters="row, memory" if program.memory else "row",
            memory="memory" if program.memory else "[]",
            answer="values" if model.classes else scaled,
        )
        code += python.NEW_MEMORY if program.memory else ""
        about = [self.title, "", *self._description(coded=False)]
        return python.source(about, constants, program, code)

    def _description(self, coded: bool) -> list[str]:
        """Say what the inputs and outputs are, with categories as codes or as text."""
        lines = ["Inputs, in order. Give raw values: the scaling is included."]
        model, live = self._model, {one.place for one in self._live}
        for place, column in enumerate(self._columns):
            note = "" if place in live else " (not read)"
            lines.append(f"  {place}: {quoted(column.name)}, {meaning(column, coded)}{note}")
        if not model.classes:
            return [*lines, f"Outputs: the predicted {quoted(model.target)}, in its own units."]
        lines.append(f"Outputs, in order: the probability that {quoted(model.target)} is")
        return lines + [f"  {k}: {quoted(label)}" for k, label in enumerate(model.classes)]


def _by_kind(inputs: list[Input]) -> tuple[list[Input], list[Input]]:
    """Separate the inputs that read a number from those that detect a category."""
    numbers = [one for one in inputs if one.column.kind == "number"]
    return numbers, [one for one in inputs if one.column.kind == "category"]


def stand_in(column: Column) -> float:
    """Return the number or the category's code that replaces a missing value."""
    if column.kind != "category":
        return float(column.fill)
    return column.categories.index("") if "" in column.categories else -1


def _category(one: Input) -> str:
    """Fold a category's text again, since release 0.1 stored full-width letters unchanged."""
    stored = one.column.categories[one.code]
    return stored if folded(stored) in one.column.categories else folded(stored)


def _onnx_columns(node: Builder, rows: str, inputs: list[Input], float32: bool) -> str:
    """Read these inputs' columns, with stand-ins for missing values. All are of one kind."""
    raw = node.columns(rows, [one.place for one in inputs])
    stand_ins = np.array([stand_in(one.column) for one in inputs], float)
    filled = node("Where", node("Equal", raw, raw), raw, stand_ins)  # OpenCV 4 has no IsNaN.
    markers = [x.column.notation.missing_numbers for x in _by_kind(inputs)[0]]
    for one_each in itertools.zip_longest(*markers, fillvalue=np.nan):
        rounded = as_reals(one_each, float32)  # The rows are rounded in the same way.
        filled = node("Where", node("Equal", raw, rounded), stand_ins, filled)
    return filled


def quantity(column: Column) -> str:
    """Say what a column of numbers measures."""
    unit = f" in {quoted(column.notation.unit)}" if column.notation.unit else ""
    return "days since 1970-01-01" if column.notation.dates else f"a number{unit}"


def meaning(column: Column, coded: bool) -> str:
    """Say what an export takes for this column, with categories as codes or as text."""
    if column.kind != "category":
        markers = "".join(f" or {marker:.12g}" for marker in column.notation.missing_numbers)
        return f"{quantity(column)}, or NaN{markers} if missing"
    if not coded:
        return f"text in any case; known are {quoted([x for x in column.categories if x])}"
    codes = (f"{k} = {quoted(x) if x else 'missing'}" for k, x in enumerate(column.categories))
    return f"a code: {', '.join(codes)}, -1 = any other"

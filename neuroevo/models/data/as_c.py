"""A model as one C99 file."""

import numpy as np

from neuroevo.models.data.inputs import description, live_inputs, stand_in
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export import c
from neuroevo.models.export.program import Program, live_program, title
from neuroevo.models.export.request import Options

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
_BEST = """\
    size_t best = 0;
    for (size_t k = 1; k < $outputs; k++) if (output[k] > output[best]) best = k;"""
_TARGET = "    for (size_t k = 0; k < $outputs; k++) output[k] = output[k] * target[0] + target[1];"


def tables_of(model: Predictor, program: Program) -> c.Tables:
    """List all the constants of the C file. In `u`, the numbers come before the categories."""
    inputs = live_inputs(model, program)
    numbers = [one for one in inputs if one.code is None]
    coded = [one for one in inputs if one.code is not None]
    target = [] if model.classes else [model.target_scale, model.target_mean]
    markers = [(k, x) for k, one in enumerate(numbers) for x in one.column.notation.missing_numbers]
    return {
        "columns": c.whole([one.place for one in numbers]),
        "fills": np.array([one.column.fill for one in numbers], dtype=float),
        "means": np.array([one.column.mean for one in numbers], dtype=float),
        "gains": np.array([1 / one.column.scale for one in numbers], dtype=float),
        "marked": c.whole([k for k, _ in markers]),
        "markers": np.array([marker for _, marker in markers], dtype=float),
        "coded_columns": c.whole([one.place for one in coded]),
        "codes": c.whole([one.code for one in inputs if one.code is not None]),
        "if_missing": c.whole([one.code == stand_in(one.column) for one in coded]),
        **c.network_tables(program, [one.unit for one in numbers + coded]),
        "target": np.array(target, dtype=float),
    }


def render(model: Predictor, options: Options) -> bytes:
    """Return the content of the exported file."""
    program, name = live_program(model.network), options.name
    usage = [f"{name}_predict fills `output`, and returns the place of its largest value."]
    declarations = [
        f"#define ${{NAME}}_INPUTS {len(model.used_columns)}",
        "#define ${NAME}_OUTPUTS $outputs\n",
    ]
    definitions, memory = [], ""
    if program.memory:
        usage.append(f"Call it for each step of a sequence, and {name}_reset before the first.")
        declarations.append(c.MEMORY_TYPE)
        definitions.append(c.RESET)
        memory = "${name}_memory *memory, "
    signature = f"int ${{name}}_predict({memory}const $real *input, $real *output)"
    tables = tables_of(model, program)
    numbers, coded = len(tables["columns"]), len(tables["codes"])
    if numbers or coded:
        definitions.append(c.bit_test("is_missing", options.float32, or_infinite=False))
    definitions += [
        f"{signature}\n{{",
        *c.declared(tables, options.float32),
        c.units_array(program, numbers + coded),
        *_inputs(numbers, len(tables["markers"]), coded),
        *c.statements(program, numbers + coded),
        _BEST,
    ]
    if not model.classes:
        definitions.append(_TARGET)
    definitions.append("    return (int)best;\n}")
    about = [title(model.network), "", *usage, *description(model, program)]
    return c.source(about, [*declarations, f"{signature};"], definitions, program, options)


def _inputs(numbers: int, markers: int, coded: int) -> list[str]:
    lines = []
    if numbers:
        lines.append(_NUMBERS.format(count=numbers))
    if markers:
        lines.append(_MARKERS.format(count=markers))
    if coded:
        lines.append(_CATEGORIES.format(count=coded, first=numbers))
    return lines or ["    (void)input;"]

"""A model as one C99 file."""

from neuroevo._export import c
from neuroevo._export.program import live_program, title
from neuroevo._model.inputs import description, live_inputs
from neuroevo._model.predictor import Predictor


def render(model: Predictor) -> bytes:
    program = live_program(model.network)
    inputs = live_inputs(model, program)
    memory = "neuroevo_memory *memory, " if program.memory else ""
    signature = f"int neuroevo_predict({memory}const double *input, double *output)"
    usage = ["neuroevo_predict fills `output`, and returns the place of its largest value."]
    if program.memory:
        usage.append("Call it for each step of a sequence, and neuroevo_reset before the first.")
    lines = [
        c.comment([title(model.network), "", *usage, *description(model)]),
        "#include <math.h>\n",
        f"#define NEUROEVO_INPUTS {len(model.used_columns)}",
        f"#define NEUROEVO_OUTPUTS {len(program.outputs)}\n",
        *([c.memory_type(program)] if program.memory else []),
        f"{signature};\n\n{signature}\n{{",
        "    int k, best = 0;",
    ]
    if not inputs:
        lines.append("    (void)input;")
    for unit, place, category in inputs:
        column, x = model.used_columns[place], f"input[{place}]"
        fill, mean, scale = map(float, (column.fill, column.mean, column.scale))
        number = f"((isnan({x}) ? {fill!r} : {x}) - ({mean!r})) / {scale!r}"
        value = number if category is None else f"{x} == {category}"
        lines.append(f"    const double u{unit} = {value};")
    lines += c.statements(program)
    lines.append(
        "    for (k = 1; k < NEUROEVO_OUTPUTS; k++) if (output[k] > output[best]) best = k;"
    )
    if not model.classes:
        scaled = f"output[k] * {model.target_scale!r} + ({model.target_mean!r})"
        lines.append(f"    for (k = 0; k < NEUROEVO_OUTPUTS; k++) output[k] = {scaled};")
    return "\n".join([*lines, "    return best;\n}\n"]).encode("ascii")

"""A model as one C99 file."""

from neuroevo._model.predictor import Predictor
from neuroevo._model.program import Sum, description, live_program
from neuroevo._network.activations import ACTIVATIONS

_SOFTMAX = """\
    s = output[best];
    for (k = 0; k < NEUROEVO_OUTPUTS; k++) output[k] = exp(output[k] - s);
    s = 0;
    for (k = 0; k < NEUROEVO_OUTPUTS; k++) s += output[k];
    for (k = 0; k < NEUROEVO_OUTPUTS; k++) output[k] /= s;"""


def render(model: Predictor) -> bytes:
    network, (inputs, hidden, outputs, softmax) = model.network, live_program(model)
    signature = "int neuroevo_predict(const double *input, double *output)"
    lines = [
        f"/* A {network.topology} network of {network.n_weights} links, exported by neuroevo.",
        " *",
        " * neuroevo_predict fills `output`, and returns the place of its largest value.",
        *(f" * {line}" for line in description(model)),
        " */",
        "#include <math.h>\n",
        f"#define NEUROEVO_INPUTS {len(model.used_columns)}",
        f"#define NEUROEVO_OUTPUTS {len(outputs)}\n",
        f"{signature};\n\n{signature}\n{{",
        "    double s;\n    int k, best = 0;",
    ]
    if not inputs:
        lines.append("    (void)input;")
    for unit, place, category in inputs:
        column, x = model.used_columns[place], f"input[{place}]"
        fill, mean, scale = map(float, (column.fill, column.mean, column.scale))
        number = f"((isnan({x}) ? {fill!r} : {x}) - ({mean!r})) / {scale!r}"
        value = number if category is None else f"{x} == {category}"
        lines.append(f"    const double u{unit} = {value};")
    for one in hidden:
        lines += [_sum(one), f"    const double u{one.unit} = {ACTIVATIONS[one.activation].c};"]
    for k, one in enumerate(outputs):
        lines += [_sum(one), f"    output[{k}] = {ACTIVATIONS[one.activation].c};"]
    lines.append(
        "    for (k = 1; k < NEUROEVO_OUTPUTS; k++) if (output[k] > output[best]) best = k;"
    )
    if softmax:
        lines.append(_SOFTMAX)
    if not model.classes:
        scaled = f"output[k] * {model.target_scale!r} + ({model.target_mean!r})"
        lines.append(f"    for (k = 0; k < NEUROEVO_OUTPUTS; k++) output[k] = {scaled};")
    return "\n".join([*lines, "    return best;\n}\n"]).encode("ascii")


def _sum(one: Sum) -> str:
    terms = (f"\n        {'-' if w < 0 else '+'} {abs(w)!r} * u{source}" for w, source in one.terms)
    return f"    s = {one.bias!r}{''.join(terms)};"

"""A network as C99 statements."""

from neuroevo._export.program import Program, Sum
from neuroevo._network.activations import ACTIVATIONS

_SOFTMAX = """\
    s = output[0];
    for (int j = 1; j < {count}; j++) if (output[j] > s) s = output[j];
    for (int j = 0; j < {count}; j++) output[j] = exp(output[j] - s);
    s = 0;
    for (int j = 0; j < {count}; j++) s += output[j];
    for (int j = 0; j < {count}; j++) output[j] /= s;"""

_MEMORY = """\
typedef struct {{
    double values[{size}];
}} neuroevo_memory;

void neuroevo_reset(neuroevo_memory *memory);

void neuroevo_reset(neuroevo_memory *memory)
{{
    for (int j = 0; j < {size}; j++) memory->values[j] = 0;
}}
"""


def comment(lines: list[str]) -> str:
    first, *others = lines
    return "\n".join([f"/* {first}", *(f" * {line}".rstrip() for line in others), " */"])


def memory_type(program: Program) -> str:
    """It has one unused value if there is no memory, since C has no empty arrays."""
    return _MEMORY.format(size=max(1, len(program.memory)))


def statements(program: Program) -> list[str]:
    """From the inputs, `u0` and so on, to `output` and `memory`."""
    lines = ["    double s;"]
    for place, (unit, _) in enumerate(program.memory):
        if unit in program.read:
            lines.append(f"    const double u{unit} = memory->values[{place}];")
    for one in program.hidden + program.outputs:
        lines += [_sum(one), f"    const double u{one.unit} = {ACTIVATIONS[one.activation].c};"]
    lines += [f"    memory->values[{k}] = u{kept};" for k, (_, kept) in enumerate(program.memory)]
    lines += [f"    output[{k}] = u{one.unit};" for k, one in enumerate(program.outputs)]
    if program.softmax:
        lines.append(_SOFTMAX.format(count=len(program.outputs)))
    return lines


def _sum(one: Sum) -> str:
    terms = (f"\n        {'-' if w < 0 else '+'} {abs(w)!r} * u{source}" for w, source in one.terms)
    return f"    s = {one.bias!r}{''.join(terms)};"

"""A policy as one C99 file."""

from neuroevo._export import c
from neuroevo._policy.plan import Component, Plan

_SIGNATURE = "void neuroevo_act(neuroevo_memory *memory, const double *observation, double *action)"
_USAGE = "Call neuroevo_reset before each episode, and neuroevo_act at each step."


def render(plan: Plan) -> bytes:
    program = plan.program
    lines = [
        c.comment([*plan.description, "", _USAGE]),
        "#include <math.h>\n",
        f"#define NEUROEVO_OBSERVATIONS {len(plan.scaling)}",
        f"#define NEUROEVO_ACTIONS {len(plan.components)}\n",
        c.memory_type(program),
        f"{_SIGNATURE};\n\n{_SIGNATURE}\n{{",
        f"    double output[{len(program.outputs)}];",
        "    (void)memory, (void)observation;",
    ]
    for unit, (mean, gain) in enumerate(plan.scaling):
        value = f"observation[{unit}]"
        if (mean, gain) != (0, 1):
            value = f"({value} - ({mean!r})) * {gain!r}"
        if unit in program.read:
            lines.append(f"    const double u{unit} = {value};")
    lines += c.statements(program)
    for place, component in enumerate(plan.components):
        lines += _component(place, component)
    return "\n".join([*lines, "}\n"]).encode("ascii")


def _component(place: int, one: Component) -> list[str]:
    if one.choices:
        return [
            f"    s = output[{one.output}];",
            f"    action[{place}] = {one.low!r};",
            f"    for (int j = 1; j < {one.choices}; j++) if (output[{one.output} + j] > s) {{",
            f"        s = output[{one.output} + j];",
            f"        action[{place}] = {one.low!r} + j;",
            "    }",
        ]
    value = f"{one.offset!r} + {one.gain!r} * output[{one.output}]"
    low, high = repr(one.low), repr(one.high)
    return [
        f"    s = floor({value} + 0.5);" if one.rounded else f"    s = {value};",
        f"    action[{place}] = s < {low} ? {low} : s > {high} ? {high} : s;",
    ]

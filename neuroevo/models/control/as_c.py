"""A policy as one C99 file."""

import numpy as np

from neuroevo.models.control.plan import Component, Plan
from neuroevo.models.export import c
from neuroevo.models.export.request import Options

_SIGNATURE = "int ${name}_act(${name}_memory *memory, const $real *observation, $real *action)"
_CHECK = """\
    for (size_t k = 0; k < ${NAME}_OBSERVATIONS; k++)
        if (${name}_is_not_finite(observation + k)) return -1;"""
_ACTION = """\
    for (size_t k = 0; k < ${NAME}_ACTIONS; k++) {
        const $real *own = output + firsts[k];
        $real s = offsets[k] + stretches[k] * own[0];"""
_ROUND = "        if (rounded[k]) s = floor$f(s + 0.5$f);"
_CHOOSE = """\
        size_t best = 0;
        for (size_t j = 1; j < choices[k]; j++) if (own[j] > own[best]) best = j;
        if (choices[k]) s = lows[k] + ($real)best;"""
_LIMIT = """\
        action[k] = s < lows[k] ? lows[k] : s > highs[k] ? highs[k] : s;
    }"""


def render(plan: Plan, options: Options) -> bytes:
    """Return the content of the exported file."""
    program, name = plan.program, options.name
    live = [unit for unit in range(len(plan.scaling)) if unit in program.read]
    input_tables, read = _inputs(plan, live)
    action_tables, act = _actions(plan.components)
    tables = input_tables | c.network_tables(program, live) | action_tables
    usage = [
        f"Call {name}_reset before each episode, and {name}_act at each step. That returns 0;",
        "or -1 if the observation is not finite, and then it changes neither memory nor action.",
    ]
    declarations = [
        f"#define ${{NAME}}_OBSERVATIONS {len(plan.scaling)}",
        f"#define ${{NAME}}_ACTIONS {len(plan.components)}\n",
        c.MEMORY_TYPE,
        f"{_SIGNATURE};",
    ]
    definitions = [
        c.RESET,
        c.bit_test("is_not_finite", options.float32, or_infinite=True),
        f"{_SIGNATURE}\n{{",
        *c.declared(tables, options.float32),
        c.units_array(program, len(live)),
        "    $real output[$outputs];",
        "    (void)memory;",
        _CHECK,
        *read,
        *c.statements(program, len(live)),
        *act,
        "    return 0;\n}",
    ]
    return c.source([*plan.description, "", *usage], declarations, definitions, program, options)


def _inputs(plan: Plan, live: list[int]) -> tuple[c.Tables, list[str]]:
    if not live:
        return {}, []
    tables, value = {"columns": c.whole(live)}, "observation[columns[k]]"
    means, gains = np.array(plan.scaling)[live].T
    if np.any(means != 0) or np.any(gains != 1):
        tables |= {"means": means, "gains": gains}
        value = f"({value} - means[k]) * gains[k]"
    return tables, [f"    for (size_t k = 0; k < {len(live)}; k++) u[k] = {value};"]


def _actions(components: list[Component]) -> tuple[c.Tables, list[str]]:
    firsts, choices, offsets, gains, rounded, lows, highs = zip(*components, strict=True)
    tables = {
        "firsts": c.whole(firsts),
        "offsets": np.array(offsets),
        "stretches": np.array(gains),
        "lows": np.array(lows),
        "highs": np.array(highs),
    }
    lines = [_ACTION]
    if any(one.rounded and not one.choices for one in components):
        tables["rounded"] = c.whole(rounded)
        lines.append(_ROUND)
    if any(choices):
        tables["choices"] = c.whole(choices)
        lines.append(_CHOOSE)
    return tables, [*lines, _LIMIT]

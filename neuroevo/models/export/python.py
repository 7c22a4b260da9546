"""A network as Python source that needs only `math`."""

from collections.abc import Iterable, Sequence

from neuroevo.models.export.program import Program
from neuroevo.networks.activations import ACTIVATIONS

_FUNCTION = '''

def _network(units, memory):
    """The outputs, from the inputs' values by unit. It updates the memory."""
    for place, (unit, _) in enumerate(_MEMORY):
        units[unit] = memory[place]
    for unit, function, bias, links in _HIDDEN + _OUTPUTS:
        units[unit] = _FUNCTIONS[function](bias + sum(w * units[source] for w, source in links))
    for place, (_, kept) in enumerate(_MEMORY):
        memory[place] = units[kept]
    values = [units[unit] for unit, _, _, _ in _OUTPUTS]
'''
_SOFTMAX = """\
    most = max(values)
    values = [math.exp(value - most) for value in values]
    total = sum(values)
    values = [value / total for value in values]
"""


def comment(lines: list[str]) -> str:
    """Keep users' text off the first two lines, from which Python would read an encoding."""
    return "\n".join(f"# {line}".rstrip() for line in lines)


def network_source(program: Program) -> str:
    used = sorted({one.activation for one in program.sums})
    lines = [
        "# (unit, function, bias, [(weight, source unit), ...])",
        listed("_HIDDEN", program.hidden),
        listed("_OUTPUTS", program.outputs),
        "# (the unit as which a value is read, the unit that gave it a step before)",
        listed("_MEMORY", program.memory),
        "_FUNCTIONS = {",
        *(f"    {name!r}: lambda s: {ACTIVATIONS[name].python}," for name in used),
        "}",
        f"{_FUNCTION}{_SOFTMAX if program.softmax else ''}    return values",
    ]
    return "\n".join(lines)


def listed(name: str, rows: Sequence[Iterable[object]]) -> str:
    return "".join([f"{name} = [\n", *(f"    {tuple(row)!a},\n" for row in rows), "]"])

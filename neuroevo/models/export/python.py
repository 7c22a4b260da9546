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
NEW_MEMORY = '''

def new_memory():
    """An empty memory, to pass at each step of one sequence or episode."""
    return [0.0] * len(_MEMORY)
'''
_SOFTMAX = """\
    most = max(values)
    values = [math.exp(value - most) for value in values]
    total = sum(values)
    values = [value / total for value in values]
"""


def source(description: list[str], constants: list[str], program: Program, code: str) -> bytes:
    """Write the whole file: a comment, the constants, the network, and the code that calls it.

    The description must keep users' text off its first two lines, where Python seeks an encoding.
    """
    used = sorted({one.activation for one in program.sums})
    lines = [
        *(f"# {line}".rstrip() for line in description),
        *constants,
        "# (unit, function, bias, [(weight, source unit), ...])",
        listed("_HIDDEN", program.hidden),
        listed("_OUTPUTS", program.outputs),
        "# (the unit as which a value is read, the unit that gave it a step before)",
        listed("_MEMORY", program.memory),
        "_FUNCTIONS = {",
        *(f"    {name!r}: lambda s: {ACTIVATIONS[name].python}," for name in used),
        "}",
        f"{_FUNCTION}{_SOFTMAX if program.softmax else ''}    return values",
        code,
    ]
    return "\n".join(lines).encode("ascii")


def listed(name: str, rows: Sequence[Iterable[object]]) -> str:
    """Write the assignment of a list of tuples, one on each line."""
    return "".join([f"{name} = [\n", *(f"    {tuple(row)!a},\n" for row in rows), "]"])

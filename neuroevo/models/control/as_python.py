"""A policy as one Python file that needs only the standard library."""

from neuroevo.models.control.plan import Plan
from neuroevo.models.export import python
from neuroevo.models.export.request import Options

_CODE = '''

def act(observation, memory):
    """The action, as a list."""
    if len(observation) != len(_SCALING):
        raise ValueError("An observation needs %d numbers." % len(_SCALING))
    if not all(map(math.isfinite, observation)):
        raise ValueError("An observation must be finite.")
    units = {k: (float(observation[k]) - mean) * gain for k, (mean, gain) in enumerate(_SCALING)}
    outputs, action = _network(units, memory), []
    for first, choices, offset, gain, rounded, low, high in _ACTION:
        value = offset + gain * outputs[first]
        if choices:
            own = outputs[first : first + choices]
            value = low + own.index(max(own))
        value = min(max(value, low), high)
        action.append(math.floor(value + 0.5) if rounded else value)
    return action
'''


def render(plan: Plan, options: Options) -> bytes:
    """Return the content of the exported file."""
    constants = [
        "\nimport math\n",
        "# (mean, gain)",
        python.listed("_SCALING", plan.scaling),
        "# (first output, choices, offset, gain, rounded, low, high)",
        python.listed("_ACTION", plan.components),
    ]
    return python.source(plan.description, constants, plan.program, _CODE + python.NEW_MEMORY)

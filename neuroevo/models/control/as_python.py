"""A policy as one Python file that needs only the standard library."""

from neuroevo.models.control.plan import Plan
from neuroevo.models.export import python

_CODE = '''

def new_memory():
    """An empty memory, to pass at each step of one episode."""
    return [0.0] * len(_MEMORY)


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


def render(plan: Plan) -> bytes:
    lines = [
        python.comment(plan.description),
        "\nimport math\n",
        "# (mean, gain)",
        python.listed("_SCALING", plan.scaling),
        "# (first output, choices, offset, gain, rounded, low, high)",
        python.listed("_ACTION", plan.components),
        python.network_source(plan.program),
        _CODE,
    ]
    return "\n".join(lines).encode("ascii")

"""A policy as C, ONNX or Python."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuroevo.kernels.action_table import GAIN, HIGH, LOW, OFFSET
from neuroevo.models.control.actions import mapping_of
from neuroevo.models.control.spaces import Space
from neuroevo.models.export import c, python
from neuroevo.models.export.base import Export
from neuroevo.models.export.float32 import LARGEST_FLOAT32, Reading
from neuroevo.models.export.onnx import Builder, network_nodes
from neuroevo.models.export.program import quoted
from neuroevo.networks.links import Linked
from neuroevo.networks.scaling import as_table

_MEANINGS = {"number": "real", "whole": "whole", "switch": "0 or 1", "choice": "a choice"}

_USAGE = """\
Call {name}_reset before each episode, and {name}_act at each step. That returns 0;
or -1 if the observation is not finite, and then it changes neither memory nor action."""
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
_PYTHON = '''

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


class Component(NamedTuple):
    """One number of an action: a row of the table in `kernels/action_table.py`."""

    output: int
    choices: int
    offset: float
    gain: float
    rounded: bool
    low: float
    high: float


class PolicyExport(Export):
    """The export of a policy with this network and these spaces.

    Args:
        usual: An observation around which float32 is tried. By default it is the inputs' means.
    """

    def __init__(
        self, network: Linked, observations: Space, actions: Space, usual: list[float] | None
    ) -> None:
        super().__init__(network)
        self._observations = observations
        self._scaling = as_table(network.scaling, observations.units)
        self._mapping = mapping_of(actions, network.output or "identity")
        self._description = [self.title, "", *described(observations, actions)]
        self.answers = self._mapping[:, [OFFSET, GAIN]].tolist()
        self.readings = [
            Reading(f"observation {k}", usual[k] if usual else mean, mean, gain)
            for k, (mean, gain) in enumerate(self._scaling.T.tolist())
        ]

    def _components(self, float32: bool) -> list[Component]:
        mapping, limits = self._mapping.copy(), [LOW, HIGH]
        if float32:  # An action without limits is limited to the largest number of its own type.
            mapping[:, limits] = mapping[:, limits].clip(-LARGEST_FLOAT32, LARGEST_FLOAT32)
        return [
            Component(int(output), int(choices), offset, gain, bool(rounded), low, high)
            for output, choices, offset, gain, rounded, low, high in mapping.tolist()
        ]

    def as_c(self, name: str, float32: bool) -> bytes:
        program, live = self.program, sorted(self.program.read & set(range(len(self.readings))))
        means, gains = self._scaling[:, live]
        tables, value = {"columns": c.whole(live)}, "observation[columns[k]]"
        if np.any(means != 0) or np.any(gains != 1):
            tables |= {"means": means, "gains": gains}
            value = f"({value} - means[k]) * gains[k]"
        reading = ["    $real output[$outputs];", "    (void)memory;", _CHECK]
        if live:
            reading.append(f"    for (size_t k = 0; k < {len(live)}; k++) u[k] = {value};")
        action_tables, acting = _c_actions(self._components(float32))
        declarations = [
            f"#define ${{NAME}}_OBSERVATIONS {len(self.readings)}",
            f"#define ${{NAME}}_ACTIONS {len(self._mapping)}\n",
            c.MEMORY_TYPE,
            f"{_SIGNATURE};",
        ]
        definitions = [
            c.RESET,
            c.bit_test("is_not_finite", float32, or_infinite=True),
            f"{_SIGNATURE}\n{{",
            *c.declared(tables | c.network_tables(program, live) | action_tables, float32),
            *c.statements(program, len(live), reading),
            *acting,
            "    return 0;\n}",
        ]
        about = [*self._description, "", *_USAGE.format(name=name).splitlines()]
        return c.source(about, declarations, definitions, program, name, float32)

    def as_onnx(self, float32: bool) -> bytes:
        node, (mean, gain) = Builder(float32), self._scaling
        # The type that the environment gives, where that is one that every runtime takes.
        observed = node.input("observation", len(mean), self._observations.dtype == "float32")
        inputs = node("Mul", node("Sub", observed, mean), gain)
        outputs, memory = network_nodes(node, self.program, inputs, range(len(mean)))
        components = [_onnx_action(node, outputs, one) for one in self._components(float32)]
        node.output("action", len(components), node("Concat", *components, axis=1))
        return node.serialised(self._description, self.program, memory)

    def as_python(self) -> bytes:
        constants = [
            "\nimport math\n",
            "# (mean, gain)",
            python.listed("_SCALING", self._scaling.T.tolist()),
            "# (first output, choices, offset, gain, rounded, low, high)",
            python.listed("_ACTION", self._components(float32=False)),
        ]
        code = _PYTHON + python.NEW_MEMORY
        return python.source(self._description, constants, self.program, code)


def _c_actions(components: list[Component]) -> tuple[c.Tables, list[str]]:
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


def _onnx_action(node: Builder, outputs: str, one: Component) -> str:
    own = node.columns(outputs, range(one.output, one.output + max(1, one.choices)))
    if one.choices:
        return node("Add", node.reals(node("ArgMax", own, axis=1)), one.low)
    value = node("Add", node("Mul", own, one.gain), one.offset)
    if one.rounded:
        value = node("Floor", node("Add", value, 0.5))
    return node("Clip", value, one.low, one.high)


def described(observations: Space, actions: Space) -> list[str]:
    """Say what each number of an observation and of an action is."""
    return [
        "The observation, as one row of raw numbers. Any standardising is included.",
        *_parts(observations, observed=True),
        "The action, as one row of numbers.",
        *_parts(actions, observed=False),
    ]


def _parts(space: Space, observed: bool) -> Iterator[str]:
    """Describe each array of a space, with its places in the row of numbers."""
    start = 0
    for path, leaf in _named(space, ""):
        count = leaf.units if observed else leaf.components
        meaning = _MEANINGS[leaf.kind]
        if observed and leaf.kind == "choice":
            meaning = "one-hot: 1 for the value that a choice has, and 0 for its others"
        elif not observed and (leaf.bounded or leaf.kind == "choice"):
            meaning += f", within {min(leaf.low):g} to {max(leaf.high):g}"
        places = f"{start} to {start + count - 1}" if count > 1 else start
        yield f"  {places}: {path}{', ' if path else ''}{meaning}"
        start += count


def _named(space: Space, path: str) -> Iterator[tuple[str, Space]]:
    if not space.parts and space.components:
        yield path, space
    for key, part in zip(space.keys or range(len(space.parts)), space.parts, strict=True):
        yield from _named(part, f"{path}[{quoted(key)}]")

"""What the exports of a policy share: its sums, its scaling, its actions and its description."""

from collections.abc import Iterator
from typing import NamedTuple

from neuroevo.kernels.action_table import HIGH, LOW
from neuroevo.models.control.actions import mapping_of
from neuroevo.models.control.spaces import Space
from neuroevo.models.export.float32 import LARGEST_FLOAT32, Reading, check_float32
from neuroevo.models.export.program import Program, live_program, quoted, title
from neuroevo.networks.links import Linked
from neuroevo.networks.scaling import as_table


class Component(NamedTuple):
    """One number of an action: a row of the table in `kernels/action_table.py`."""

    output: int
    choices: int
    offset: float
    gain: float
    rounded: bool
    low: float
    high: float


class Plan(NamedTuple):
    """All that a policy's exports are written from. `scaling` has each input's mean and gain."""

    program: Program
    scaling: list[tuple[float, float]]
    components: list[Component]
    observations: Space
    description: list[str]


def plan_of(network: Linked, observations: Space, actions: Space, float32: bool) -> Plan:
    """Work out the `Plan` of a policy with this network and these spaces."""
    scaling = as_table(network.scaling, observations.units).T.tolist()
    mapping = mapping_of(actions, network.output or "identity")
    if float32:  # An action without limits has the largest of its own type as those.
        mapping[:, [LOW, HIGH]] = mapping[:, [LOW, HIGH]].clip(-LARGEST_FLOAT32, LARGEST_FLOAT32)
    components = [
        Component(int(output), int(choices), offset, gain, bool(rounded), low, high)
        for output, choices, offset, gain, rounded, low, high in mapping.tolist()
    ]
    description = [
        title(network),
        "",
        "The observation, as one row of raw numbers. Any standardising is included.",
        *_parts(observations, observed=True),
        "The action, as one row of numbers.",
        *_parts(actions, observed=False),
    ]
    pairs = [(mean, gain) for mean, gain in scaling]
    return Plan(live_program(network), pairs, components, observations, description)


def check_precision(plan: Plan, usual: list[float] | None) -> None:
    """Refuse float32 if it changes the actions near these inputs, or else near their means."""
    readings = [
        Reading(f"observation {k}", usual[k] if usual else mean, mean, gain)
        for k, (mean, gain) in enumerate(plan.scaling)
    ]
    check_float32(plan.program, readings, [(one.offset, one.gain) for one in plan.components])


def _parts(space: Space, observed: bool) -> Iterator[str]:
    """Describe each array of a space, with its places in the row of numbers."""
    start = 0
    for path, leaf in _named(space, ""):
        count = leaf.units if observed else leaf.components
        meaning = {"whole": "whole", "switch": "0 or 1", "choice": "a choice"}.get(
            leaf.kind, "real"
        )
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

"""A policy as an ONNX graph, for rows of episodes side by side."""

import numpy as np

from neuroevo.models.control.plan import Component, Plan
from neuroevo.models.export.onnx import Builder, network_nodes
from neuroevo.models.export.request import Options


def render(plan: Plan, options: Options) -> bytes:
    """Return the content of the exported file."""
    node, (mean, gain) = Builder(options.float32), np.array(plan.scaling).T
    # The type that the environment gives, where that is one that every runtime takes.
    observed = node.input("observation", len(mean), plan.observations.dtype == "float32")
    inputs = node("Mul", node("Sub", observed, mean), gain)
    outputs, memory = network_nodes(node, plan.program, inputs, range(len(mean)))
    components = [_component(node, outputs, one) for one in plan.components]
    node.output("action", len(components), node("Concat", *components, axis=1))
    return node.serialised(plan.description, plan.program, memory)


def _component(node: Builder, outputs: str, one: Component) -> str:
    own = node.columns(outputs, range(one.output, one.output + max(1, one.choices)))
    if one.choices:
        return node("Add", node.reals(node("ArgMax", own, axis=1)), one.low)
    value = node("Add", node("Mul", own, one.gain), one.offset)
    if one.rounded:
        value = node("Floor", node("Add", value, 0.5))
    return node("Clip", value, one.low, one.high)

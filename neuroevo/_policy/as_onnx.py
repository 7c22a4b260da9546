"""A policy as an ONNX graph, for rows of episodes side by side. It computes in float64."""

import numpy as np

from neuroevo._export.onnx import Builder, add_memory_output, network_nodes
from neuroevo._policy.plan import Component, Plan


def render(plan: Plan) -> bytes:
    node, (mean, gain) = Builder(), np.array(plan.scaling).T
    # The type that the environment gives, where that is one that every runtime takes.
    dtype = np.float32 if plan.observations.dtype == "float32" else np.float64
    observed = node.widened(node.input("observation", len(mean), dtype))
    inputs = node("Mul", node("Sub", observed, mean), gain)
    outputs, memory = network_nodes(node, plan.program, inputs, len(mean))
    components = [_component(node, outputs, one) for one in plan.components]
    node.output("action", len(components), node("Concat", *components, axis=1))
    return node.serialised(plan.description + add_memory_output(node, plan.program, memory))


def _component(node: Builder, outputs: str, one: Component) -> str:
    own = node.columns(outputs, range(one.output, one.output + max(1, one.choices)))
    if one.choices:
        return node("Add", node.widened(node("ArgMax", own, axis=1)), one.low)
    value = node("Add", node("Mul", own, one.gain), one.offset)
    if one.rounded:
        value = node("Floor", node("Add", value, 0.5))
    return node("Clip", value, one.low, one.high)

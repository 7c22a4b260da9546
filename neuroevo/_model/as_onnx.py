"""A model as an ONNX graph. It takes float32 rows, and computes and answers in float64."""

import numpy as np

from neuroevo._export.onnx import Builder, add_memory_output, network_nodes
from neuroevo._export.program import live_program
from neuroevo._model.inputs import description
from neuroevo._model.predictor import Predictor


def render(model: Predictor) -> bytes:
    node, program, columns = Builder(), live_program(model.network), model.used_columns
    units = [(k, c, code) for k, c in enumerate(columns) for code in range(len(c.input_names))]
    fill, mean, scale = np.array([(c.fill, c.mean, c.scale) for _, c, _ in units], dtype=float).T
    raw = node.columns(node.input("input", len(columns), np.float32), [k for k, _, _ in units])
    filled = node("Where", node("IsNaN", raw), fill, node.widened(raw))
    numbers = node("Div", node("Sub", filled, mean), scale)
    matches = node("Equal", raw, np.array([code for _, _, code in units], dtype=np.float32))
    coded = np.array([column.kind == "category" for _, column, _ in units])
    inputs = node("Where", coded, node.widened(matches), numbers)
    outputs, memory = network_nodes(node, program, inputs, len(units))
    scaled = node("Add", node("Mul", outputs, float(model.target_scale)), float(model.target_mean))
    node.output("output", len(program.outputs), scaled)
    return node.serialised(description(model, program) + add_memory_output(node, program, memory))

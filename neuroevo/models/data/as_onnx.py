"""A model as an ONNX graph. It takes float32 rows, unless those would change its answers."""

import itertools

import numpy as np

from neuroevo.models.data.inputs import (
    Input,
    all_inputs,
    description,
    live_inputs,
    readings,
    stand_in,
)
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export.float32 import as_reals, float32_fault
from neuroevo.models.export.onnx import Builder, network_nodes
from neuroevo.models.export.program import live_program
from neuroevo.models.export.request import Options


def render(model: Predictor, options: Options) -> bytes:
    """Return the content of the exported file."""
    node, program = Builder(options.float32), live_program(model.network)
    # A network of constants reads any one input, for its number of rows.
    inputs = live_inputs(model, program) or all_inputs(model)[:1]
    numbers = [one for one in inputs if one.code is None]
    coded = [one for one in inputs if one.code is not None]
    narrow = options.float32 or not float32_fault(program, readings(model))
    rows, parts = node.input("input", len(model.used_columns), float32=narrow), []
    if numbers:
        means, scales = np.array([(x.column.mean, x.column.scale) for x in numbers], float).T
        parts.append(node("Div", node("Sub", _filled(node, rows, numbers, narrow), means), scales))
    if coded:
        codes = np.array([one.code for one in coded], float)
        parts.append(node.reals(node("Equal", _filled(node, rows, coded, narrow), codes)))
    units = [one.unit for one in numbers + coded]
    outputs, memory = network_nodes(node, program, node("Concat", *parts, axis=1), units)
    scaled = node("Add", node("Mul", outputs, float(model.target_scale)), float(model.target_mean))
    node.output("output", len(program.outputs), scaled)
    return node.serialised(description(model, program), program, memory)


def _filled(node: Builder, rows: str, inputs: list[Input], float32: bool) -> str:
    """Read these inputs' columns, with stand-ins in place of missing values."""
    raw = node.columns(rows, [one.place for one in inputs])
    stand_ins = np.array([stand_in(one.column) for one in inputs], float)
    filled = node("Where", node("Equal", raw, raw), raw, stand_ins)  # OpenCV 4 has no IsNaN.
    markers = [() if x.code is not None else x.column.notation.missing_numbers for x in inputs]
    for one_each in itertools.zip_longest(*markers, fillvalue=np.nan):
        rounded = as_reals(one_each, float32)  # As the rows are.
        filled = node("Where", node("Equal", raw, rounded), stand_ins, filled)
    return filled

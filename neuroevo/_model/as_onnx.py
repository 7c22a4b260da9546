"""A model as an ONNX graph. It takes float32 rows, and computes and answers in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo._model.predictor import Predictor
from neuroevo._model.program import Program, Sum, description, live_program
from neuroevo._network.activations import ACTIVATIONS
from neuroevo.checks import InputError


def render(model: Predictor) -> bytes:
    try:
        from onnx import TensorProto, helper, numpy_helper
    except ImportError:
        raise InputError("Exporting to ONNX needs its package: pip install '.[onnx]'.") from None
    nodes: list[Any] = []
    constants: list[Any] = []

    def apply(operator: str, *arguments: Any, **attributes: Any) -> str:
        names = []
        for argument in arguments:
            if not isinstance(argument, str):
                constants.append(
                    numpy_helper.from_array(np.asarray(argument), f"c{len(constants)}")
                )
            names.append(argument if isinstance(argument, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [f"v{len(nodes)}"], **attributes))
        return f"v{len(nodes) - 1}"

    network, columns = model.network, model.used_columns
    units = [(k, c, code) for k, c in enumerate(columns) for code in range(len(c.input_names))]
    fill, mean, scale = np.array([(c.fill, c.mean, c.scale) for _, c, _ in units], dtype=float).T
    raw = apply("Gather", "input", np.array([k for k, _, _ in units], dtype=np.int64), axis=1)
    wide = apply("Cast", raw, to=TensorProto.DOUBLE)
    numbers = apply(
        "Div", apply("Sub", apply("Where", apply("IsNaN", raw), fill, wide), mean), scale
    )
    matches = apply("Equal", raw, np.array([code for _, _, code in units], dtype=np.float32))
    coded = np.array([column.kind == "category" for _, column, _ in units])
    inputs = apply("Where", coded, apply("Cast", matches, to=TensorProto.DOUBLE), numbers)
    outputs = _outputs(live_program(model), inputs, len(units), apply)
    apply("Add", apply("Mul", outputs, float(model.target_scale)), float(model.target_mean))
    nodes[-1].output[0] = "output"
    graph = helper.make_graph(
        nodes,
        "neuroevo",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["rows", len(columns)])],
        [helper.make_tensor_value_info("output", TensorProto.DOUBLE, ["rows", network.sizes[-1]])],
        constants,
    )
    versions = {"opset_imports": [helper.make_opsetid("", 17)], "ir_version": 8}
    text = "\n".join(description(model))
    return bytes(
        helper.make_model(
            graph, producer_name="neuroevo", doc_string=text, **versions
        ).SerializeToString()
    )


def _outputs(program: Program, values: str, n_inputs: int, apply: Callable[..., str]) -> str:
    """Each stage is one matrix product, whose units join `values` as further columns."""
    places = {unit: unit for unit in range(n_inputs)}
    for stage in _stages(program.hidden + program.outputs):
        # A stage of constants reads any column, with weight 0, for its number of rows.
        sources = sorted({source for one in stage for _, source in one.terms}) or [0]
        rows = {source: row for row, source in enumerate(sources)}
        matrix = np.zeros((len(sources), len(stage)))
        for column, one in enumerate(stage):
            for weight, source in one.terms:
                matrix[rows[source], column] = weight
            places[one.unit] = len(places)
        read = apply("Gather", values, np.array([places[x] for x in sources], np.int64), axis=1)
        sums = apply("Add", apply("MatMul", read, matrix), np.array([one.bias for one in stage]))
        values = apply("Concat", values, ACTIVATIONS[stage[0].activation].onnx(apply, sums), axis=1)
    last = np.array([places[one.unit] for one in program.outputs], np.int64)
    outputs = apply("Gather", values, last, axis=1)
    return apply("Softmax", outputs) if program.softmax else outputs


def _stages(sums: list[Sum]) -> list[list[Sum]]:
    """Runs of units with one activation, none of which reads another."""
    stages: list[list[Sum]] = []
    for one in sums:
        first = stages[-1][0] if stages else None
        if (
            first is None
            or one.activation != first.activation
            or any(source >= first.unit for _, source in one.terms)
        ):
            stages.append([])
        stages[-1].append(one)
    return stages

"""A model as an ONNX graph. It takes float32 rows, and computes and answers in float64."""

from typing import Any

import numpy as np

from neuroevo._model.model import Model
from neuroevo._model.program import description
from neuroevo.checks import InputError

_OPERATORS = {"tanh": "Tanh", "relu": "Relu", "softmax": "Softmax"}


def render(model: Model) -> bytes:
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

    def activated(function: object, sums: str) -> str:
        if function == "logistic":
            return apply("Add", apply("Mul", apply("Tanh", apply("Mul", sums, 0.5)), 0.5), 0.5)
        return apply(_OPERATORS.get(str(function), "Identity"), sums)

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
    layers = [apply("Where", coded, apply("Cast", matches, to=TensorProto.DOUBLE), numbers)]
    for layer, matrix in zip(network.layers, network.matrices(), strict=True):
        sources = apply("Concat", *layers, axis=1) if network.shortcuts else layers[-1]
        sums = apply("Add", apply("MatMul", sources, matrix[:, :-1].T), matrix[:, -1])
        layers.append(
            activated(network.output if layer is network.layers[-1] else network.activation, sums)
        )
    apply("Add", apply("Mul", layers[-1], float(model.target_scale)), float(model.target_mean))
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

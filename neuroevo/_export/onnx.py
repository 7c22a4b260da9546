"""A network as the nodes of an ONNX graph, which compute in float64."""

from typing import Any

import numpy as np

from neuroevo._export.program import Program, Sum
from neuroevo._network.activations import ACTIVATIONS
from neuroevo.checks import InputError


class Builder:
    """A call adds a node and gives its result's name. An argument that is no name is a constant."""

    def __init__(self) -> None:
        try:
            import onnx
        except ImportError:
            raise InputError(
                "Exporting to ONNX needs its package: pip install '.[onnx]'."
            ) from None
        self._onnx = onnx
        self._nodes, self._constants = list[Any](), list[Any]()
        self._inputs, self._outputs = list[Any](), list[Any]()

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in arguments]
        result = f"v{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def columns(self, table: str, places: Any) -> str:
        return self("Gather", table, np.array(places, dtype=np.int64), axis=1)

    def widened(self, table: str) -> str:
        return self("Cast", table, to=self._onnx.TensorProto.DOUBLE)

    def input(self, name: str, columns: int, dtype: Any = np.float64) -> str:
        self._inputs.append(self._table(name, columns, dtype))
        return name

    def output(self, name: str, columns: int, table: str) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [table], [name]))
        self._outputs.append(self._table(name, columns, np.float64))

    def _table(self, name: str, columns: int, dtype: Any) -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, ["rows", columns])

    def serialised(self, description: list[str]) -> bytes:
        helper, parts = self._onnx.helper, (self._inputs, self._outputs, self._constants)
        model = helper.make_model(
            helper.make_graph(self._nodes, "neuroevo", *parts),
            producer_name="neuroevo",
            doc_string="\n".join(description),
            opset_imports=[helper.make_opsetid("", 17)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())


def network_nodes(node: Builder, program: Program, values: str, n_inputs: int) -> tuple[str, str]:
    """The names of the outputs and of any next memory. Memory comes from the input "memory".

    Each stage is one matrix product, whose units join `values`, the inputs, as further columns.
    """
    known = [*range(n_inputs), *(unit for unit, _ in program.memory)]
    places = {unit: place for place, unit in enumerate(known)}
    if program.memory:
        values = node("Concat", values, node.input("memory", len(program.memory)), axis=1)
    for stage in _stages(program.hidden + program.outputs):
        # A stage of constants reads any column, with weight 0, for its number of rows.
        sources = sorted({source for one in stage for _, source in one.terms}) or [0]
        rows = {source: row for row, source in enumerate(sources)}
        matrix = np.zeros((len(sources), len(stage)))
        for column, one in enumerate(stage):
            for weight, source in one.terms:
                matrix[rows[source], column] = weight
            places[one.unit] = len(places)
        read = node.columns(values, [places[x] for x in sources])
        sums = node("Add", node("MatMul", read, matrix), np.array([one.bias for one in stage]))
        values = node("Concat", values, ACTIVATIONS[stage[0].activation].onnx(node, sums), axis=1)
    outputs = node.columns(values, [places[one.unit] for one in program.outputs])
    kept = [places[unit] for _, unit in program.memory]
    memory = node.columns(values, kept) if kept else ""
    return node("Softmax", outputs) if program.softmax else outputs, memory


def add_memory_output(node: Builder, program: Program, memory: str) -> list[str]:
    """After the main output. It gives the lines that describe the memory."""
    if not program.memory:
        return []
    node.output("next_memory", len(program.memory), memory)
    return ['"memory" is zeros at the first step, and after that the last "next_memory".']


def _stages(sums: list[Sum]) -> list[list[Sum]]:
    """Runs of units with one activation, none of which reads another."""
    stages: list[list[Sum]] = []
    for one in sums:
        first = stages[-1][0] if stages else None
        if (
            first is None
            or one.activation != first.activation
            or any(first.unit <= source < one.unit for _, source in one.terms)
        ):
            stages.append([])
        stages[-1].append(one)
    return stages

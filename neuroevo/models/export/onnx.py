"""A network as the nodes of an ONNX graph."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from neuroevo.checks import InputError
from neuroevo.models.export.float32 import as_reals
from neuroevo.models.export.program import Program, Sum
from neuroevo.networks.activations import ACTIVATIONS

_ABOUT_MEMORY = '"memory" is zeros at the first step, and after that the last "next_memory".'


class Builder:
    """Builds an ONNX graph. Calling it adds a node, and returns the name of the node's result.

    An argument that is not such a name becomes a constant.
    """

    def __init__(self, float32: bool) -> None:
        try:
            import onnx
        except ImportError:
            raise InputError(
                "Exporting to ONNX needs its package: pip install '.[onnx]'."
            ) from None
        self._onnx, self.float32 = onnx, float32
        self._real = np.float32 if float32 else np.float64
        self._nodes, self._constants = list[Any](), list[Any]()
        self._inputs, self._outputs = list[Any](), list[Any]()

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in arguments]
        result = f"v{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = as_reals(array, self.float32)
            if array.ndim == 1:  # Else OpenCV 4 turns a table of one row into a vector.
                array = array[None]
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def columns(self, table: str, places: Any) -> str:
        return self("Gather", table, np.array(places, dtype=np.int64), axis=1)

    def reals(self, table: str) -> str:
        """Cast a table to the type that the graph computes in."""
        return self("Cast", table, to=self._kind(self._real))

    def input(self, name: str, columns: int, float32: bool = False) -> str:
        """Declare an input. With `float32` it has that type, even in a float64 graph."""
        self._inputs.append(self._table(name, columns, np.float32 if float32 else self._real))
        return self.reals(name) if float32 and not self.float32 else name

    def output(self, name: str, columns: int, table: str) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [table], [name]))
        self._outputs.append(self._table(name, columns, self._real))

    def _table(self, name: str, columns: int, dtype: Any) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._kind(dtype), ["rows", columns])

    def _kind(self, dtype: Any) -> Any:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def serialised(self, description: list[str], program: Program, memory: str) -> bytes:
        """Add the next memory as the last output, if there is one, and return the whole file."""
        if program.memory:
            self.output("next_memory", len(program.memory), memory)
            description = [*description, _ABOUT_MEMORY]
        helper, parts = self._onnx.helper, (self._inputs, self._outputs, self._constants)
        model = helper.make_model(
            helper.make_graph(self._nodes, "neuroevo", *parts),
            producer_name="neuroevo",
            doc_string="\n".join(description),
            opset_imports=[helper.make_opsetid("", 17)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())


def network_nodes(
    node: Builder, program: Program, values: str, inputs: Iterable[int]
) -> tuple[str, str]:
    """Add the network's nodes, and return the names of its outputs and of any next memory.

    `values` has a column for each unit in `inputs`, which must not be empty. Each stage is one
    matrix product, whose units join those as further columns.
    """
    known = [*inputs, *(unit for unit, _ in program.memory)]
    places = {unit: place for place, unit in enumerate(known)}
    if program.memory:
        values = node("Concat", values, node.input("memory", len(program.memory)), axis=1)
    for stage in _stages(program.hidden + program.outputs):
        # A stage of constants reads any column, with weight 0, for its number of rows.
        sources = sorted({source for one in stage for _, source in one.terms}) or known[:1]
        rows = {source: row for row, source in enumerate(sources)}
        matrix = np.zeros((len(sources), len(stage)))
        for column, one in enumerate(stage):
            for weight, source in one.terms:
                matrix[rows[source], column] = weight
            places[one.unit] = len(places)
        read = node.columns(values, [places[x] for x in sources])
        sums = node("Add", node("MatMul", read, matrix), np.array([one.bias for one in stage]))
        if not node.float32:  # OpenCV 5.1 drops a float64 activation straight after its sums.
            sums = node.columns(sums, range(len(stage)))
        values = node("Concat", values, ACTIVATIONS[stage[0].activation].onnx(node, sums), axis=1)
    outputs = node.columns(values, [places[one.unit] for one in program.outputs])
    kept = [places[unit] for _, unit in program.memory]
    memory = node.columns(values, kept) if kept else ""
    if program.softmax:
        outputs = _softmax(node, outputs, len(program.outputs))
    return outputs, memory


def _softmax(node: Builder, sums: str, count: int) -> str:
    if node.float32:
        return node("Softmax", sums, axis=1)
    # In float64, OpenCV 5.1 has no Softmax, and its reductions mix the rows up.
    largest = node("Max", *(node.columns(sums, [k]) for k in range(count)))
    powers = node("Exp", node("Sub", sums, node.columns(largest, [0] * count)))
    totals = node("MatMul", powers, np.ones((count, 1)))
    return node("Div", powers, node.columns(totals, [0] * count))


def _stages(sums: list[Sum]) -> list[list[Sum]]:
    """Group the units into runs with one activation, in which no unit reads another."""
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

"""A model, and its file."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from neuroevo.models.control.policy import unpack_policy
from neuroevo.models.data import as_c, as_onnx, as_python
from neuroevo.models.data.columns import Column
from neuroevo.models.data.inputs import readings
from neuroevo.models.data.notation import Notation
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export.float32 import check_float32
from neuroevo.models.export.program import live_program
from neuroevo.models.export.request import checked_request
from neuroevo.storage.archive import read_archive, write_archive
from neuroevo.storage.atomic import atomic_write
from neuroevo.storage.networks import is_first_layout, pack_network, unpack_network


@dataclass(frozen=True)
class Model(Predictor):
    """A trained network, the columns that feed it, and the meaning of its outputs.

    Attributes:
        columns: The training table's columns, in its order, without the target.
        classes: The label of each output; empty for regression.
        target: The name of what is predicted.
        target_mean, target_scale: A regression predicts output * scale + mean.

    >>> from neuroevo import Network
    >>> model = Model(Network([1, 1], weights=[2.0, 0.0]), (Column("x", fill=5.0, mean=1.0),))
    >>> model.predict([[3.0], [None]])
    array([4., 8.])
    """

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `load` reads."""
        layout, arrays = pack_network(self.network)
        columns = list(map(_packed, self.columns))
        first = is_first_layout(layout) and not any("notation" in x for x in columns)
        header = {**vars(self), "network": layout, "columns": columns}
        write_archive(path, "model", 1 if first else 2, header, arrays)

    def export(
        self,
        path: str | PathLike[str],
        format: str,
        *,
        name: str | None = None,
        float32: bool = False,
        force: bool = False,
    ) -> None:
        """Write the model as "onnx", as one "c" file, or as one "python" file.

        Args:
            name: What the names in a C file begin with; by default "neuroevo".
            float32: Whether to use single precision throughout. It is refused if that would
                change the answers.
            force: Whether to replace a file that is not an export.
        """
        options = checked_request(self.network, path, format, name, float32, force)
        content = {"c": as_c, "onnx": as_onnx, "python": as_python}[format].render(self, options)
        if options.float32:
            answers = [(self.target_mean, self.target_scale)]
            check_float32(live_program(self.network), readings(self), answers)
        with atomic_write(path) as file:
            file.write(content)


def _packed(column: Column) -> dict[str, Any]:
    """Turn a column into plain values. A default notation is left out, as version 1 has none."""
    fields = dataclasses.asdict(column)
    if column.notation == Notation():
        del fields["notation"]
    return fields


def _unpacked(fields: dict[str, Any]) -> Column:
    notation = Notation(**fields.pop("notation", {}))
    return Column(**fields, notation=notation)


def load(path: str | PathLike[str]) -> Any:
    """Read a `Model` or `Policy` from a file or a folder of `neuroevo train`. No code is run."""
    path = Path(path, "model.npz") if Path(path).is_dir() else path
    with read_archive(path, "model", 2) as (header, arrays):
        if "policy" in header:
            return unpack_policy(header, arrays)
        return Model(
            unpack_network(header["network"], arrays),
            tuple(map(_unpacked, header["columns"])),
            tuple(header["classes"]),
            str(header["target"]),
            float(header["target_mean"]),
            float(header["target_scale"]),
        )

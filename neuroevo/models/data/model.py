"""A network with all that it needs to answer for raw rows, and its file."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.data.columns import Column
from neuroevo.models.data.export import ModelExport
from neuroevo.models.data.notation import Notation, folded
from neuroevo.models.data.whole import WholeModel, WholeModelExport
from neuroevo.networks.fixed_point import checked_wholes
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network, bits_of
from neuroevo.storage.archive import Arrays, write_archive
from neuroevo.storage.networks import model_version, pack_network, unpack_network

_VALUES_AT_ONCE = 10_000_000


@dataclasses.dataclass(frozen=True)
class Model:
    """A trained network with its preprocessing, which predicts from the raw rows of a table.

    `neuroevo train` saves a model, and `load` reads it. An estimator's `to_model()` and a problem's
    `model(network)` also return one. A model is immutable; `dataclasses.replace` makes a new one.

    Attributes:
        network: The `Network` or `Graph`. It takes the inputs that `columns` make of a raw row.
        columns: A `Column` for each column of the training table, in order, without the target.
        classes: The label of each output. It is empty for a regression.
        target: The name of the column that the model predicts.
        target_mean, target_scale: A regression predicts `output * target_scale + target_mean`.

    >>> from neuroevo import Network
    >>> model = Model(Network([1, 1], weights=[2.0, 0.0]), (Column("x", fill=5.0, mean=1.0),))
    >>> model.predict([[3.0], [None]])
    array([4., 8.])
    """

    network: Network | Graph
    columns: tuple[Column, ...]
    classes: tuple[Any, ...] = ()
    target: str = "target"
    target_mean: float = 0.0
    target_scale: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network | Graph) or self.network.scaling is not None:
            raise InputError(f"A model needs a Network or a Graph, unscaled; not {self.network!r}.")
        sizes = self.network.n_inputs, self.network.n_outputs
        if len(self.input_names) != sizes[0] or len(self.classes) not in (0, sizes[-1]):
            raise InputError(
                f"The network's ends, {list(sizes)}, do not fit {len(self.input_names)} inputs "
                f"and {len(self.classes)} classes. It needs one output for each class."
            )
        if not all(isinstance(label, str | int | float) for label in self.classes):
            raise InputError("A model's classes must be plain text or numbers.")
        numbers = (self.network.weights, self.target_mean, self.target_scale)
        if not all(np.isfinite(x).all() for x in numbers):
            raise InputError("A model's weights and scales must be finite.")
        if bits_of(self.network) and self.target_scale < 0:
            raise InputError(f"With bits, target_scale must be positive, not {self.target_scale}.")

    @property
    def input_names(self) -> list[str]:
        """The name of each of the network's inputs. A text column has one for each category."""
        return [name for column in self.columns for name in column.input_names]

    @property
    def used_columns(self) -> list[Column]:
        """The columns that were not left out in training. An export takes a value for each."""
        return [column for column in self.columns if column.kind != "unused"]

    @property
    def live_columns(self) -> list[Column]:
        """The columns that the network's live links still read. `predict` needs only these."""
        owners = [column for column in self.columns for _ in column.input_names]
        network = self.network
        if isinstance(network, Network) and network.bits:  # A weight may have been rounded to 0.
            network = network.without(np.flatnonzero(network.rounded_weights == 0))
        live = np.flatnonzero(network.live_units[: len(owners)])
        return list(dict.fromkeys(owners[unit] for unit in live))

    def outputs(self, X: Any) -> Floats:
        """Return the class probabilities or the predicted values, of the shape (rows, outputs).

        Args:
            X: The raw rows, as for `predict`.
        """
        if bits_of(self.network):
            whole = WholeModel(self)
            return whole.answers(whole.outputs(whole.inputs(self._codes(X))))
        rows, values = self._raw(X)
        outputs = np.empty((rows, self.network.n_outputs))
        answer: Callable[[Floats], Floats] = self.network
        step = max(1, _VALUES_AT_ONCE // len(self.network.live_units))
        if isinstance(self.network, Graph) and self.network.carries_memory():
            answer, step = self.network.run, max(1, rows)
        for start in range(0, rows, step):
            blank = np.full(min(step, rows - start), np.nan)
            parts = [
                column.inputs(values[column][start : start + step] if column in values else blank)
                for column in self.used_columns
            ]
            outputs[start : start + step] = answer(np.hstack(parts))
        return outputs * self.target_scale + self.target_mean

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label or a predicted value for each row.

        The result has the shape (rows,), or (rows, outputs) for a regression with several targets.

        Args:
            X: The raw rows. The columns of a data frame or a dict are matched by name. An array or
                a list of rows must follow the order of `columns`, or of `used_columns`. None and
                NaN are missing values. If the network has memory, the rows are the steps of one
                sequence.
        """
        if bits_of(self.network):
            whole = WholeModel(self)
            outputs = whole.outputs(whole.inputs(self._codes(X)))
            outputs = outputs if whole.is_decided_by_sums else whole.answers(outputs)
        else:
            outputs = self.outputs(X)
        if self.classes:
            return np.asarray(np.array(self.classes)[outputs.argmax(axis=1)])
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def whole_inputs(self, X: Any) -> NDArray[np.int32]:
        """Convert raw rows to the fixed-point inputs of the C export of a network with `bits`.

        Args:
            X: The raw rows, as for `predict`.

        Returns:
            An int32 array with a row for each row of `X`, and a column for each of `used_columns`.
        """
        return WholeModel(self).inputs(self._codes(X)).astype(np.int32)

    def whole_outputs(self, inputs: ArrayLike) -> NDArray[np.int32]:
        """Return exactly the outputs of the C export of a network with `bits`, to test a device.

        Python and C share this arithmetic, for models and for policies:

        - An input or a hidden unit has 16 bits, in steps of 1/256. It saturates just short of ±128.
        - A weight is a whole number within ±(2^(bits-1) - 1), times the scale of its unit. A weight
          beyond ±255 counts as ±255.
        - A unit's scale has steps of 1/4096. With 2 bits, weights below 0.7 of the unit's mean
          magnitude become 0, and the scale is the mean magnitude of the others. With more bits, the
          scale is chosen to reach the largest weight. With 3, 4 and 5 bits, however, it is at most
          0.8, 0.43 and 0.23 of the weights' root mean square.
        - A bias has steps of 1/256, and lies within ±2,047.
        - "relu" and "identity" round a unit's sum down to a step of 1/256. Any other activation,
          including your own, is a lookup table for the sums within ±16. Between the sums 0 and 1,
          the table has 16 steps for 2 and 3 bits, 32 for 4 and 5 bits, and otherwise 64.
        - An output's sum is exact, within ±2,047.

        No input can make a sum overflow. A unit with hundreds of links gets a coarser scale if it
        needs one. The export also checks the worst case, and refuses a network in which the
        magnitudes of one unit's weights add up to about 65,000.

        Args:
            inputs: One row or several rows of whole numbers, as `whole_inputs` returns them.

        Returns:
            An int32 array of the shape (outputs,) for one row, or else (rows, outputs).
        """
        whole, rows = WholeModel(self), checked_wholes(inputs, len(self.used_columns))
        outputs = whole.outputs(np.atleast_2d(rows)).astype(np.int32)
        return outputs if rows.ndim == 2 else outputs[0]

    def save(self, path: str | PathLike[str]) -> None:
        """Save the model to a file that `neuroevo.load` reads. The file holds no pickle.

        Args:
            path: The file to write, usually ending in ".npz". An existing file is replaced.
        """
        layout, arrays = pack_network(self.network)
        columns = list(map(_packed, self.columns))
        version = max(model_version(layout), 1 + any("notation" in x for x in columns))
        header = {**vars(self), "network": layout, "columns": columns}
        write_archive(path, "model", version, header, arrays)

    def export(
        self,
        path: str | PathLike[str],
        format: str,
        *,
        name: str | None = None,
        float32: bool = False,
        force: bool = False,
    ) -> None:
        """Write the model as one file that runs without neuroevo.

        The file includes the scaling, and describes its own inputs and outputs. A network with
        `bits` can be written only as C, which then computes in whole numbers.

        Args:
            path: The file to write. An earlier export or an empty file there is replaced.
            format: "c" for C99, "python" for Python that needs no packages, or "onnx".
            name: The prefix of the names in a C file, as in `pump_predict`. None means "neuroevo".
            float32: Whether C or ONNX computes in single precision. The export is refused if that
                would change the answers.
            force: Whether to replace a file that is not an export.
        """
        export = WholeModelExport(self) if bits_of(self.network) else ModelExport(self)
        export.write(path, format, name, float32, force)

    def _codes(self, X: Any) -> Floats:
        """Read raw rows as numbers, (rows, used columns). A column that is not live is all NaN."""
        rows, values = self._raw(X)
        blank = np.full(rows, np.nan)
        return np.column_stack(
            [x.codes(values[x]) if x in values else blank for x in self.used_columns]
        )

    def _raw(self, X: Any) -> tuple[int, dict[Column, NDArray[Any]]]:
        """Return the number of rows in `X`, and the raw values of each live column."""
        live = dict.fromkeys(self.live_columns)
        if hasattr(X, "keys") and any(isinstance(name, str) for name in X.keys()):  # noqa: SIM118
            X = dict(X.items())
            names = {folded(name): name for name in X}
            keys = {c: c.name if c.name in X else names.get(folded(c.name)) for c in live}
            if absent := [column.name for column, key in keys.items() if key is None]:
                raise InputError(f"The data lacks {len(absent)} of the model's columns: {absent}.")
            values = {column: np.atleast_1d(off_device(X[key])) for column, key in keys.items()}
            lengths = set(map(len, values.values())) or {len(np.atleast_1d(X[next(iter(X))]))}
            if len(lengths) > 1:
                raise InputError(f"The columns differ in length: {sorted(lengths)}.")
            return lengths.pop(), values
        table = np.asarray(off_device(X), dtype=None if hasattr(X, "dtype") else object)
        for columns in (self.columns, self.used_columns):
            if table.ndim == 2 and table.shape[1] == len(columns):
                return len(table), {c: table[:, k] for k, c in enumerate(columns) if c in live}
        names_in_order = [column.name for column in self.columns]
        raise InputError(f"X must be rows of {names_in_order}, but has shape {table.shape}.")


def _packed(column: Column) -> dict[str, Any]:
    """Turn a column into plain values. A default notation is left out, as version 1 has none."""
    fields = dataclasses.asdict(column)
    if column.notation == Notation():
        del fields["notation"]
    return fields


def _unpacked(fields: dict[str, Any]) -> Column:
    notation = Notation(**fields.pop("notation", {}))
    return Column(**fields, notation=notation)


def unpack_model(header: Mapping[str, Any], arrays: Arrays) -> Model:
    """Rebuild a model from its file's header and arrays."""
    return Model(
        unpack_network(header["network"], arrays),
        tuple(map(_unpacked, header["columns"])),
        tuple(header["classes"]),
        str(header["target"]),
        float(header["target_mean"]),
        float(header["target_scale"]),
    )


def plain_model(network: Any, rows: Floats, names: Any, classes: Iterable[Any]) -> Model:
    """Return a model that takes rows like these as they are, and fills gaps with their medians."""
    names = names or [f"x{k}" for k in range(rows.shape[1])]
    medians = zip(names, np.median(rows, axis=0).tolist(), strict=True)
    return Model(network, tuple(Column(str(name), fill=x) for name, x in medians), tuple(classes))

"""A network with all that it needs to answer for raw rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.arrays import off_device
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.data.columns import Column
from neuroevo.models.data.notation import folded
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network

_VALUES_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class Predictor:
    """The fields and the predictions of a `Model`, which is all that the exports need of one."""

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

    @property
    def input_names(self) -> list[str]:
        """A name for each of the network's inputs."""
        return [name for column in self.columns for name in column.input_names]

    @property
    def used_columns(self) -> list[Column]:
        """The columns that give the network an input. The exports take one value for each."""
        return [column for column in self.columns if column.kind != "unused"]

    @property
    def live_columns(self) -> list[Column]:
        """The columns that a link still reads. `predict` needs only these."""
        owners = [column for column in self.columns for _ in column.input_names]
        live = np.flatnonzero(self.network.live_units[: len(owners)])
        return list(dict.fromkeys(owners[unit] for unit in live))

    def outputs(self, X: Any) -> Floats:
        """Class probabilities or predicted values, (rows, outputs).

        `X` is a data frame or a dict, whose columns are matched by name; or rows of raw values, in
        the order of `columns` or of `used_columns`. If the network has memory, the rows are the
        steps of one sequence.
        """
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
        """A label or a value for each row of `X`, which is as for `outputs`."""
        outputs = self.outputs(X)
        if self.classes:
            return np.asarray(np.array(self.classes)[outputs.argmax(axis=1)])
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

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

"""How a table's raw columns become a network's inputs."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.data.notation import Notation, as_float, folded
from neuroevo.networks.fixed_point import on_binary_grid

MAX_CATEGORIES = 40
_PLAIN = Notation()


@dataclass(frozen=True)
class Column:
    """The preprocessing of one column of a table, which turns raw values into a network's inputs.

    Attributes:
        name: The column's name in the table's header.
        kind: "number" gives one standardised input. "category" gives one input of 0 or 1 for each
            of `categories` (one-hot encoding). "unused" gives no input.
        fill: The raw number that replaces a missing value.
        mean, scale: The input for a number is `(value - mean) / scale`.
        categories: The known values of a text column, spelled as `folded` returns them, so that ""
            stands for a missing value. An unknown value sets all of the column's inputs to 0.
        notation: How the training table wrote its values. New values are read in the same way.
    """

    name: str
    kind: str = "number"
    fill: float = 0.0
    mean: float = 0.0
    scale: float = 1.0
    categories: tuple[str, ...] = ()
    notation: Notation = _PLAIN

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(self.categories))
        numbers = (self.fill, self.mean, self.scale)
        if (
            self.kind not in ("number", "category", "unused")
            or not all(isinstance(text, str) for text in (self.name, *self.categories))
            or not isinstance(self.notation, Notation)
            or not (all(map(math.isfinite, numbers)) and self.scale > 0)
        ):
            raise InputError(f"The column {self.name!r} has a wrong kind, name, scale or notation.")

    @classmethod
    def fit(cls, name: str, values: NDArray[Any]) -> Column:
        """Return a column whose preprocessing is fitted to training values.

        Numbers are standardised, and a missing number gets the median. Of the values of a text
        column, the 40 commonest each get an input.

        Args:
            name: The column's name in the table's header.
            values: The training values, (rows,). An array with a numeric dtype gives a column of
                numbers, and any other array gives a column of categories.
        """
        if values.dtype.kind not in "fiu":
            counts = Counter(map(folded, values))
            commonest = sorted(counts, key=lambda text: (counts[text], text))[-MAX_CATEGORIES:]
            return cls(name, "category", categories=tuple(sorted(commonest)))
        from sklearn.preprocessing import StandardScaler

        numbers = values.astype(float)
        is_missing = np.isnan(numbers)
        fill = 0.0 if is_missing.all() else float(np.nanmedian(numbers))
        scaler = StandardScaler().fit(np.where(is_missing, fill, numbers)[:, None])
        return cls(name, "number", fill, float(scaler.mean_[0]), float(scaler.scale_[0]))

    def for_whole_numbers(self) -> Column:
        """Return a copy whose scale is a power of two, and whose mean is in sixteenths of that.

        A model with `bits` standardises its columns in whole numbers. With such a column, the model
        gives its network exactly the inputs that the network saw in training, and the C file is
        smaller. With other scales, about one input in fifty moves by one step.

        `neuroevo train` and the estimators do this rounding for you. If you build a `Model`
        yourself, call this method before you compute the training inputs.
        """
        mean, scale = on_binary_grid(np.array([self.mean]), np.array([self.scale]))
        return replace(self, mean=mean.item(), scale=scale.item())

    @property
    def input_names(self) -> list[str]:
        """The name of each input that this column gives to the network."""
        if self.kind == "category":
            return [f"{self.name} = {category or '(missing)'}" for category in self.categories]
        return [self.name] if self.kind == "number" else []

    def codes(self, values: NDArray[Any]) -> Floats:
        """Return raw values as the floating-point C and ONNX exports take them, (rows,).

        A number stays unscaled, and is NaN if it is missing. A category becomes its index in
        `categories`, or -1 if it is unknown.

        Args:
            values: An array of the column's raw values, (rows,).
        """
        if self.kind == "category":
            places = {folded(category): k for k, category in enumerate(self.categories)}
            places |= {category: k for k, category in enumerate(self.categories)}
            return np.array([places.get(self.notation.text(x), -1) for x in values], dtype=float)
        if values.dtype.kind not in "fiub":
            values = np.array([self._number(value) for value in values])
        # The markers take the values' own type, since float32 rounds one such as -999.9.
        if self.notation.missing_numbers:
            markers = np.array(self.notation.missing_numbers, np.result_type(values, np.float32))
            values = np.where(np.isin(values, markers), np.nan, values)
        if np.isinf(values).any():
            raise InputError(f"The column {self.name!r} has an infinite value. Fix or clear it.")
        return values.astype(float)

    def _number(self, value: object) -> float:
        notation, number = self.notation, self.notation.number(value)
        if not (notation.decimal or notation.unit or notation.dates) and isinstance(value, str):
            # With no decimal mark to go by, "1,000" is unclear.
            number = number if number and math.isnan(number) else as_float(value)
        if number is None:
            kind = "dates" if notation.dates else "numbers"
            unit = f" in {notation.unit}" if notation.unit else ""
            raise InputError(f"The column {self.name!r} must hold {kind}{unit}, not {value!r}.")
        return number

    def inputs(self, values: NDArray[Any]) -> Floats:
        """Return the network's inputs for this column, of the shape (rows, inputs).

        Args:
            values: An array of the column's raw values, (rows,).
        """
        codes = self.codes(values)[:, None]
        if self.kind == "category":
            return np.asarray(codes == np.arange(len(self.categories)), dtype=float)
        return (np.where(np.isnan(codes), self.fill, codes) - self.mean) / self.scale

"""Choose the writer of a model's export."""

import warnings
from os import PathLike

from neuroevo._export.options import options_of
from neuroevo._files.atomic import atomic_write
from neuroevo._files.networks import check_is_data
from neuroevo._model import as_c, as_onnx, as_python
from neuroevo._model.predictor import Predictor

# Float32 is off by up to this share of a value. Past a thousandth of the spread, answers change.
_ROUNDING, _HARMLESS = 2.0**-24, 1e-3


def write_export(
    model: Predictor, path: str | PathLike[str], format: str, name: str | None, float32: bool
) -> None:
    options = options_of(format, name, float32)
    check_is_data(model.network, "exported")
    if format == "c":
        content = as_c.render(model, options)
    elif format == "onnx":
        content = as_onnx.render(model, options.float32)
    else:
        content = as_python.render(model)
    if format == "onnx" or options.float32:
        _warn_of_rounding(model)
    with atomic_write(path) as file:
        file.write(content)


def _warn_of_rounding(model: Predictor) -> None:
    numbers = (column for column in model.live_columns if column.kind == "number")
    coarse = [x.name for x in numbers if _ROUNDING * abs(x.mean) > _HARMLESS * x.scale]
    if coarse:
        warnings.warn(
            f"This export takes float32, whose seven digits cannot tell the values of {coarse} "
            "apart, so its answers may differ from the model's. Subtract a starting value from "
            "each and train again, or export as C in double precision.",
            stacklevel=4,
        )

"""Choose the writer of a model's export."""

from os import PathLike

from neuroevo._export.options import options_of
from neuroevo._files.atomic import atomic_write
from neuroevo._files.networks import check_is_data
from neuroevo._model import as_c, as_onnx, as_python
from neuroevo._model.predictor import Predictor


def write_export(
    model: Predictor, path: str | PathLike[str], format: str, name: str | None, float32: bool
) -> None:
    options = options_of(format, name, float32)
    check_is_data(model.network, "exported")
    if format == "c":
        content = as_c.render(model, options)
    elif format == "onnx":
        content = as_onnx.render(model)
    else:
        content = as_python.render(model)
    with atomic_write(path) as file:
        file.write(content)

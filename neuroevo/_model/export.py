"""Choose the writer of a model's export."""

from os import PathLike

from neuroevo import checks
from neuroevo._files.atomic import atomic_write
from neuroevo._files.networks import check_is_data
from neuroevo._model import as_c, as_onnx, as_python
from neuroevo._model.predictor import Predictor


def write_export(
    model: Predictor, path: str | PathLike[str], format: str, name: str | None, float32: bool
) -> None:
    writers = {"onnx": as_onnx.render, "c": as_c.render, "python": as_python.render}
    check_is_data(model.network, "exported")
    content = writers[checks.choice("format", format, writers)](model)
    with atomic_write(path) as file:
        file.write(content)

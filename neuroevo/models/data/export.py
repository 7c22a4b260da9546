"""Choose the writer of a model's export."""

from os import PathLike

from neuroevo.models.data import as_c, as_onnx, as_python
from neuroevo.models.data.inputs import readings
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export.options import Options
from neuroevo.models.export.program import live_program
from neuroevo.models.export.replay import check_float32
from neuroevo.models.export.target import check_target
from neuroevo.storage.atomic import atomic_write
from neuroevo.storage.networks import check_is_data


def write_export(
    model: Predictor, path: str | PathLike[str], options: Options, force: bool
) -> None:
    check_is_data(model.network, "exported")
    check_target(path, force)
    if options.format == "c":
        content = as_c.render(model, options)
    elif options.format == "onnx":
        content = as_onnx.render(model, options.float32)
    else:
        content = as_python.render(model)
    if options.float32:
        answers = [(model.target_mean, model.target_scale)]
        check_float32(live_program(model.network), readings(model), answers)
    with atomic_write(path) as file:
        file.write(content)

"""The command `neuroevo export`, which writes a model as ONNX, C or Python."""

import argparse
from pathlib import Path

from neuroevo import InputError
from neuroevo_experiments._cli.loading import load_one


def run(arguments: argparse.Namespace) -> None:
    """Export the model, and say what was written."""
    model, out = load_one(arguments.model), Path(arguments.out)
    source = Path(arguments.model).resolve()
    if out.resolve() in (source, source / "model.npz") and not out.is_dir():
        raise InputError(f"--out {out} is the model itself. Name a new file.")
    options = {name: getattr(arguments, name) for name in ("name", "float32", "force")}
    model.export(out, arguments.format, **options)
    print(
        f"Wrote {out}: {model.network.n_weights:,} links. It describes its own inputs and outputs."
    )
    if arguments.format == "onnx":
        import onnx

        first = onnx.load_from_string(out.read_bytes()).graph.input[0]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(first.type.tensor_type.elem_type)
        print(f"Give {first.name!r} as {dtype}.")

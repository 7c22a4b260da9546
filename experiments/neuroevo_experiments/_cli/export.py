"""`neuroevo export`"""

import argparse
from pathlib import Path

from neuroevo import InputError
from neuroevo_experiments._cli.inputs import model_at, model_file


def run(arguments: argparse.Namespace) -> int:
    model, out = model_at(arguments.model), Path(arguments.out)
    if out.is_dir() or out.resolve() == model_file(arguments.model).resolve():
        raise InputError(f"--out {out} is a folder or the model itself. Name a new file.")
    model.export(out, arguments.format)
    print(
        f"Wrote {out}: {model.network.n_weights:,} links. It describes its own inputs and outputs."
    )
    return 0

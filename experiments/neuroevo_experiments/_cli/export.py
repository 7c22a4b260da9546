"""`neuroevo export`"""

import argparse
import sys
import warnings
from pathlib import Path

from neuroevo import InputError, load


def run(arguments: argparse.Namespace) -> int:
    model, out = load(arguments.model), Path(arguments.out)
    source = Path(arguments.model).resolve()
    if out.is_dir() or out.resolve() in (source, source / "model.npz"):
        raise InputError(f"--out {out} is a folder or the model itself. Name a new file.")
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        model.export(out, arguments.format, name=arguments.name, float32=arguments.float32)
    for warning in caught:
        print(f"neuroevo: warning: {warning.message}", file=sys.stderr)
    print(
        f"Wrote {out}: {model.network.n_weights:,} links. It describes its own inputs and outputs."
    )
    return 0

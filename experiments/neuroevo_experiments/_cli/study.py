"""`neuroevo study`"""

import argparse
from pathlib import Path

import matplotlib

from neuroevo_experiments._study.study import Study

_FORMATS = {
    "evaluations": "{:,.0f}",
    "train_loss": "{:.2e}",
    "test_score": "{:.3f}",
    "test_sd": "{:.3f}",
    "weights": "{:g}",
    "seconds": "{:.3f}",
}


def run(arguments: argparse.Namespace) -> int:
    matplotlib.use("agg")
    overrides = {"seeds": arguments.seeds, "first_seed": arguments.first_seed}
    study = Study.load(arguments.study, **{k: v for k, v in overrides.items() if v is not None})
    if study.description:
        print(study.description, flush=True)
    summary = study.run(arguments.out, progress=True).summary()
    formatters = {column: form.format for column, form in _FORMATS.items()}
    print("\n" + summary.to_string(formatters=formatters, na_rep="-"))
    print(f"\nMedians of {len(study.seeds)} seeds, but test_score (accuracy or R2) is their mean.")
    print(f"Runs:    {Path(arguments.out, 'runs.csv')}")
    print(f"Figures: {Path(arguments.out, 'figures')}")
    return 0

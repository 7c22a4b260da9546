"""The command `neuroevo predict`, which writes a model's answers for a table."""

import argparse
import dataclasses
import sys

import pandas as pd

from neuroevo import InputError, Policy
from neuroevo_experiments._cli.loading import load_one
from neuroevo_experiments._files import csv_text
from neuroevo_experiments._tables.examples import inputs_for
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table

_FAR = 50  # This is in standard deviations.


def run(arguments: argparse.Namespace) -> None:
    """Print the answers as CSV, and any doubts about the rows to standard error."""
    model = load_one(arguments.model)
    if isinstance(model, Policy):
        raise InputError(f"{arguments.model} is a policy. Use neuroevo play.")
    names, usual = [column.name for column in model.columns], model.columns[0].notation
    # A marker that only some columns have is a true value in the others.
    shared = [x for x in usual.missing if all(x in y.notation.missing for y in model.columns)]
    usual = dataclasses.replace(usual, missing=tuple(shared))
    reading = ReadOptions.among(vars(arguments))
    table = Table(arguments.data, reading, names, every_row=True, usual=usual)
    for note in table.notes:
        print(note, file=sys.stderr)
    inputs = inputs_for(model.columns, model.live_columns, table)
    for column in model.live_columns:
        values = inputs[column.name].to_numpy()
        if column.kind == "category":
            count, what = (column.codes(values) < 0).sum(), "none of the trained categories."
        else:
            # A scale of exactly 1 is that of a column which was never standardised.
            count = (abs(column.inputs(values)) > _FAR).sum() if column.scale != 1 else 0
            what = "a value far from all trained ones. If it stands for none, give --missing."
        if count:
            print(f"{column.name}: {count} row(s) have {what}", file=sys.stderr)
    outputs = model.outputs(inputs.assign(**{"": 0}))  # A model may read no column at all.
    if model.classes:
        answers = pd.DataFrame(outputs.round(8), columns=[f"p({x})" for x in model.classes])
        answers.insert(0, "prediction", [model.classes[k] for k in outputs.argmax(axis=1)])
    else:
        names = ["prediction", *(f"prediction {k + 1}" for k in range(1, outputs.shape[1]))]
        answers = pd.DataFrame(outputs, columns=names)
    sys.stdout.buffer.write(csv_text(answers).encode())

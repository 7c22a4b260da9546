"""`neuroevo predict`"""

import argparse
import sys

import pandas as pd

from neuroevo import InputError, Policy, load
from neuroevo_experiments._cli.inputs import table_at
from neuroevo_experiments._files import csv_text
from neuroevo_experiments._tables.examples import inputs_for


def run(arguments: argparse.Namespace) -> int:
    model = load(arguments.model)
    if isinstance(model, Policy):
        raise InputError(f"{arguments.model} is a policy. Use neuroevo play.")
    names, usual = [column.name for column in model.columns], model.columns[0].notation
    table = table_at(arguments.data, arguments, names, every_row=True, usual=usual)
    for note in table.notes:
        print(note, file=sys.stderr)
    inputs = inputs_for(model.columns, model.live_columns, table)
    for column in model.live_columns:
        if column.kind == "category":
            unseen = (column.codes(inputs[column.name].to_numpy()) < 0).sum()
            if unseen:
                print(
                    f"{column.name}: {unseen} row(s) have none of the trained categories.",
                    file=sys.stderr,
                )
    outputs = model.outputs(inputs.assign(**{"": 0}))  # A model may read no column at all.
    if model.classes:
        answers = pd.DataFrame(outputs.round(8), columns=[f"p({x})" for x in model.classes])
        answers.insert(0, "prediction", [model.classes[k] for k in outputs.argmax(axis=1)])
    else:
        names = ["prediction", *(f"prediction {k + 1}" for k in range(1, outputs.shape[1]))]
        answers = pd.DataFrame(outputs, columns=names)
    sys.stdout.buffer.write(csv_text(answers).encode())
    return 0

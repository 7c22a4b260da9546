"""`neuroevo compare`"""

import argparse
import json
import math
import sys

import numpy as np
import pandas as pd

from neuroevo import InputError
from neuroevo_experiments._cli.inputs import table_at
from neuroevo_experiments._statistics.ranks import Comparison, compare, too_few
from neuroevo_experiments._tables.results import Results


def run(arguments: argparse.Namespace) -> int:
    arguments.header = arguments.header is not False
    table = table_at(arguments.data, arguments, ())
    with table.blamed():
        methods, long = _names(arguments.methods), _names(arguments.long)
        results = Results(table, arguments.control, methods, long, arguments.transpose)
        frame, control = results.frame, results.control
        for note in table.notes + results.notes:
            print(note, file=sys.stderr if arguments.json else sys.stdout)
        if reason := too_few(*frame.shape):
            empty = {"aligned_friedman": None, "posthoc": None, "note": reason}
            print(json.dumps(empty) if arguments.json else reason)
            return 0
        _check_complete(frame)
        options = {name: getattr(arguments, name) for name in ("lower_is_better", "se", "alpha")}
        found = compare(frame, control, **options)
    print(
        _as_json(found, control)
        if arguments.json
        else _in_words(found, control, len(frame), arguments)
    )
    return 0


def _names(flag: str | None) -> list[str]:
    return [name.strip() for name in flag.split(",")] if flag else []


def _check_complete(frame: pd.DataFrame) -> None:
    for row, column in np.argwhere(~np.isfinite(frame.to_numpy(float)))[:1]:
        task = frame.index[row]
        place = f"the task {task!r}" if isinstance(task, str) else f"row {task}"
        raise InputError(
            f"{frame.columns[column]!r} has no result in {place}. Every method needs a finite one "
            "for every task: fill it in, delete the task, or choose others with --methods."
        )


def _as_json(found: Comparison, control: str) -> str:
    tests = found.tests.astype(object).where(found.tests < math.inf, None).to_dict("index")
    posthoc = {
        name: getattr(found, name).to_dict("index") for name in ("posthoc", "friedman_posthoc")
    }
    rest = {"mean_ranks": found.ranks.to_dict(), "critical_difference": found.critical_difference}
    return json.dumps({"control": control, **tests, **posthoc, **rest}, indent=2)


def _in_words(found: Comparison, control: str, tasks: int, arguments: argparse.Namespace) -> str:
    def shown(table: pd.DataFrame) -> str:
        return str(table.to_string(float_format="{:.4g}".format)) + "\n"

    alpha, differ = arguments.alpha, found.posthoc[found.posthoc["holm"] <= arguments.alpha]
    if found.tests["p"]["aligned_friedman"] > alpha:
        differ = differ[:0]
    claims = [
        f"{name} is {'better' if z > 0 else 'worse'} than {control}"
        for name, z in differ["z"].items()
    ]
    finding = "; ".join(claims) or "no difference is shown"
    lines = [
        f"{tasks} tasks of {', '.join(found.ranks.index)}; "
        f"{'lower' if arguments.lower_is_better else 'higher'} is better.\n",
        "Mean ranks (1 is best)",
        shown(found.ranks),
        "Do the methods differ at all?",
        shown(found.tests),
        f"Against {control}, by aligned ranks (z > 0 is better), with adjusted p-values",
        shown(found.posthoc),
        "The same by Friedman's ranks",
        shown(found.friedman_posthoc),
        f"By aligned ranks and Holm's method at {alpha:g}: {finding}.",
    ]
    if arguments.se == "standard":
        lines.append("The standard error of the literature is too lenient. Try --se conditional.")
    if tasks < 10:
        lines.append("With under 10 tasks, these p-values are rough.")
    return "\n".join(lines)

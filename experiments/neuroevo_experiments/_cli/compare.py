"""The command `neuroevo compare`, which tests a table of results for differences."""

import argparse
import json
import math
import sys

import numpy as np
import pandas as pd

from neuroevo import InputError
from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.pairs import folds_p
from neuroevo_experiments._statistics.ranks import Comparison, compare, permutation_tests, too_few
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.results import Results
from neuroevo_experiments._tables.table import Table

# With fewer tasks, the usual p-values are poor approximations.
_MANY_TASKS = 10


def run(arguments: argparse.Namespace) -> None:
    """Read the table, and print the tests and the finding."""
    arguments.header = arguments.header is not False
    table = Table(arguments.data, ReadOptions.among(vars(arguments)))
    with table.blamed():
        methods, long = _names(arguments.methods), _names(arguments.long)
        results = Results(table, arguments.control, methods, long, arguments.transpose)
        for note in table.notes + results.notes:
            print(note, file=sys.stderr if arguments.json else sys.stdout)
        if reason := too_few(*results.frame.shape):
            empty = {"aligned_friedman": None, "posthoc": None, "note": reason}
            print(json.dumps(empty) if arguments.json else reason)
        else:
            _check_complete(results.frame)
            print(answer(results.frame, results.control, arguments, results.folds))


def answer(frame: pd.DataFrame, control: str, arguments: argparse.Namespace, folds: int = 0) -> str:
    """Return what the command prints for a table of tasks, or of one task's `folds`, by methods."""
    options = {name: getattr(arguments, name) for name in ("lower_is_better", "se", "alpha")}
    found = compare(frame, control, **options)
    if has_few := len(frame) < _MANY_TASKS:
        found.tests["permutation_p"] = permutation_tests(frame)["p"]
    # One test decides. A finding from whichever of the tables shows one would often be false.
    rule, sure = "aligned ranks", found.posthoc["z"][found.posthoc["holm"] <= arguments.alpha]
    if found.tests.loc["aligned_friedman"].drop("statistic").max() > arguments.alpha:
        sure = sure[:0]
    if folds > 1:  # Rank tests would take the folds for independent.
        rule = "Nadeau and Bengio's t-test for folds"
        leads = frame.drop(columns=control).sub(frame[control], axis=0)
        adjusted = holm([folds_p(leads[name].to_numpy(float), folds) for name in leads])
        sure = leads.mean()[adjusted <= arguments.alpha] * (-1 if arguments.lower_is_better else 1)
    findings = {name: "better" if lead > 0 else "worse" for name, lead in sure.items()}
    if arguments.json:
        return _as_json(found, control, findings)
    claims = [f"{name} is {finding} than {control}" for name, finding in findings.items()]
    lines = [
        f"{len(frame)} tasks of {', '.join(found.ranks.index)}; "
        f"{'lower' if arguments.lower_is_better else 'higher'} is better.\n",
        "Mean ranks (1 is best)",
        _shown(found.ranks),
        "Do the methods differ at all?" + (" Trust permutation_p." if has_few else ""),
        _shown(found.tests),
        f"Against {control}, by aligned ranks (z > 0 is better), with adjusted p-values",
        _shown(found.posthoc),
        "The same by Friedman's ranks, for comparison with the literature",
        _shown(found.friedman_posthoc),
        f"By {rule} and Holm's method at {arguments.alpha:g}: "
        f"{'; '.join(claims) or 'no difference is shown'}.",
    ]
    if arguments.se == "standard":
        lines.append("The standard error of the literature is too lenient. Leave --se out.")
    return "\n".join(lines)


def _shown(table: pd.DataFrame) -> str:
    return str(table.to_string(float_format="{:.4g}".format)) + "\n"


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


def _as_json(found: Comparison, control: str, findings: dict[str, str]) -> str:
    tests = found.tests.astype(object).where(found.tests < math.inf, None).to_dict("index")
    posthoc = {
        name: getattr(found, name).to_dict("index") for name in ("posthoc", "friedman_posthoc")
    }
    rest = {"mean_ranks": found.ranks.to_dict(), "critical_difference": found.critical_difference}
    return json.dumps(
        {"control": control, "findings": findings, **tests, **posthoc, **rest}, indent=2
    )

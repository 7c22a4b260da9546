"""The command `neuroevo compare`, which tests a table of results for differences."""

import argparse
import json
import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from neuroevo import InputError
from neuroevo_experiments._cli.inputs import table_at
from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.pairs import folds_p
from neuroevo_experiments._statistics.ranks import Comparison, compare, permutation_tests, too_few
from neuroevo_experiments._tables.results import Results

# With fewer tasks, the usual p-values are poor approximations.
_MANY_TASKS = 10


def run(arguments: argparse.Namespace) -> int:
    """Read the table, print the tests and the finding, and return the exit status."""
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
        print(answer(frame, control, arguments, results.folds))
    return 0


def answer(frame: pd.DataFrame, control: str, arguments: argparse.Namespace, folds: int = 0) -> str:
    """Return what the command prints for a table of tasks, or of one task's `folds`, by methods."""
    options = {name: getattr(arguments, name) for name in ("lower_is_better", "se", "alpha")}
    found = compare(frame, control, **options)
    tests = found.tests
    if len(frame) < _MANY_TASKS:
        tests = tests.assign(permutation_p=permutation_tests(frame)["p"])
    # One test decides. A finding from whichever of the tables shows one would often be false.
    differ = found.posthoc[found.posthoc["holm"] <= arguments.alpha]
    if tests.loc["aligned_friedman"].drop("statistic").max() > arguments.alpha:
        differ = differ[:0]
    findings = {name: "better" if z > 0 else "worse" for name, z in differ["z"].items()}
    found, rule = replace(found, tests=tests), "aligned ranks"
    if folds > 1:
        rule = "Nadeau and Bengio's t-test for folds"
        leads = frame.drop(columns=control).sub(frame[control], axis=0)
        findings = _across_folds(
            -leads if arguments.lower_is_better else leads, folds, arguments.alpha
        )
    if arguments.json:
        return _as_json(found, control, findings)
    return _in_words(found, control, findings, rule, len(frame), arguments)


def _across_folds(leads: pd.DataFrame, folds: int, alpha: float) -> dict[str, str]:
    """Return the findings of a t-test for folds. Rank tests would take folds for independent."""
    adjusted = holm([folds_p(leads[name].to_numpy(float), folds) for name in leads])
    means = leads.mean()[adjusted <= alpha]
    return {name: "better" if mean > 0 else "worse" for name, mean in means.items()}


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


def _in_words(
    found: Comparison,
    control: str,
    findings: dict[str, str],
    rule: str,
    tasks: int,
    arguments: argparse.Namespace,
) -> str:
    def shown(table: pd.DataFrame) -> str:
        return str(table.to_string(float_format="{:.4g}".format)) + "\n"

    claims = [f"{name} is {finding} than {control}" for name, finding in findings.items()]
    lines = [
        f"{tasks} tasks of {', '.join(found.ranks.index)}; "
        f"{'lower' if arguments.lower_is_better else 'higher'} is better.\n",
        "Mean ranks (1 is best)",
        shown(found.ranks),
        "Do the methods differ at all?" + (" Trust permutation_p." if tasks < _MANY_TASKS else ""),
        shown(found.tests),
        f"Against {control}, by aligned ranks (z > 0 is better), with adjusted p-values",
        shown(found.posthoc),
        "The same by Friedman's ranks, for comparison with the literature",
        shown(found.friedman_posthoc),
        f"By {rule} and Holm's method at {arguments.alpha:g}: "
        f"{'; '.join(claims) or 'no difference is shown'}.",
    ]
    if arguments.se == "standard":
        lines.append("The standard error of the literature is too lenient. Leave --se out.")
    return "\n".join(lines)

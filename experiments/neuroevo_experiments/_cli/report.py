"""The command `neuroevo report`, and the summary that it and `neuroevo study` print."""

import argparse
import sys
from pathlib import Path

import matplotlib

from neuroevo_experiments._study.results import StudyResults
from neuroevo_experiments._words import count, number

_MAX_ROWS = 100
_FAULTS = ("failed", "missed_bound")


def run(arguments: argparse.Namespace) -> int:
    """Write the report of a stored study again, and return the exit status."""
    matplotlib.use("agg")
    results = StudyResults.load(arguments.folder)
    results.report(arguments.folder, force=arguments.force)
    show(results, arguments.folder)
    return 0


def show(results: StudyResults, folder: str) -> None:
    """Print a study's summary and verdict, and any omissions to standard error."""
    summary, runs = results.summary(), results.finished
    if 0 < len(summary) <= _MAX_ROWS:
        unused = [x for x in _FAULTS if not summary[x].any()]
        summary = summary.drop(columns=unused).dropna(axis=1, how="all")
        counts = ("runs", "evaluations", "weights", *_FAULTS)
        forms = {x: count if x in counts else number for x in summary}
        print("\n" + summary.to_string(formatters=forms, na_rep="-"))
        means = "scores and measures" if results.measures else "scores"
        print(f"\nMedians over the seeds, but the {means} are means.")
        if len(unused) < len(_FAULTS):
            print("A run that ranks last is ∞ in a median, and worse than all others in a mean.")
    if len(runs):
        print("", *results.verdict.sentences, *results.messages, sep="\n")
    if results.is_reported:
        print(f"\nReport: {Path(folder, 'report.html')}\nRuns:   {Path(folder, 'runs.csv')}")
    for sentence in results.omissions:
        print(f"neuroevo: {sentence}", file=sys.stderr)
    if results.tracebacks:
        print("neuroevo: the report shows where each strategy failed.", file=sys.stderr)

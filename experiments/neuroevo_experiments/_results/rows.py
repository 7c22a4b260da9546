"""The table of a study's runs, as `runs.csv` holds it."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from neuroevo_experiments._results.plan import Key, Plan

_COUNTS = ["rows", "gradients", "curvatures", "episodes", "steps"]
WHOLE = ["evaluations", "weights", *_COUNTS, "failed_evaluations"]
_REAL = ["train_loss", "validation_score", "test_score", "seconds", "cpu_seconds"]
# A new column goes at the end, for the programs that read the file by position.
_COLUMNS = [
    *("task", "strategy", "seed", "evaluations", "train_loss", "validation_score", "test_score"),
    *("weights", "topology", "seconds", *_COUNTS, "message", "error", "solved", "cpu_seconds"),
    *("missed_bound", "failed_evaluations"),
]
# A measure cannot have these names, which the runs, their summary or their histories use.
_TAKEN = {*_COLUMNS, "runs", "failed", "test_sd", "validation_sd", "ert", "return"}
# Releases 0.1.0 and 0.2.0 stored a missed bound only as a message with one of these beginnings.
_MISSES = ("No network met the error bound", "The budget ended before the search began")


def column_of(measure: str) -> str:
    """Return the name of a measure's column in a study's runs and histories.

    >>> [column_of(name) for name in ("energy", "seed", "links")]
    ['energy', 'measured_seed', 'weights']
    """
    own = f"measured_{measure}" if measure in _TAKEN else measure
    return {"loss": "train_loss", "links": "weights"}.get(measure, own)


def table_of(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return the fixed columns, and then a column for each of the rows' "measures"."""
    filled = [{"message": "", "error": "", "measures": {}, **row} for row in rows]
    for row in filled:
        row.setdefault("missed_bound", row["message"].startswith(_MISSES))
        row.setdefault("failed_evaluations", None if row["error"] else 0)
    kinds = dict.fromkeys(_REAL, "float") | dict.fromkeys(WHOLE, "Int64")
    kinds |= {"solved": "boolean", "missed_bound": "bool"}
    measures = pd.DataFrame([row["measures"] for row in filled], dtype=float)
    return pd.DataFrame(filled, columns=_COLUMNS).astype(kinds).join(measures)


def runs_table(plan: Plan, rows: Mapping[Key, Mapping[str, Any]]) -> pd.DataFrame:
    """Return `table_of` the runs, and then a column for each grid axis and tuned option."""
    table = table_of(
        {"task": task, "strategy": strategy, "seed": seed, **row}
        for (task, strategy, seed), row in rows.items()
    )
    of_tasks = [plan.tasks[task].axes for task, _, _ in rows]
    of_strategies = [plan.axes.get(key[1], {}) | plan.tasks[key[0]].chosen(key[1]) for key in rows]
    for owner, points in (("task", of_tasks), ("strategy", of_strategies)):
        for axis in dict.fromkeys(name for point in points for name in point):
            values = [point.get(axis) for point in points]
            plain = [str(x) if isinstance(x, list | dict) else x for x in values]
            table[f"{owner}.{axis}" if axis in table else axis] = plain
    return table

"""Tables 2 to 5 and Figure 1 of the ENZO paper (Ragg, Braun and Landsberg), beside our runs."""

import math
from collections.abc import Iterator

import pandas as pd

from neuroevo_experiments._plots.network import plot_network
from neuroevo_experiments._plots.style import panels
from neuroevo_experiments._plots.topology import plot_population_errors, plot_pruning_phases
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.plan import Key
from neuroevo_experiments._statistics.contest import Contest, metric_of
from neuroevo_experiments._words import count, number

CITATION = (
    'Thomas Ragg, Heinrich Braun and Heiko Landsberg, "A Comparative Study of Neural Network '
    'Optimization Techniques", University of Karlsruhe.'
)
_METHODS = ("mbp", "obs", "unit-obs", "enzo")
# For each task: its table, its test errors, and each method's median and best (links, topology).
_PUBLISHED = {
    "tc": (
        2,
        "0%",
        ["33 (14-5-1)", "29 (13-5-1)", "23 (11-4-1)", "22 (9-2-1)"],
        ["20 (12-2-1)", "22 (12-4-1)", "22 (8-2-1)", "18 (8-2-1)"],
    ),
    "spirals": (
        3,
        "1.7% to 3%",
        ["122 (2-5-5-5-1)", "122 (2-5-5-5-1)", "90 (2-5-5-4-1)", "70 (2-4-4-4-1)"],
        ["89 (2-5-5-5-1)", "63 (2-5-5-5-1)", "50 (2-4-3-3-1)", "48 (2-4-3-3-1)"],
    ),
    "cancer": (
        4,
        "2% to 3%",
        ["29 (8-6-2)", "29 (8-3-2)", "17 (5-2-2)", "10 (3-2-2)"],
        ["26 (7-6-2)", "26 (8-3-2)", "12 (5-1-2)", "8 (3-1-2)"],
    ),
    "thyroid": (
        5,
        "1% to 2%",
        ["45 (7-10-3)", "42 (9-6-3)", "29 (8-6-3)", "21 (6-1-3)"],
        ["26 (6-10-3)", "26 (7-4-3)", "16 (6-3-3)", "15 (5-1-3)"],
    ),
}


def exhibits(results: Findings) -> Iterator[Table | Figure]:
    """Yield those of the paper's tables and figures for which the study has runs."""
    plan, by_size = results.plan, Contest(results.runs, metric_of("weights"))
    runs = results.runs.assign(
        links=by_size.for_medians(),
        test_score=by_size.for_medians("test_score"),
        seconds=by_size.for_medians("seconds"),
    ).sort_values(["links", "seed"], kind="stable")
    cells = dict(iter(runs.groupby(["task", "strategy"])))
    for task, (table, errors, *published) in _PUBLISHED.items():
        medians, bests = (dict(zip(_METHODS, x, strict=True)) for x in published)
        names = [name for name in plan.strategies if (task, name) in cells]
        if rows := [_row(x, cells[task, x], medians.get(x, ""), bests.get(x, "")) for x in names]:
            sizes = [cells[task, name]["links"].median() for name in names]
            marks = {(k, 1): "best" for k, x in enumerate(sizes) if x == min(sizes) < math.inf}
            title = f"Links on {task}, beside the paper's Table {table}"
            caption = (
                "The median links and the best run's, with their topologies, the median test "
                "error, and the median and longest time. A run that failed or missed the bound "
                "ranks last, and the smallest medians are bold. The published results are from "
                f"Ragg, Braun and Landsberg, whose test errors are {errors}."
            )
            yield Table(f"table-{table}", title, caption, pd.DataFrame(rows), marks=marks)
    median_runs = {cell: _key(_middle(own)) for cell, own in cells.items()}
    pruning, evolution = (median_runs.get(("thyroid", name)) for name in ("unit-obs", "enzo"))
    if pruning and evolution and plan.tasks["thyroid"].settings.get("snapshots"):
        left, right = panels(["unit-OBS", "ENZO"], height=3.2)
        right.sharey(left)
        plot_pruning_phases(results.histories[pruning], left)
        plot_population_errors(results.histories[evolution], right)
        caption = "The run of median size of each method. Snapshots were scored after the run."
        yield Figure("figure-1", "Test error on thyroid, as in the paper's Figure 1", caption, left)
    for task in _PUBLISHED:
        if key := _key(runs[runs["task"] == task]):
            inputs = results.input_names[key] or None
            outputs = plan.tasks[task].output_names or None
            ax = plot_network(results.networks[key], input_names=inputs, output_names=outputs)
            caption = f"The fewest links of all runs within the bound: {key[1]} with seed {key[2]}."
            yield Figure(f"network-{task}", f"The smallest network for {task}", caption, ax)


def _key(runs: pd.DataFrame) -> Key | None:
    """Return the key of the first of these runs, or None if there is none or it ranks last."""
    for run in runs[:1].itertuples():
        if run.links < math.inf:
            return run.task, run.strategy, int(run.seed)
    return None


def _middle(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the middle run of these sorted runs, or the middle two."""
    return runs.iloc[(len(runs) - 1) // 2 : len(runs) // 2 + 1]


def _row(name: str, runs: pd.DataFrame, paper_median: str, paper_best: str) -> dict[str, str]:
    error, seconds = 100 * (1 - runs["test_score"].median()), runs["seconds"]
    return {
        "Strategy": name,
        "Median": _size(_middle(runs)),
        "Paper's median": paper_median,
        "Best": _size(runs[:1]),
        "Paper's best": paper_best,
        "Test error, %": f"{error:.2f}" if error < math.inf else "failed",
        "Within bound": f"{count((runs['links'] < math.inf).sum())} of {len(runs)}",
        "Seconds": number(seconds.median(), 2),
        "Longest": number(seconds[seconds < math.inf].max(), 2),
    }


def _size(runs: pd.DataFrame) -> str:
    if (links := runs["links"].mean()) == math.inf:
        return "not within bound"
    return f"{count(links)} ({' and '.join(map(_brief, runs['topology'].unique()))})"


def _brief(topology: str) -> str:
    hidden = list(map(int, topology.split("-")[1:-1]))
    return topology if len(hidden) <= 4 else f"{sum(hidden)} hidden units"

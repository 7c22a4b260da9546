"""Tables 2 to 5 and Figure 1 of the ENZO paper (Ragg, Braun and Landsberg), beside our runs."""

import functools
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from neuroevo_experiments._plots.network import plot_network
from neuroevo_experiments._plots.style import panels, set_title
from neuroevo_experiments._plots.topology import plot_population_errors, plot_pruning_phases
from neuroevo_experiments._report.exhibits import Figure, Table, count, number
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Key, Plan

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
_HEAD = [
    "Strategy",
    "Median",
    "Paper's median",
    "Best",
    "Paper's best",
    "Test error, %",
    "Within bound",
    "Seconds",
    "Longest",
]


def exhibits(results: Findings, plan: Plan) -> Iterator[Table | Figure]:
    # A network that missed the bound ranks after all that met it, however small it is.
    runs = results.finished.assign(missed=results.finished["message"] != "")
    runs = runs.sort_values(["missed", "weights", "seed"], kind="stable")
    cells = dict(iter(runs.groupby(["task", "strategy"])))
    median_runs: dict[tuple[str, str], Any] = {
        cell: (*cell, int(x["seed"].iloc[len(x) // 2])) for cell, x in cells.items()
    }
    for task, (table, errors, *published) in _PUBLISHED.items():
        medians, bests = (dict(zip(_METHODS, x, strict=True)) for x in published)
        rows = [
            _row(name, cells[task, name], medians.get(name, ""), bests.get(name, ""))
            for name in plan.strategies
            if (task, name) in cells
        ]
        if rows:
            caption = (
                "Links and topology of the median run and of the best, the median test error, and "
                f"the median and longest time. The paper's test errors are {errors}."
            )
            yield Table(
                f"table-{table}",
                f"Table {table}: {task}",
                caption,
                pd.DataFrame(rows, columns=_HEAD),
            )
    keys = [median_runs.get(("thyroid", name)) for name in ("unit-obs", "enzo")]
    if keys[0] and keys[1] and plan.tasks["thyroid"].settings.get("snapshots"):
        caption = "The run of median size of each method. Snapshots were scored after the run."
        yield Figure(
            "figure-1",
            "Figure 1: test error on thyroid",
            caption,
            functools.partial(_figure_1, results, keys[0], keys[1]),
        )
    for task in _PUBLISHED:
        if key := median_runs.get((task, "guided-enzo")):
            draw = functools.partial(
                plot_network, results.networks[key], input_names=results.input_names[key]
            )
            yield Figure(
                f"network-{task}", f"A network for {task}", "The median run of guided-enzo.", draw
            )


def _row(name: str, runs: pd.DataFrame, paper_median: str, paper_best: str) -> list[str]:
    median, best = (
        f"{x.weights} ({_brief(x.topology)})" for x in (runs.iloc[len(runs) // 2], runs.iloc[0])
    )
    error = f"{100 * (1 - runs['test_score'].median()):.2f}"
    seconds = (number(runs["seconds"].median(), 2), number(runs["seconds"].max(), 2))
    within = f"{count((~runs['missed']).sum())} of {len(runs)}"
    return [name, median, paper_median, best, paper_best, error, within, *seconds]


def _brief(topology: str) -> str:
    hidden = list(map(int, topology.split("-")[1:-1]))
    return topology if len(hidden) <= 4 else f"{sum(hidden)} hidden units"


def _figure_1(results: Findings, pruning: Key, evolution: Key) -> Axes:
    left, right = panels(2, height=3.2)
    right.sharey(left)
    set_title(plot_pruning_phases(results.histories[pruning], left), "unit-OBS")
    set_title(plot_population_errors(results.histories[evolution], right), "ENZO")
    return left

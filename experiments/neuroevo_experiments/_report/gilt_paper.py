"""Tables 1 to 5 and Figure 1 of the GILT paper (Custode and others), beside our runs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neuroevo_experiments._plots.comparisons import plot_run_times
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._statistics.contest import stand_in
from neuroevo_experiments._statistics.ranks import compare, too_few
from neuroevo_experiments._words import number

CITATION = (
    'Custode, Tecce, Bakurov, Castelli, Della Cioppa and Vanneschi (2020), "A Greedy Iterative '
    'Layered Framework for Training Feed Forward Neural Networks", '
    "doi:10.1007/978-3-030-43722-0_33."
)
_METHODS = ["BP", "GILT-PSO", "PSO"]
_DATA = ["iris", "seeds", "wine", "breast-cancer"]
_LAYOUTS = ["3", "20", "30-20", "50-30", "40-40-30"]
_EPOCH = 15 * 17
_TABLE_1 = {"BP": "0.889 ± 0.096", "GILT-PSO": "0.903 ± 0.034", "PSO": "0.898 ± 0.040"}
# By epochs: a line for each data set, in which each layout has the three methods' accuracies.
_ACCURACIES = {
    2: (
        ".889 .944 .861  .889 .833 .833  .889 .889 .889  .889 .889 .889  .944 .889 .889",
        ".913 .870 .913  .870 .913 .826  .870 .870 .913  .739 .913 .913  .652 .957 .870",
        ".824 .853 .882  .824 .882 .941  .882 .882 .706  .824 .824 .912  .882 .882 .853",
        ".482  nan .804  .482 .875 .795  .411 .696 .482  .411 .688 .607  .634 .554 .732",
    ),
    3: (
        ".889 .917 .889  .889 .833 .889  .889 .889 .889  .889 .889 .889  .833 .889 .889",
        ".913 .870 .826  .913 .891 .870  .826 .913 .891  .870 .913 .913  .739 .913 .870",
        ".824 .882 .941  .824 .882 .912  .882 .882 .941  .824 .912 .941  .882 .882 .765",
        ".464 .804 .661  .464 .661 .446  .429 .804 .607  .420 .536 .500  .643 .750 .634",
    ),
}
# By epochs, the z and p of GILT-PSO and of PSO against BP.
_POSTHOC = {2: [(1.915, 0.056), (0.869, 0.385)], 3: [(1.335, 0.182), (1.041, 0.298)]}


def exhibits(results: Findings) -> Iterator[Table | Figure]:
    """Yield those of the paper's tables and figures for which the study has runs."""
    design = {
        label: {
            "data": task.source,
            "layout": "-".join(map(str, task.sizes[1:-1])),
            "epochs": (task.budget or 0) / _EPOCH / (len(task.sizes) - 1),
            "inputs": "standardised" if task.settings.get("standardize", True) else "raw",
        }
        for label, task in results.plan.tasks.items()
    }
    runs = (
        results.runs[["task", "strategy", "seconds", "error"]]
        .assign(
            validation_score=results.contest.for_means("validation_score"),
            test_score=results.contest.for_medians("test_score"),
        )
        .join(pd.DataFrame.from_dict(design, "index"), on="task")
    )
    runs = runs[runs["strategy"].isin(_METHODS) & runs["validation_score"].notna()]
    if runs["strategy"].nunique() < len(_METHODS):
        return
    by_epochs = {int(epochs): own for epochs, own in runs.groupby("epochs") if epochs in (2, 3)}
    if 2 in by_epochs:
        yield _table_1(by_epochs[2])
    chosen = {epochs: _chosen(own, epochs) for epochs, own in by_epochs.items()}
    yield from (_accuracy_table(accuracies, epochs) for epochs, accuracies in chosen.items())
    yield from (_test_table(accuracies, epochs) for epochs, accuracies in chosen.items())
    swarms = runs[(runs["strategy"] != "BP") & (runs["epochs"] == runs["epochs"].min())]
    caption = "Means and standard deviations by hidden layers, over all data sets' finished runs."
    ax = plot_run_times(swarms, by="layout")
    yield Figure("figure-1", "Run time, as in the paper's Figure 1", caption, ax)


def _table_1(runs: pd.DataFrame) -> Table:
    cells = pd.DataFrame({"Paper": _TABLE_1})
    for inputs, own in runs.groupby("inputs"):
        scores = own.groupby(["strategy", "task"])["validation_score"].mean().groupby("strategy")
        cells[f"Ours, {inputs}"] = scores.apply(lambda x: f"{x.mean():.3f} ± {x.std():.3f}")
    caption = "At 2 epochs: the mean, and the standard deviation between the tasks' means."
    if runs["error"].any():
        caption += " A failed run counts as worse than any other on its task."
    title = "Validation accuracy, beside the paper's Table 1"
    return Table("table-1", title, caption, cells.reset_index(names="Method"))


def _chosen(runs: pd.DataFrame, epochs: int) -> pd.DataFrame:
    """Return the test accuracy of the runs that were best on validation, beside the paper's.

    The rows are (data, layout), and the columns are (source, method).
    """
    best = runs.groupby(["task", "strategy"])["validation_score"].transform("max")
    winners = runs[runs["validation_score"] == best]
    ours = winners.pivot_table(
        "test_score", ["data", "layout"], ["inputs", "strategy"], "median"
    ).round(12)
    published = pd.DataFrame(
        np.array(" ".join(_ACCURACIES[epochs]).split(), dtype=float).reshape(-1, 3),
        pd.MultiIndex.from_product([_DATA, _LAYOUTS]),
        pd.MultiIndex.from_product([["paper"], _METHODS]),
    )
    return pd.concat([published, ours], axis=1)


def _accuracy_table(accuracies: pd.DataFrame, epochs: int) -> Table:
    cells = accuracies.map(number).set_axis([f"{y}, {x}" for x, y in accuracies.columns], axis=1)
    cells.loc[("mean", ""), :] = accuracies.mean().map(number).to_numpy()
    cells = cells.replace(number(-np.inf), "failed")
    caption = "The median test accuracy of the runs that were best on validation."
    title = f"Test accuracy at {epochs} epochs, beside the paper's Table {epochs}"
    return Table(f"table-{epochs}", title, caption, cells.reset_index(names=["Data", "Hidden"]), 2)


def _test_table(accuracies: pd.DataFrame, epochs: int) -> Table:
    rows = [
        {"Source": "paper, as printed", "Method": name, "z": number(z), "p": number(p)}
        for name, (z, p) in zip(_METHODS[1:], _POSTHOC[epochs], strict=True)
    ]
    for source in accuracies.columns.unique(0):
        table = accuracies[source].dropna()
        # A method that failed on every seed is the last in its row.
        table = table.replace(-np.inf, stand_in(table[table > -np.inf].stack(), False))
        if too_few(*table.shape) or "BP" not in table:
            continue
        found = compare(table, "BP", se="standard")
        label = "paper's table, redone" if source == "paper" else source
        overall = number(found.tests["p"]["aligned_friedman"])
        for name, row in found.posthoc.map(number).iterrows():
            tests = row.rename(lambda x: x.title() if len(x) > 1 else x)
            rows.append({"Source": label, "Method": name, **tests, "Overall p": overall})
    caption = (
        f"Aligned ranks of the accuracies at {epochs} epochs; a z above 0 favours the method. The "
        "standard error is the paper's, which rejects too often. The paper's adjusted columns are "
        "thresholds, and are left out."
    )
    title = f"Against BP at {epochs} epochs, beside the paper's Table {epochs + 2}"
    return Table(f"table-{epochs + 2}", title, caption, pd.DataFrame(rows).fillna(""), 2)

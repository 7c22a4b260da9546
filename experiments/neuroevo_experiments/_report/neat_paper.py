"""The NEAT paper's results (Stanley and Miikkulainen, 2002), beside our runs."""

from collections.abc import Iterator

import pandas as pd

from neuroevo_experiments._plots.network import plot_network
from neuroevo_experiments._plots.topology import plot_size
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings

CITATION = (
    'Kenneth Stanley and Risto Miikkulainen (2002), "Evolving Neural Networks through Augmenting '
    'Topologies".'
)
# For each task: its files' stem, each strategy's mean evaluations and failures, and a remark.
_PUBLISHED = {
    "XOR": (
        "xor",
        {"NEAT": ("4,755", "0%")},
        "The paper's networks have 2.35 hidden units on average. It stops at any genome that "
        "solves the task; here only each generation's best is tested.",
    ),
    "Double pole": (
        "poles",
        {
            "NEAT": ("3,600", "0%"),
            "No growth": ("30,239", "80%"),
            "No species": ("25,600", "25%"),
            "Random start": ("23,033", "5%"),
            "No crossover": ("5,557", "0%"),
            "CMA-ES": ("895", ""),
        },
        "ESP is published at 3,800 and CoSyNE at 954. The NEAT paper's long pole starts at 1°, and "
        "its units are logistic. Ours starts at 4°, as in Stanley's code, and our units are tanh. "
        "Its ablations fail after 1,000 generations. Other papers differ in friction and networks.",
    ),
    "Double pole, no velocities": (
        "poles-memory",
        {"NEAT": ("33,184", ""), "CMA-ES": ("6,061", "")},
        "Gomez and others (2008) give 6,929 for NEAT, 26,342 for ESP and 3,416 for CoSyNE. Here "
        "only a link marked as delayed has memory; in the NEAT paper's program a signal may also "
        "lag on its way through the units. The paper puts the champion of the best species that "
        "has improved to the success test; here it is each generation's best new candidate.",
    ),
}
_CAPTION = (
    "Evaluations, hidden units and links are means over the runs that solved the task. An "
    "unchanged champion is not scored again here, where the paper counts whole generations. "
    "Figures for methods other than NEAT are second-hand."
)
_HEAD = ["Strategy", "Failed", "Published failures", "Evaluations", "Published", "Hidden", "Links"]


def exhibits(results: Findings) -> Iterator[Table | Figure]:
    """Yield a table for each of the paper's tasks that the study has, and a grown network."""
    cells = dict(iter(results.runs.groupby(["task", "strategy"])))
    for task, (stem, published, remark) in _PUBLISHED.items():
        names = [name for name in results.plan.strategies if (task, name) in cells]
        if rows := [_row(x, cells[task, x], *published.get(x, ("", ""))) for x in names]:
            table = pd.DataFrame(rows, columns=_HEAD)
            yield Table(f"table-{stem}", task, f"{_CAPTION} {remark}", table)
    for task, (stem, _, _) in _PUBLISHED.items():
        if (task, "NEAT") in cells and len(solved := _solved(cells[task, "NEAT"])):
            seeds = solved.sort_values(["weights", "seed"])["seed"]
            key = task, "NEAT", int(seeds.iloc[(len(seeds) - 1) // 2])
            caption = f"Of NEAT's solutions, the one of median size: seed {key[2]}."
            ax = plot_network(results.networks[key], input_names=results.input_names[key] or None)
            yield Figure(f"network-{stem}", f"{task}: a grown network", caption, ax)
            ax = plot_size(results.histories[key])
            yield Figure(f"size-{stem}", f"{task}: its growth", caption, ax)


def _solved(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["solved"].fillna(False)]


def _row(name: str, runs: pd.DataFrame, evaluations: str, failures: str) -> list[str]:
    solved, means = _solved(runs), ["", "", ""]
    if len(solved):
        hidden = solved["topology"].map(_hidden_units).mean()
        means = [f"{solved['evaluations'].mean():,.0f}", f"{hidden:.1f}"]
        means.append(f"{solved['weights'].mean():.1f}")
    failed = f"{len(runs) - len(solved)} of {len(runs)}"
    return [name, failed, failures, means[0], evaluations, *means[1:]]


def _hidden_units(topology: str) -> int:
    return sum(map(int, topology.split("-")[1:-1]))

"""The tables of a study's results."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.kept import metrics_given
from neuroevo_experiments._results.plan import Plan, TaskPlan, TuningPlan
from neuroevo_experiments._statistics.contest import COSTS, PENALTY, Contest, metric_of
from neuroevo_experiments._statistics.leaders import ALPHA, NORMALISED, Across
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, seeds_needed
from neuroevo_experiments._words import count, grouped, interval, listed, number, several

_BEYOND_THE_WORST = "the task's worst result, made worse by the range of its results"


def standings_table(results: Findings) -> Table:
    """Return the table of each strategy's mean result on each task, with the best marked."""
    plan, found = results.plan, results.standings
    tasks = list(found["task"].unique())
    strategies = [x for x in plan.strategies if x in set(found["strategy"])]
    cells, marks = [[label, *["-"] * len(tasks)] for label in strategies], {}
    for row in found.itertuples():
        place = strategies.index(row.strategy), 1 + tasks.index(row.task)
        last = f" ({row.ranked_last} last)" if row.ranked_last else ""
        is_all_last = row.ranked_last == row.runs
        text = f"all {row.runs} last" if is_all_last else _mean_and_sd(row.mean, row.sd) + last
        cells[place[0]][place[1]] = text
        if row.mark and len(strategies) > 1 and not is_all_last:
            marks[place] = row.mark
    caption = (
        f"Mean ± standard deviation of {metric_words(results, tasks)}. The best is bold. Those "
        "in italics are its statistical ties: Wilcoxon's test, with Holm's correction within the "
        "task, does not put them below it at the 5% level."
    )
    if len(strategies) > 1 and plan.seeds < (needed := seeds_needed(len(strategies) - 1, ALPHA)):
        caption += f" With fewer than {needed} seeds it cannot, so all count as tied."
    if found["ranked_last"].any():
        caption += f" A cell counts its runs that rank last. {_stand_in_words(results.contest)}"
    frame = pd.DataFrame(cells, columns=["Strategy", *tasks])
    return Table("methods-by-tasks", "Strategies by tasks", caption, frame, 1, marks, found)


def _mean_and_sd(mean: float, sd: float) -> str:
    return number(mean) if math.isnan(sd) else f"{number(mean)} ± {number(sd, 2)}"


def _stand_in_words(contest: Contest) -> str:
    metrics = {contest.metrics[task].column for task in contest.runs["task"][contest.is_last]}
    counts = [_BEYOND_THE_WORST] if metrics - {*COSTS} else []
    if costs := " or ".join(x for x in COSTS if x in metrics):
        counts.append(f"{PENALTY} times the longest run, in {costs} to the target")
    return f"In the mean, each counts as {'; or as '.join(counts)}."


def metric_words(results: Findings, tasks: list[str]) -> str:
    """Describe the metric of these tasks for a caption, with the direction that is better."""

    def words(task: str) -> str:
        metric, score = results.contest.metrics[task], results.plan.tasks[task].score
        scale = f"{score}; " if metric.is_score and score != "score" else ""
        way = "lower" if metric.lower_is_better else "higher"
        return f"the {metric.words} ({scale}{way} is better)"

    groups = grouped(tasks, words)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(f"{words} on {listed(own, 4)}" for words, own in groups.items())


def summary_table(results: Findings) -> Table:
    """Return the table of `Findings.summary`, without the columns that no run has."""
    summary = results.summary().reset_index()
    has_returns = summary["task"].map(lambda task: results.plan.tasks[task].has_returns)
    has_finished = summary["failed"] < summary["runs"]
    columns = {
        "Runs": (summary["runs"], count),
        "Failed": (summary["failed"], count),
        "Missed the bound": (summary["missed_bound"], count),
        "Test score": (summary["test_score"], number),
        "SD": (summary["test_sd"], lambda x: number(x, 2)),
        "Validation score": (summary.get("validation_score", pd.Series()), number),
        "Training loss": (summary["train_loss"].mask(has_returns), number),
        "Training return": (-summary["train_loss"].where(has_returns), number),
        "Links": (summary["weights"], count),
        "Evaluations": (summary["evaluations"], count),
        "Steps": (summary.get("steps", pd.Series()), count),
        "Seconds": (summary["seconds"], lambda x: number(x, 2)),
    }
    cells = pd.DataFrame({"Task": summary["task"], "Strategy": summary["strategy"]})
    for name, (values, form) in columns.items():
        is_count = name in ("Runs", "Failed", "Missed the bound")
        if values.any() if is_count else values.notna().any():
            cells[name] = values.map(form).where(is_count | has_finished, "-")
    best = results.standings.query("mark == 'best'")
    pairs = set(zip(best["task"], best["strategy"], strict=True))
    rows = enumerate(zip(summary["task"], summary["strategy"], strict=True))
    marks = {(row, 1): "best" for row, pair in rows if pair in pairs}
    caption = "Medians over the seeds, but means of the scores. Each task's best is bold."
    if summary[["failed", "missed_bound"]].any(axis=None):
        caption += (
            " A failed run ranks last in every column, and one that missed the error bound in its "
            "links and by its task's metric. Such a run is infinitely bad in a median, and in a "
            f"mean it counts as {_BEYOND_THE_WORST}."
        )
    return Table("summary", "Summary", caption, cells, 2, marks, summary)


def measure_tables(results: Findings) -> Iterator[Table]:
    """Yield the table of the problems' own measures, if any problem has one."""

    def cell(values: pd.Series) -> str:
        known = values[np.isfinite(values)]
        share = f" ({len(known)} of {len(values)})" if 0 < len(known) < len(values) else ""
        return _mean_and_sd(known.mean(), known.std()) + share

    if not results.measures:
        return
    cells = results.runs.groupby(["task", "strategy"], sort=False)[results.measures]
    caption = (
        "Mean ± standard deviation for the networks that the runs returned. A run that failed or "
        "has no finite value is left out here, and the cell then counts the runs that remain."
    )
    given = {x: None for task in results.plan.tasks.values() for x in metrics_given(task.settings)}
    if given:
        caption += f" A run's whole front or archive gives its {listed(list(given), 5)}."
    frame = cells.agg(cell).rename_axis(["Task", "Strategy"]).reset_index(allow_duplicates=True)
    means = cells.agg(lambda values: values[np.isfinite(values)].mean()).reset_index()
    yield Table("measures", "Measures", caption, frame, 2, data=means)


def target_tables(results: Findings) -> Iterator[Table]:
    """Yield the table of success rates and expected running times, if any task has a target."""
    if (found := results.targets.reset_index()).empty:
        return
    cells = {
        "Task": found["task"],
        "Strategy": found["strategy"],
        "Solved": found["solved"].map("{:.0%}".format),
        "95% interval": [f"{x.solved_low:.0%} to {x.solved_high:.0%}" for x in found.itertuples()],
        "Expected running time": found["ert"].map(number),
        "95% interval ": [interval(x.ert_low, x.ert_high) for x in found.itertuples()],
    }
    least = found.groupby("task")["ert"].transform("min")
    is_best = (found["ert"] == least) & (found["solved"] > 0)
    marks = {(int(row), 4): "best" for row in found.index[is_best]}
    costs = grouped(found["task"].unique(), lambda task: results.plan.tasks[task].cost)
    cost = (
        next(iter(costs))
        if len(costs) == 1
        else f"evaluations (on {listed(costs['steps'], 4)}, the steps)"
    )
    caption = (
        f"The share of runs that reached the target, and the expected running time: the {cost} "
        "of all runs, misses too, for each run that reached it. The least is bold. "
        f"{target_words(results.plan, found['task'].unique())}"
    )
    if results.runs["error"][results.runs["task"].isin(found["task"])].any():
        caption += " A failed run is a miss that took as long as the task's longest run."
    yield Table("targets", "Reaching the target", caption, pd.DataFrame(cells), 2, marks, found)


def target_words(plan: Plan, tasks: Iterable[str]) -> str:
    """Return sentences that say what a run must do to reach the targets of these tasks."""
    groups = grouped(tasks, lambda name: _target_of(plan.tasks[name]))
    return " ".join(f"On {listed(own, 4)}, the target is {x}." for x, own in groups.items())


def _target_of(task: TaskPlan) -> str:
    test = {"xor": "to get all four cases right"}.get(task.source)
    if task.source == "DoublePole":
        test = "to balance both poles for 100,000 steps"
        if task.settings.get("env_options") == {"velocities": False}:
            test += ", and for 1,000 steps from 200 of the 625 standard starts"
    if not isinstance(loss := task.settings.get("target_loss"), int | float):
        return test or "to pass the problem's own success test, is_solved_by"
    level = f"a training loss of {loss:g} or less"
    if task.has_returns:
        level = f"a training return of {0 - loss:g} or more"
    return f"{level}, or {test}" if test else level


def across_table(across: Across) -> Table:
    """Return the table of interquartile means and probabilities of improvement."""
    found, best = across.table.reset_index(), across.table.index[0]
    cells = {
        "Strategy": found["strategy"],
        "Interquartile mean": found["iqm"].map(number),
        "95% interval": [interval(x.iqm_low, x.iqm_high) for x in found.itertuples()],
        "Beaten by the best": [number(x, 2) for x in found["beaten"]],
        "95% interval ": [interval(x.beaten_low, x.beaten_high, 2) for x in found.itertuples()],
    }
    marks = {(k, 1): "tied" for k, label in enumerate(found["strategy"]) if label in across.tied}
    marks |= {(int(k), 1): "best" for k in found.index[found["iqm"] == found["iqm"][0]]}
    caption = (
        f"The mean of the middle half of all runs' {scale_words(across)}; and the probability of "
        f"improvement, that a run of {best} beats one of this strategy. The best is bold, and "
        "those in italics are not surely beaten."
    )
    if across.has_intervals:
        caption += " Intervals are by a bootstrap within each task, and hold for these tasks."
    else:
        del cells["95% interval"], cells["95% interval "]
        caption += f" With fewer than {MIN_PAIRS} seeds, there are no intervals."
    return Table("across-tasks", "Across the tasks", caption, pd.DataFrame(cells), 1, marks, found)


def scale_words(across: Across) -> str:
    """Describe the scale on which the tasks are compared, for a caption."""
    scaled = "results, scaled in each task from 0 for its worst run to 1 for its best"
    if across.scale == NORMALISED:
        return f"{scaled} (losses and counts by their logarithms)"
    return scaled if across.scale.startswith("normalised") else across.scale


def tuning_tables(results: Findings) -> Iterator[Table]:
    """Yield the table of the settings that tuning chose, if it has chosen any."""
    plan, tried, rows = results.plan, results.tuning, []
    for (task, label), own in tried.groupby(["task", "strategy"], sort=False):
        if own["chosen"].any():
            tuning = plan.tasks[task].tuning[label]
            rows.append([task, label, *_tuning_row(own, tuning, plan.higher_is_better)])
    if not rows:
        return
    head = ["Task", "Strategy", "Chosen", "Runs", "Chosen's mean", "Median setting's"]
    head += ["Worst setting's", "SD of a run", "Mattered most"]
    words = " or ".join(metric_of(x).words for x in tried["metric"].unique())
    caption = (
        f"Each tuned strategy had {several(plan.tune_runs, 'run')} on each task, shared equally "
        f"among its settings, on seeds of their own. The means are of the {words} there, and "
        "flatter the chosen setting; every other table is from fresh seeds. The gap to the worst, "
        "beside the SD, shows how much the setting mattered. The last column has the option whose "
        "values' means differ most, and by how much."
    )
    if tried["failed"].any():
        caption += (
            " The fewest runs that failed or missed their bound decide first. In a mean, each "
            "counts as worse than any other run."
        )
    frame = pd.DataFrame(rows, columns=head)
    yield Table("tuning", "What tuning chose", caption, frame, 2, data=tried)


def _tuning_row(own: pd.DataFrame, tuning: TuningPlan, higher_is_better: bool) -> list[str]:
    means, chosen = own["mean"].reset_index(drop=True), own[own["chosen"]].iloc[0]
    worst = (
        means.max() if metric_of(tuning.metric, higher_is_better).lower_is_better else means.min()
    )
    options = pd.DataFrame([trial.options for trial in tuning.trials]).astype(str)
    by_value = {name: means.groupby(options[name]).mean() for name in options}
    ranges = pd.Series({name: x.max() - x.min() for name, x in by_value.items()}).fillna(0)
    middle = means.median() if means.count() else math.nan
    return [
        chosen["setting"],
        f"{len(own)} \N{MULTIPLICATION SIGN} {tuning.seeds}",
        *map(number, (chosen["mean"], middle, worst)),
        number(math.sqrt((own["sd"] ** 2).mean()), 2),
        f"{ranges.idxmax()} ({number(ranges.max(), 2)})" if ranges.max() else "-",
    ]

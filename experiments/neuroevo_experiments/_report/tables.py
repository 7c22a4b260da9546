"""The tables that every study gets."""

from collections.abc import Iterator

import pandas as pd

from neuroevo_experiments._report.exhibits import Table, count, number
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Plan
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, a12, mean_interval
from neuroevo_experiments._statistics.ranks import compare
from neuroevo_experiments._statistics.verdict import METRICS, results_by_seed


def summary_table(results: Findings, plan: Plan) -> Table:
    summary = results.summary().reset_index()
    cells = {
        "Task": summary["task"],
        "Strategy": summary["strategy"],
        "Runs": summary["runs"].map(count),
        "Test score": summary["test_score"].map(number),
        "SD": summary["test_sd"].map(lambda x: number(x, 2)),
        "Training loss": summary["train_loss"].map(number),
        "Links": summary["weights"].map(count),
        "Evaluations": summary["evaluations"].map(count),
        "Seconds": summary["seconds"].map(lambda x: number(x, 2)),
    }
    scores = " or ".join(dict.fromkeys(task.score for task in plan.tasks.values()))
    caption = f"Medians over the seeds, but the mean and deviation of the test score ({scores})."
    return Table("summary", "Summary", caption, pd.DataFrame(cells), 2)


def paired_tables(results: Findings, plan: Plan) -> Iterator[Table]:
    by_seed, verdict, rows = results_by_seed(results.finished, plan.metric), results.verdict, []
    for test in verdict.tests.itertuples():
        sizes = ["-", "-", "-"]
        if not (across := pd.isna(test.task)):
            rival, control = (
                by_seed.loc[test.task, [test.strategy, plan.control]].dropna().to_numpy().T
            )
            interval = " to ".join(number(x, 2) for x in mean_interval(rival - control))
            sizes = [number((rival - control).mean(), 2), interval, f"{a12(rival, control):.2f}"]
        task = "(all tasks)" if across else test.task
        rows.append(
            [
                task,
                test.strategy,
                test.pairs,
                *sizes,
                number(test.p, 2),
                number(test.p_holm, 2),
                test.finding,
            ]
        )
    if rows:
        name, lower = METRICS[plan.metric]
        head = [
            "Task",
            "Strategy",
            "Pairs",
            "Mean difference",
            "95% interval",
            "A12",
            "p",
            "Holm p",
            "Finding",
        ]
        caption = (
            f"The {name} against {plan.control}; {'lower' if lower else 'higher'} is better. "
            "Wilcoxon's "
            "signed-rank test on runs paired by seed, or across tasks on their means, with equal "
            f"pairs dropped. A finding needs a Holm-adjusted p of at most {verdict.level:g}. The "
            "bootstrap intervals are not adjusted. A12 is the chance that the strategy has the "
            f"higher value. Fewer than {MIN_PAIRS} pairs get no test."
        )
        yield Table("paired-tests", "Paired tests", caption, pd.DataFrame(rows, columns=head), 2)


def rank_tables(means: pd.DataFrame, plan: Plan) -> Iterator[Table]:
    found = compare(means, plan.control, lower_is_better=METRICS[plan.metric][1], se="conditional")
    tests = found.tests.map(number).set_axis(["Statistic", "p"], axis=1)
    tests.insert(0, "Test", ["Friedman", "Iman-Davenport", "Aligned ranks"])
    caption = f"On the mean {METRICS[plan.metric][0]} of {len(means)} tasks; not for the verdict."
    yield Table("overall-tests", "Do the strategies differ at all?", caption, tests)
    posthoc = found.posthoc.reindex(means.columns).map(number)
    posthoc = posthoc.rename(columns=lambda x: x.title() if len(x) > 1 else x)
    posthoc.insert(0, "Friedman rank", found.ranks["friedman"].map("{:.2f}".format))
    caption = (
        "By aligned ranks, with the conditional standard error, which holds its level. A z above 0 "
        "favours the strategy. The last seven columns are adjusted p-values."
    )
    yield Table(
        "post-hoc", f"Ranks against {plan.control}", caption, posthoc.reset_index(names="Strategy")
    )

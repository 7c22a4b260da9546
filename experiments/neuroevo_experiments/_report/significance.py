"""The tables and the figure of a study's statistical tests."""

from collections.abc import Iterator

import pandas as pd

from neuroevo_experiments._plots.comparisons import plot_critical_difference
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.plan import Plan
from neuroevo_experiments._statistics.pairs import MAX_EXACT_PAIRS, MIN_PAIRS, a12, mean_interval
from neuroevo_experiments._statistics.ranks import PERMUTATIONS, compare, permutation_tests
from neuroevo_experiments._words import interval, number


def paired_tables(results: Findings) -> Iterator[Table]:
    """Yield the table of tests against the control, unless the seeds are too few for any test."""
    plan, verdict, rows, effects = results.plan, results.verdict, [], []
    for test in verdict.tests.itertuples():
        difference = low = high = chance = float("nan")
        if not (across := pd.isna(test.task)):
            pairs = results.contest.by_seed.loc[test.task][[test.strategy, plan.control]].dropna()
            rival, control = pairs.to_numpy().T
            difference, chance = (rival - control).mean(), a12(rival, control)
            low, high = mean_interval(rival - control)
        effects.append((difference, low, high, chance))
        names = ["(all tasks)" if across else test.task, test.strategy, test.pairs]
        sizes = [number(difference, 2), interval(low, high, 2), number(chance, 2)]
        rows.append([*names, *sizes, number(test.p, 2), number(test.p_holm, 2), test.finding])
    if not rows:
        return
    head = ["Task", "Strategy", "Pairs", "Mean difference", "95% interval", "A12"]
    caption = (
        f"The {results.contest.words}, less that of {plan.control}. Wilcoxon's "
        "signed-rank test on runs paired by seed, or across tasks on their means, with equal pairs "
        f"dropped; p is exact up to {MAX_EXACT_PAIRS} pairs. A finding needs a Holm-adjusted p of "
        f"at most {verdict.level:g}. The intervals are Student's, and not adjusted. A12 is the "
        f"chance that the strategy has the higher value. Fewer than {MIN_PAIRS} pairs get no test."
    )
    if results.contest.is_last.any():
        caption += " A run that ranks last counts as it does in the table of strategies by tasks."
    cells = pd.DataFrame(rows, columns=[*head, "p", "Holm p", "Finding"])
    data = verdict.tests.join(pd.DataFrame(effects, columns=["difference", "low", "high", "a12"]))
    yield Table(
        "paired-tests", f"Paired tests against {plan.control}", caption, cells, 2, data=data
    )


def rank_exhibits(gains: pd.DataFrame, plan: Plan) -> Iterator[Table | Figure]:
    """Yield the rank tests across tasks. `gains` holds the tasks' means, where higher is better."""
    found = compare(gains, plan.control)
    permuted = permutation_tests(-gains)
    tests = found.tests.assign(permutation_p=permuted["p"])
    cells = tests.map(number).set_axis(["Statistic", "Approximate p", "Permutation p"], axis=1)
    cells.insert(0, "Test", ["Friedman", "Iman-Davenport", "Aligned ranks"])
    cells["From"] = [
        "all orders" if x else f"{PERMUTATIONS:,} orders" for x in permuted["is_exact"]
    ]
    caption = (
        f"On the means of {len(gains)} tasks; not for the verdict. The permutation p shuffles the "
        "strategies within each task, and is exact where it is from all orders."
    )
    title, data = "Do the strategies differ at all?", tests.reset_index(names="test")
    yield Table("overall-tests", title, caption, cells, data=data)
    data = found.posthoc.reindex(gains.columns)
    cells = data.map(number).rename(columns=lambda x: x.title() if len(x) > 1 else x)
    ranks = found.ranks["friedman"]
    cells.insert(0, "Friedman rank", ranks.map("{:.2f}".format))
    caption = (
        "By aligned ranks, with the conditional standard error, which holds its level. A z above 0 "
        "favours the strategy. Its p is the normal approximation, which is rough for under ten "
        "tasks, and the last seven columns adjust it. The best rank is bold."
    )
    yield Table(
        "post-hoc",
        f"Ranks against {plan.control}",
        caption,
        cells.reset_index(names="Strategy"),
        marks={(k, 1): "best" for k, rank in enumerate(ranks) if rank == ranks.min()},
        data=data.assign(friedman_rank=ranks).reset_index(names="strategy"),
    )
    caption = "Rank 1 is best. A bar joins strategies that Nemenyi's test cannot tell apart."
    ax = plot_critical_difference(gains)
    yield Figure("critical-difference", "Ranks across tasks", caption, ax)

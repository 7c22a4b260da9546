"""The order of a report's sections, and the notes that its reader should bear in mind."""

from collections.abc import Iterator

from neuroevo_experiments._report import (
    bbob,
    enzo_paper,
    figures,
    gilt_paper,
    members,
    neat_paper,
    significance,
    tables,
)
from neuroevo_experiments._report.convergence import convergence_figures, unknown_curves
from neuroevo_experiments._report.figure_formats import Figure
from neuroevo_experiments._report.table_formats import Table
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._statistics.ranks import too_few
from neuroevo_experiments._words import listed, several

Sections = dict[str, list[Table | Figure]]

_PAPERS = {"gilt": gilt_paper, "enzo": enzo_paper, "neat": neat_paper}


def sections_of(results: Findings) -> Sections:
    """Return the exhibits under each heading of the report. An empty section is left out."""
    plan, ranking = results.plan, list[Table | Figure]()
    if len(results.standings):
        ranking.append(tables.standings_table(results))
    if (across := results.across) and len(across.table) > 1:
        ranking += [tables.across_table(across), *figures.across_figures(results, across)]
    tests: list[Table | Figure] = list(significance.paired_tables(results))
    gains = results.contest.mean_gains
    if not too_few(*gains.shape) and plan.control in gains:
        tests += significance.rank_exhibits(gains, plan)
    sections: Sections = {
        "BBOB": list(bbob.exhibits(results)) if results.is_bbob else [],
        "Ranking": ranking,
        "Beside the paper": list(_PAPERS[plan.paper].exhibits(results)) if plan.paper else [],
        "Targets": [*tables.target_tables(results), *figures.target_figures(results)],
        "Convergence": list(convergence_figures(results)),
        "Fronts": list(members.front_figures(results)),
        "Archives": list(members.archive_figures(results)),
        "Measures": list(tables.measure_tables(results)),
        "Tuning": [*tables.tuning_tables(results), *figures.tuning_figures(results)],
        "Runs": [tables.summary_table(results), *figures.outcome_figures(results)],
        "Tests": tests,
    }
    return {title: exhibits for title, exhibits in sections.items() if exhibits}


def notes_on(results: Findings) -> Iterator[str]:
    """Yield the notes at the top of the page, such as what the rankings and tests leave out."""
    plan = results.plan
    if plan.paper:
        yield f"The published results are from {_PAPERS[plan.paper].CITATION}"
    yield from results.messages
    gains = results.contest.mean_gains
    has_gaps = len(results.runs) < plan.run_count
    if moot := [
        x for x in results.runs["task"].unique() if x not in set(results.standings["task"])
    ]:
        yield f"Every run on {listed(moot)} ranks last, so the rankings and tests leave that out."
    if has_gaps and len(results.verdict.tests):
        yield "A paired test leaves out the seeds that either strategy lacks."
    if results.across and (out := [x for x in plan.strategies if x not in results.across.scores]):
        yield f"The ranking across tasks leaves out {listed(out)}, for lack of results on some."
    if not too_few(*gains.shape):
        if has_gaps:
            yield (
                f"Rank tests use {several(len(gains), 'task')} and "
                f"{several(gains.shape[1], 'strategy')}, and only the seeds that all of those have."
            )
        named = {x: plan.tasks[x].source for x in gains.index}
        sources = len({task if source == "arrays" else source for task, source in named.items()})
        if sources < len(gains) and not results.is_bbob:
            yield (
                f"The {len(gains)} tasks come from {several(sources, 'source')}, so they are not "
                "independent, and tests across them overstate the evidence."
            )
    if plan.tune_runs and any("data" in task.settings for task in plan.tasks.values()):
        yield "All seeds have the same test rows, so that tuning sees none. Findings are for those."
    yield from unknown_curves(results)

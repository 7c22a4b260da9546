"""A study's findings in words: who is best and how surely, and who differs from the control."""

import math
from dataclasses import dataclass, field, replace

import pandas as pd

from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.contest import (
    Contest,
    has_failed,
    has_missed_bound,
    has_missed_target,
)
from neuroevo_experiments._statistics.leaders import ALPHA, Across
from neuroevo_experiments._statistics.pairs import (
    MIN_PAIRS,
    mean_interval,
    seeds_needed,
    signed_rank_p,
)
from neuroevo_experiments._statistics.ranks import MIN_TASKS
from neuroevo_experiments._words import interval, listed, number, several


@dataclass(frozen=True)
class Verdict:
    """A study's findings: which strategy is best, and which ones differ from the control.

    If no strategies truly differ, at most 5% of verdicts find a difference from the control.

    Attributes:
        sentences: All the findings in plain words.
        tests: A data frame of the tests against the control. It has the columns "task", which
            is None for a test across all tasks, "strategy", "pairs", "p", "p_holm" and
            "finding", which is "better", "worse" or empty.
        level: The significance level that "p_holm" must meet for a finding.
        best: The label of the strategy that came first, whether or not its lead is significant.
            It is None if there was nothing to compare.
        headline: The first few `sentences`, which name the best strategy and say how sure its
            lead is.
    """

    sentences: list[str]
    tests: pd.DataFrame
    level: float
    best: str | None = None
    headline: list[str] = field(default_factory=list)


def verdict_of(
    contest: Contest, control: str, standings: pd.DataFrame, across: Across | None
) -> Verdict:
    """Say who is best, whose runs rank last, and who differs from the control."""
    if has_failed(contest.runs).all():
        return Verdict(["No run has finished."], _family({}, ""), ALPHA)
    if not contest.by_seed.count().any():
        return Verdict([f"No run has a finite {contest.words}."], _family({}, ""), ALPHA)
    tested, remarks = judge(contest, control), _on_last_runs(contest)
    if across and len(across.table) > 1:
        best, first = across.table.index[0], _over_tasks(across, standings)
    elif standings["task"].nunique() == 1 and len(standings) > 1:
        best, first = standings["strategy"][0], _on_one_task(contest, standings)
    else:
        return replace(tested, sentences=tested.sentences + remarks)
    first += remarks
    return replace(tested, sentences=first + tested.sentences, best=best, headline=first)


def judge(contest: Contest, control: str) -> Verdict:
    """Test each strategy against the control, and put the findings into words.

    The tests are Wilcoxon's: on paired runs within each task and, given enough tasks, on the tasks'
    means. Holm's method corrects each of the two families, and they share the level equally.
    """
    gains = contest.gains
    within = _family(dict(list(gains.groupby("task", sort=False))), control)
    across = _family({None: contest.mean_gains}, control)
    across = across if _can_reject(across, ALPHA / 2) else across[:0]
    families = [x for x in (across, within) if len(x)] or [within]
    level, tests = ALPHA / len(families), pd.concat(families, ignore_index=True)
    tests["finding"] = tests["finding"].where(tests["p_holm"] <= level, "")
    if control not in gains:
        lost = f"The control, {control}, has no run yet, so nothing is tested against it."
        return Verdict([lost], tests, level)
    if gains.shape[1] == 1:
        return Verdict(["There is one strategy only, so nothing is compared."], tests, level)
    can_find = len(across) or _can_reject(within, level)
    sentences = _sentences(tests, control, contest.words) if can_find else []
    tasks = len(gains.index.unique("task"))
    if tests.empty and tasks < MIN_TASKS:
        sentences = [f"There are too few seeds for a test: it needs {MIN_PAIRS} pairs of runs."]
    elif not _can_reject(within, level):
        # The report may hold other tests that do succeed, so this says just which cannot.
        needed = seeds_needed(tasks * (gains.shape[1] - 1), level)
        sentences.append(
            f"A finding against {control} on a single task would take {needed} seeds, since it "
            "must allow for all such tests."
        )
    return Verdict(sentences, tests, level)


def too_few_seeds(seeds: int, tasks: int, strategies: int) -> str:
    """Return a warning if no test within a task could succeed with so few seeds, or else ""."""
    if strategies < 2:
        return ""
    tests = tasks * (strategies - 1)
    has_across = tasks >= max(MIN_PAIRS, seeds_needed(strategies - 1, ALPHA / 2))
    if seeds >= (needed := seeds_needed(tests, ALPHA / (1 + has_across))):
        return ""
    return (
        f"There are too few seeds for a finding against the control on any one task: with "
        f"{several(tests, 'such test')}, that takes {needed} seeds, not {seeds}."
    )


def _family(tables: dict[str | None, pd.DataFrame], control: str) -> pd.DataFrame:
    """Test each rival against the control in each table of gains, and adjust the p-values."""
    rows = []
    for task, table in tables.items():
        for rival in (x for x in table if x != control and control in table):
            pairs = table[[rival, control]].dropna().to_numpy()
            if len(pairs) >= MIN_PAIRS:
                p, direction = signed_rank_p(pairs[:, 0], pairs[:, 1])
                rows.append((task, rival, len(pairs), p, "better" if direction > 0 else "worse"))
    found = pd.DataFrame(rows, columns=["task", "strategy", "pairs", "p", "finding"])
    return found.assign(p_holm=holm(found["p"]) if rows else [])


def _can_reject(tests: pd.DataFrame, level: float) -> bool:
    """Say whether any of these tests has enough pairs to pass Holm's correction."""
    return bool(len(tests)) and tests["pairs"].max() >= seeds_needed(len(tests), level)


def _sentences(tests: pd.DataFrame, control: str, metric: str) -> list[str]:
    sentences, alike = [], []
    for rival, own in tests.groupby("strategy", sort=False):
        within, claims = own[own["task"].notna()], []
        for finding, found in own[own["finding"] != ""].groupby("finding"):
            tasks = found["task"].dropna().tolist()
            places = ["across the tasks as a whole"] if len(tasks) < len(found) else []
            if tasks:
                places.append(
                    f"on {', '.join(tasks)}"
                    if len(tasks) <= 4
                    else f"on {len(tasks)} of {len(within)} tasks"
                )
            claims.append(f"{finding} than {control} {' and '.join(places)}")
        if claims:
            sentences.append(f"By {metric}, {rival} is {'; and '.join(claims)}.")
        else:
            alike.append(rival)
    if alike:
        # The tasks taken together may well show one.
        where = " on any one task" if tests["task"].nunique() > 1 else ""
        who = listed(alike, 8) if sentences else "any strategy"
        sentences.append(
            f"No difference from {control} in {metric} is shown{where} for {who}. "
            "That does not prove them equal."
        )
    return sentences


def _on_one_task(contest: Contest, table: pd.DataFrame) -> list[str]:
    """Return the headline of a study with one task. `table` is that task's standings."""
    best, second = table.iloc[0], table.iloc[1]
    metric = contest.metrics[best.task]
    equal = table["strategy"][table["mark"] == "best"].tolist()
    mean = f"mean {metric.words}"
    if len(equal) > 1:
        return [f"{listed(equal)} share the best {mean}, {number(best['mean'])}."]
    gains = contest.gains.loc[best.task]
    leads = (gains[best.strategy] - gains[second.strategy]).dropna().to_numpy()
    first = f"{best.strategy} is best, with a {mean} of {number(best['mean'])}"
    if second.ranked_last == second.runs:  # Its mean would be a stand-in alone.
        first += f", while every run of {second.strategy} ranks last"
    else:
        first += f" against {number(second['mean'])} for {second.strategy}"
        if len(leads) >= MIN_PAIRS:
            first += f": a lead of {number(leads.mean(), 2)}{_interval(*mean_interval(leads))}"
    sentences = [
        f"{first}{_although(table, best.strategy)}.",
        *_seed_by_seed(gains[table["strategy"]], best.strategy),
    ]
    tied, p = table["strategy"][table["mark"] == "tied"].tolist(), number(table["p_holm"].max(), 2)
    sure = f"Its lead over every other strategy is significant (Holm-adjusted p ≤ {p})."
    return [*sentences, _doubt(len(leads), best.strategy, tied) or sure]


def _although(standings: pd.DataFrame, best: str) -> str:
    """Return a clause if the best has more runs that rank last than another strategy has."""
    counts = standings.groupby("strategy")[["runs", "ranked_last"]].sum()
    runs, last = counts.loc[best]
    if last == counts["ranked_last"].min():
        return ""
    return f", although {last:,} of its {runs:,} runs failed or missed"


def _seed_by_seed(gains: pd.DataFrame, best: str) -> list[str]:
    """Return a sentence if the best strategy loses to another on more seeds than it wins."""
    wins, losses = gains.lt(gains[best], axis=0).sum(), gains.gt(gains[best], axis=0).sum()
    rival = (losses - wins).idxmax()
    if losses[rival] <= wins[rival]:
        return []
    return [
        f"The statistics disagree: {rival} beats {best} on {losses[rival]} of the "
        f"{len(gains)} seeds, and loses on {wins[rival]}."
    ]


def _over_tasks(across: Across, standings: pd.DataFrame) -> list[str]:
    """Return the headline of a study with several tasks."""
    best, second = across.table.iloc[0], across.table.iloc[1]
    tasks, equal = standings["task"].nunique(), across.table.index[across.table["iqm"] == best.iqm]
    firsts = standings["strategy"][standings["mark"] == "best"].value_counts()
    measure = f"interquartile mean {across.scale}"
    own = f"{number(best.iqm)}{_interval(best.iqm_low, best.iqm_high)}"
    if len(equal) > 1:
        return [f"{listed(list(equal))} share the best {measure} across the {tasks} tasks, {own}."]
    doubts = _other_leaders(across, firsts)
    sentences = [
        f"{best.name} is best across the {tasks} tasks{' by one measure' if doubts else ''}, with "
        f"an {measure} of {own} against {number(second.iqm)} for {second.name}"
        f"{_although(standings, best.name)}.",
        f"A run of the first beats one of the second with probability {second.beaten:.2f}"
        f"{_interval(second.beaten_low, second.beaten_high, 2)}, and it has the best mean on "
        f"{firsts.get(best.name, 'none')} of the tasks.",
    ]
    if doubts:
        sentences.append(f"The statistics disagree: {', and '.join(doubts)}.")
    sure = "On these tasks, its lead over every other strategy is significant."
    return [*sentences, _doubt(across.seeds, best.name, across.tied) or sure]


def _other_leaders(across: Across, firsts: pd.Series) -> list[str]:
    """Return a clause for each statistic that favours another strategy than the best.

    `firsts` counts the tasks on which each strategy has the best mean.
    """
    best, beaten, clauses = across.table.index[0], across.table["beaten"].round(2), []
    if beaten.min() < 0.5:
        clauses.append(
            f"a run of {beaten.idxmin()} beats one of {best} with probability "
            f"{1 - beaten.min():.2f}"
        )
    if firsts.max() > firsts.get(best, 0):
        clauses.append(f"{firsts.idxmax()} has the best mean on more tasks ({firsts.max()})")
    return clauses


def _on_last_runs(contest: Contest) -> list[str]:
    """Return a sentence that says whose runs rank last and why, if any do."""
    runs, is_last, clauses = contest.runs, contest.is_last, []
    causes = {
        "failed": has_failed(runs),
        "missed the error bound": has_missed_bound(runs),
        "missed the target": has_missed_target(runs),
        "had no finite result": is_last,
    }
    for cause, applies in causes.items():
        counts = runs["strategy"][is_last & applies].value_counts()
        is_last = is_last & ~applies
        if len(counts) == 1:
            clauses.append(f"{several(counts.sum(), 'run')} of {counts.index[0]} that {cause}")
        elif len(counts):
            whose = listed([f"{count:,} of {name}" for name, count in counts.items()], 6)
            clauses.append(f"{several(counts.sum(), 'run')} that {cause} ({whose})")
    if not clauses:
        return []
    return [
        f"Ranked last: {'; '.join(clauses)}. In a mean, each counts as worse than any other run "
        "on its task."
    ]


def _interval(low: float, high: float, digits: int = 3) -> str:
    return "" if math.isnan(low) else f" (95% interval {interval(low, high, digits)})"


def _doubt(seeds: int, best: str, tied: list[str]) -> str:
    """Say why the leader's lead is not sure, or return "" if it is."""
    if seeds < MIN_PAIRS:
        return f"With {several(seeds, 'seed')}, how sure that lead is cannot be said."
    return f"The lead is not sure: the runs do not tell {best} from {listed(tied)}." if tied else ""

"""A study's tests against its control, and its findings in words."""

from dataclasses import dataclass, field, replace

import pandas as pd

from neuroevo_experiments._statistics import headline
from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.contest import Contest, has_failed
from neuroevo_experiments._statistics.leaders import ALPHA, Across
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, seeds_needed, signed_rank_p
from neuroevo_experiments._statistics.ranks import MIN_TASKS
from neuroevo_experiments._words import listed, several


@dataclass(frozen=True)
class Verdict:
    """Who is best, and who differs from the control. On noise, at most 5% of verdicts find one.

    Attributes:
        sentences: The finding in plain words.
        tests: A row for each test: "task" (None across all tasks), "strategy", "pairs", "p",
            "p_holm", and "finding", which is "better", "worse" or "".
        level: The level that `p_holm` was held to.
        best: The strategy that came first, surely or not. None if there was no contest.
        headline: The first of the sentences, which are on that strategy.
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
    tested, remarks = judge(contest, control), headline.on_last_runs(contest)
    if across and len(across.table) > 1:
        best, first = across.table.index[0], headline.over_tasks(across, standings)
    elif standings["task"].nunique() == 1 and len(standings) > 1:
        best, first = standings["strategy"][0], headline.on_one_task(contest, standings)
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

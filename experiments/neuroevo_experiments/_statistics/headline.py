"""The sentences that say which strategy is best, by how much and how surely."""

import math

import pandas as pd

from neuroevo_experiments._statistics.contest import Contest, has_failed, has_missed_bound
from neuroevo_experiments._statistics.leaders import Across
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, mean_interval
from neuroevo_experiments._words import interval, listed, number, several


def on_one_task(contest: Contest, table: pd.DataFrame) -> list[str]:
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
    return [*sentences, _doubt(len(leads), tied) or sure]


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
        f"The measures disagree: {rival} beats {best} on {losses[rival]} of the "
        f"{len(gains)} seeds, and loses on {wins[rival]}."
    ]


def over_tasks(across: Across, standings: pd.DataFrame) -> list[str]:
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
        sentences.append(f"The measures disagree: {', and '.join(doubts)}.")
    sure = "On these tasks, its lead over every other strategy is significant."
    return [*sentences, _doubt(across.seeds, across.tied) or sure]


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


def on_last_runs(contest: Contest) -> list[str]:
    """Return a sentence that says whose runs rank last and why, if any do."""
    runs, is_last, clauses = contest.runs, contest.is_last, []
    causes = {
        "failed": has_failed(runs),
        "missed the error bound": has_missed_bound(runs),
        "missed the target": ~runs["solved"].fillna(True).astype(bool),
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


def _doubt(seeds: int, tied: list[str]) -> str:
    """Say why the leader's lead is not sure, or return "" if it is."""
    if seeds < MIN_PAIRS:
        return f"With {several(seeds, 'seed')}, how sure that lead is cannot be said."
    return f"That is not sure: the runs do not tell it from {listed(tied)}." if tied else ""

"""Who is best, by how much and how surely, in words."""

import math

import pandas as pd

from neuroevo_experiments._statistics.leaders import Across
from neuroevo_experiments._statistics.metrics import METRICS, Metrics, metric_of
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, mean_interval
from neuroevo_experiments._words import interval, listed, number, several


def on_one_task(table: pd.DataFrame, by_seed: pd.DataFrame, metrics: Metrics) -> list[str]:
    """`table` is the task's standings."""
    best, second = table.iloc[0], table.iloc[1]
    metric = METRICS[metric_of(best.task, metrics)]
    equal = table["strategy"][table["mark"] == "best"].tolist()
    mean = f"mean {metric.words}"
    if len(equal) > 1:
        return [f"{listed(equal)} share the best {mean}, {number(best['mean'])}."]
    own = by_seed.loc[best.task]
    leads = (own[best.strategy] - own[second.strategy]).dropna().to_numpy()
    leads = -leads if metric.lower_is_better else leads
    first = (
        f"{best.strategy} is best, with a {mean} of {number(best['mean'])} against "
        f"{number(second['mean'])} for {second.strategy}"
    )
    if len(leads) < MIN_PAIRS:
        return [f"{first}.", _untested(len(leads))]
    first += f": a lead of {number(leads.mean(), 2)}{_interval(*mean_interval(leads))}."
    if tied := table["strategy"][table["mark"] == "tied"].tolist():
        return [first, f"That is not sure: the runs do not tell it from {listed(tied)}."]
    p = number(table["p_holm"].max(), 2)
    return [first, f"Its lead over every other strategy is significant (Holm-adjusted p ≤ {p})."]


def over_tasks(across: Across, standings: pd.DataFrame, seeds: int) -> list[str]:
    best, second = across.table.iloc[0], across.table.iloc[1]
    tasks, equal = standings["task"].nunique(), across.table.index[across.table["iqm"] == best.iqm]
    marks = standings["mark"][standings["strategy"] == best.name]
    measure = f"interquartile mean {across.scale}"
    own = f"{number(best.iqm)}{_interval(best.iqm_low, best.iqm_high)}"
    if len(equal) > 1:
        return [f"{listed(list(equal))} share the best {measure} across the {tasks} tasks, {own}."]
    sentences = [
        f"{best.name} is best across the {tasks} tasks, with an {measure} of {own} against "
        f"{number(second.iqm)} for {second.name}.",
        f"A run of the first beats one of the second with probability {second.beaten:.2f}"
        f"{_interval(second.beaten_low, second.beaten_high, 2)}, and it has the best mean on "
        f"{(marks == 'best').sum() or 'none'} of the tasks.",
    ]
    if math.isnan(best.iqm_low):
        return [*sentences, _untested(seeds)]
    if across.tied:
        return [
            *sentences,
            f"That is not sure: the runs do not tell it from {listed(across.tied)}.",
        ]
    return [*sentences, "On these tasks, its lead over every other strategy is significant."]


def _interval(low: float, high: float, digits: int = 3) -> str:
    return "" if math.isnan(low) else f" (95% interval {interval(low, high, digits)})"


def _untested(seeds: int) -> str:
    return f"With {several(seeds, 'seed')}, how sure that lead is cannot be said."

"""A study's tests against its control, and what they show in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neuroevo_experiments._statistics.adjustments import holm
from neuroevo_experiments._statistics.pairs import MIN_PAIRS, signed_rank_p

ALPHA = 0.05
#: For each metric: its name in words, and whether lower is better.
METRICS = {
    "test_score": ("test score", False),
    "validation_score": ("validation score", False),
    "train_loss": ("training loss", True),
    "weights": ("number of links", True),
}


@dataclass(frozen=True)
class Verdict:
    """Which strategies differ from the control. On pure noise, at most 5% of verdicts name one.

    Attributes:
        sentences: The finding in plain words.
        tests: A row for each test: "task" (None across all tasks), "strategy", "pairs", "p",
            "p_holm", and "finding", which is "better", "worse" or "".
        level: The level that `p_holm` was held to.
    """

    sentences: list[str]
    tests: pd.DataFrame
    level: float


def results_by_seed(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Rows of (task, seed) and a column for each strategy; NaN where a run gave no finite value."""
    values = runs.assign(value=runs[metric].astype(float).replace([np.inf, -np.inf], np.nan))
    table = values.pivot(index=["task", "seed"], columns="strategy", values="value")
    return table.reindex(index=runs["task"].unique(), level="task")[runs["strategy"].unique()]


def task_means(by_seed: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds that all strategies have, rounded so that equal ones tie."""
    complete = by_seed.dropna(axis=1, how="all").dropna()
    return complete.groupby("task", sort=False).mean().map(lambda x: float(f"{x:.12g}"))


def judge(runs: pd.DataFrame, control: str, metric: str) -> Verdict:
    """Paired Wilcoxon tests within each task and, given enough tasks, across their means.

    Each of the two families is corrected by Holm's method, and they share the level equally.
    """
    by_seed, sign = results_by_seed(runs, metric), -1 if METRICS[metric][1] else 1
    rivals = [name for name in by_seed if name != control]

    def family(tables: dict[str | None, pd.DataFrame]) -> pd.DataFrame:
        rows = []
        for task, table in tables.items():
            for rival in (x for x in rivals if {x, control} <= set(table)):
                pairs = table[[rival, control]].dropna().to_numpy()
                if len(pairs) >= MIN_PAIRS:
                    p, direction = signed_rank_p(pairs[:, 0], pairs[:, 1])
                    rows.append(
                        (task, rival, len(pairs), p, "better" if sign * direction > 0 else "worse")
                    )
        found = pd.DataFrame(rows, columns=["task", "strategy", "pairs", "p", "finding"])
        return found.assign(p_holm=holm(found["p"]) if rows else [])

    within, across = (
        family(dict(list(by_seed.groupby("task", sort=False)))),
        family({None: task_means(by_seed)}),
    )
    across = across if _can_reject(across, ALPHA / 2) else across[:0]
    families = [x for x in (across, within) if len(x)] or [within]
    level, tests = ALPHA / len(families), pd.concat(families, ignore_index=True)
    tests["finding"] = tests["finding"].where(tests["p_holm"] <= level, "")
    if control not in by_seed:
        lost = f"The control, {control}, has no finished run, so nothing is compared."
        return Verdict([lost], tests, level)
    if not rivals:
        return Verdict(["There is one strategy only, so nothing is compared."], tests, level)
    if tests.empty:
        few = f"There are too few seeds for a test: it needs {MIN_PAIRS} pairs of finished runs."
        return Verdict([few], tests, level)
    sentences = _sentences(tests, control, METRICS[metric][0])
    if len(within) and not _can_reject(within, level):
        needed = int(np.ceil(np.log2(2 * len(within) / level)))
        sentences.append(
            f"There are too few seeds for any of the {len(within)} tests within tasks to be "
            f"significant: that takes at least {needed}."
        )
    return Verdict(sentences, tests, level)


def _can_reject(tests: pd.DataFrame, level: float) -> bool:
    return bool(len(tests)) and len(tests) * 2.0 ** (1 - tests["pairs"].max()) <= level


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
        who = ", ".join(alike) if sentences else "any strategy"
        sentences.append(
            f"No difference from {control} in {metric} is shown for {who}. "
            "That does not prove them equal."
        )
    return sentences

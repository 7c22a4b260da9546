"""What the settings that were tried gave on the tuning seeds, and which is chosen."""

import numpy as np
import pandas as pd

from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.plan import TuningPlan, file_name
from neuroevo_experiments._statistics.metrics import METRICS, values_of

COLUMNS = ["setting", "metric", "runs", "failed", "mean", "sd", "train_loss", "error"]


def trial_table(store: Store, tuning: TuningPlan) -> pd.DataFrame:
    """A row for each setting. "failed" counts the runs that gave no finite result."""
    rows = [
        {"trial": k, **record.row}
        for k, trial in enumerate(tuning.trials)
        for seed in tuning.seed_range
        if (record := store.load(file_name(trial.digest, seed)))
    ]
    wanted = dict.fromkeys(["trial", tuning.metric, "train_loss", "solved", "message", "error"])
    runs = pd.DataFrame(rows, columns=list(wanted)).assign(task="")
    values = values_of(runs, tuning.metric)
    is_sound = np.isfinite(values) & runs["error"].isna()
    if tuning.metric == "weights":  # A network that missed its bound is small in vain.
        is_sound &= runs["message"] == ""
    runs = runs.assign(value=values.where(is_sound), failed=~is_sound)
    table = (
        runs.astype({"train_loss": float})
        .groupby("trial")
        .agg(
            runs=("value", "size"),
            failed=("failed", "sum"),
            mean=("value", "mean"),
            sd=("value", "std"),
            train_loss=("train_loss", "mean"),
            error=("error", "first"),
        )
    )
    table = table.reindex(range(len(tuning.trials))).fillna({"runs": 0, "failed": 0})
    labels = [" ".join(f"{k}={x}" for k, x in trial.options.items()) for trial in tuning.trials]
    errors = [x if isinstance(x, str) else "" for x in table["error"]]
    table = table.assign(setting=labels, metric=tuning.metric, error=errors)
    return table.astype({"runs": int, "failed": int})[COLUMNS]


def best_trial(table: pd.DataFrame) -> int:
    """The fewest failures, then the best mean, then the lowest loss, then the first."""
    rises = METRICS[table["metric"].iloc[0]].lower_is_better
    order = table.round({"mean": 12}).sort_values(
        ["failed", "mean", "train_loss"], ascending=[True, rises, True]
    )
    return int(order.index[0])


def tuning_table(store: Store) -> pd.DataFrame:
    """The settings of every task and strategy, and whether each was "chosen"."""
    parts = [
        trial_table(store, tuning).assign(
            task=name,
            strategy=label,
            chosen=[k == tuning.chosen for k in range(len(tuning.trials))],
        )
        for name, task in store.plan.tasks.items()
        for label, tuning in task.tuning.items()
    ]
    columns = ["task", "strategy", "chosen", *COLUMNS]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)

"""The results of the settings that tuning tried, and the choice among them."""

import pandas as pd

from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.plan import TuningPlan, file_name
from neuroevo_experiments._results.rows import table_of
from neuroevo_experiments._statistics.contest import COSTS, Contest, has_failed, metric_of, rounded

COLUMNS = ["setting", "metric", "runs", "failed", "mean", "sd", "train_loss", "error"]


def trial_table(store: Store, tuning: TuningPlan) -> pd.DataFrame:
    """Return a row for each setting. The column "failed" counts the runs that rank last."""
    runs = table_of(
        {"task": "", "strategy": k, **record.row, "measures": record.measures}
        for k, trial in enumerate(tuning.trials)
        for seed in tuning.seed_range
        if (record := store.load(file_name(trial.digest, seed)))
    )
    contest = Contest(runs, metric_of(tuning.metric, store.plan.higher_is_better))
    # A mean of the work already pays for each miss of the target.
    is_last = has_failed(runs) if tuning.metric in COSTS else contest.is_last
    losses = contest.for_medians("train_loss")
    table = (
        runs.assign(value=contest.for_means(), failed=is_last, train_loss=losses)
        .groupby("strategy")
        .agg(
            runs=("value", "size"),
            failed=("failed", "sum"),
            mean=("value", "mean"),
            sd=("value", "std"),
            train_loss=("train_loss", "mean"),
            error=("error", lambda errors: next(filter(None, errors), "")),
        )
    )
    table = table.reindex(pd.RangeIndex(len(tuning.trials))).fillna({"runs": 0, "failed": 0})
    labels = [" ".join(f"{k}={x}" for k, x in trial.options.items()) for trial in tuning.trials]
    errors = [x if isinstance(x, str) else "" for x in table["error"]]
    table = table.assign(setting=labels, metric=tuning.metric, error=errors)
    return table.astype({"runs": int, "failed": int})[COLUMNS]


def best_trial(store: Store, tuning: TuningPlan) -> int:
    """Return the index of the setting with the fewest failures, and then the best mean.

    A tie goes to the lowest training loss, and then to the first setting.
    """
    rises = metric_of(tuning.metric, store.plan.higher_is_better).lower_is_better
    table = trial_table(store, tuning)
    order = table.assign(mean=table["mean"].map(rounded)).sort_values(
        ["failed", "mean", "train_loss"], ascending=[True, rises, True]
    )
    return int(order.index[0])


def tuning_table(store: Store) -> pd.DataFrame:
    """Return the settings of every task and strategy, and whether each was "chosen"."""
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

"""A finished study: its table of runs, its summary and its files."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from neuroevo import History
from neuroevo_experiments._files import write_csv, write_figure


@dataclass(frozen=True)
class StudyResults:
    """What a study measured.

    Attributes:
        runs: A row for each run, as in `runs.csv`.
        histories: By (task, strategy, seed).
    """

    runs: pd.DataFrame
    histories: dict[tuple[str, str, int], History]

    def summary(self) -> pd.DataFrame:
        """A row for each task and strategy: medians over the seeds, but the mean test score."""
        return self.runs.groupby(["task", "strategy"], sort=False).agg(
            evaluations=("evaluations", "median"),
            train_loss=("train_loss", "median"),
            test_score=("test_score", "mean"),
            test_sd=("test_score", "std"),
            weights=("weights", "median"),
            seconds=("seconds", "median"),
        )

    def save(self, out: str | PathLike[str]) -> None:
        """Write `runs.csv`, `summary.csv` and `figures/` to a folder."""
        from neuroevo_experiments._plots.convergence import plot_study_convergence

        write_csv(self.runs, Path(out, "runs.csv"))
        write_csv(self.summary().reset_index(), Path(out, "summary.csv"))
        axes = plot_study_convergence(self.histories)
        write_figure(axes[0], Path(out, "figures", "convergence"))

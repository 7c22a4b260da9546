"""The outcome of a study."""

from os import PathLike
from pathlib import Path
from typing import Self

from neuroevo import checks
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Store, read_plan
from neuroevo_experiments._results.report_files import ReportFiles
from neuroevo_experiments._words import several


class StudyResults(Findings):
    """The runs of a study, with their tables, statistics and verdict.

    Get one from `Study.run` or `StudyResults.load`. In a notebook, it shows itself as the
    verdict, a table of strategies by tasks, and the convergence figure.

    The method `summary()` returns a data frame that is indexed by task and strategy, as in
    `summary.csv`. It has the means of the scores and the measures, and the medians of the other
    numbers. It counts the "runs", and those that "failed" or "missed_bound". The mean of a
    measure other than the metric is NaN if any run lacks that measure. If a task has
    `total_steps`, the summary also has the median "steps".

    Args:
        store, start: The stored runs, and a function that makes their start networks. Only
            neuroevo calls the constructor.

    Attributes:
        verdict: The `Verdict`, which says who is best and who differs from the control.
        runs: A data frame with a line for each run, as in `runs.csv`. Its columns are "task",
            "strategy", "seed", "evaluations", "train_loss", "validation_score", "test_score",
            "weights" (the number of links), "topology", "seconds", "rows", "gradients",
            "curvatures", "episodes", "steps", "message", "error", "solved", "cpu_seconds",
            "missed_bound" and "failed_evaluations". Then come the measures and the metrics of a
            front or an archive, which are NaN where a run lacks them. The axes of grids and the
            tuned options come last, with "task." or "strategy." before a name that is taken. A
            failed run has its "error" and no results.
        finished: The part of `runs` that did not fail.
        measures: The names of the columns of `runs` that hold the problems' own measures.
        standings: A data frame with each task's strategies in the order of their "mean". Its
            "mark" is "best", "tied" or empty, and "ranked_last" counts the runs that failed or
            missed their goal.
        across_tasks: A data frame with the strategies in the order of their interquartile mean,
            "iqm". Its "beaten" is the probability that a run of the best strategy beats a run
            of this one. Columns that end in "_low" and "_high" are the ends of 95% intervals.
            It is empty for a study of one task.
        targets: A data frame for the tasks with a target. It has the share of runs "solved" and
            the expected running time, "ert", each with its interval. That time is in
            evaluations, or in steps on a task with `total_steps`.
        tuning: A data frame with each setting that tuning tried, the "mean" and "sd" of its
            "metric" on the tuning seeds, and whether it was "chosen".
        histories: The `History` of each finished run, by the key (task, strategy, seed).
        networks: The network of each finished run, by the same keys. A network that needs your
            code to run is stored as its `weights`, `mask` and `scaling`, and has only those
            after `StudyResults.load`. `Study.run` rebuilds it, unless the run changed more.
        input_names: The names of each network's inputs, by the same keys.
        fronts: Each run's `Front`, by the same keys. On a task without a `front`, the value is
            an array of (links, training loss, test score), which is empty unless the strategy
            searches for topologies. Members that need your code to run, such as PyTorch
            modules, come only from `Study.run`; calling it again reuses the stored runs.
        archives: The `Archive` of each run that has one, by the same keys.
        omissions: Sentences on what failed or is missing. The list is empty if all is well.
        tracebacks: The traceback of each strategy's first failure, by the strategy's label.
        messages: Sentences on how tables were read, what the runs said, and failed tuning runs.
        is_reported: Whether `report` has written a report of these results.
    """

    is_reported = False

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open the stored runs of a study, without running anything.

        Args:
            folder: The folder that was the study's `out`. The study need not have finished.

        Returns:
            The results of the runs that the folder holds.
        """
        return cls(Store(read_plan(Path(folder)), Path(folder)))

    def report(self, out: str | PathLike[str], *, force: bool = False) -> None:
        """Write `report.html`, `runs.csv`, `summary.csv`, `tables/` and `figures/` to a folder.

        Args:
            out: The folder. The new files replace those of an earlier report there.
            force: Whether to replace even a file that you wrote or edited. Without it, such a
                file raises an `InputError`.
        """
        from neuroevo_experiments._report.page import report_of  # It imports matplotlib.

        files = report_of(self)
        ReportFiles(Path(out)).replace(files, checks.flag("force", force))
        self.is_reported = True

    def __repr__(self) -> str:
        finished, planned = len(self.finished), self.plan.run_count
        counts = [f"{several(finished, 'run')} finished"]
        if failed := len(self.runs) - finished:
            counts.append(f"{failed:,} failed")
        if missing := planned - len(self.runs):
            counts.append(f"{missing:,} missing")
        return f"<StudyResults of {self.plan.outline}: {', '.join(counts)}>"

    def _repr_html_(self) -> str:
        """Return what a notebook shows: the verdict, a table and the convergence figure."""
        from neuroevo_experiments._report.notebook import notebook_html  # It imports matplotlib.

        return notebook_html(self)

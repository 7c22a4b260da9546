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
    """The outcome of `Study.run`, or of `StudyResults.load`.

    Attributes:
        runs: A row for each run, as in `runs.csv`. A run that failed has only its "error".
        measures: The columns of `runs` that hold the problems' own measures.
        histories: The history of each finished run, by (task, strategy, seed).
        networks: The network of each finished run, by the same keys. A network that takes your code
            to run is stored as its `weights`, `mask` and `scaling`, and has only those after
            `StudyResults.load`. `Study.run` rebuilds it, unless the run changed more than those.
        input_names: The names of each network's inputs, by the same keys.
        fronts: Each run's `Front`, by the same keys. On a task without a `front`, a search for
            topologies gives rows of (links, training loss, test score), and most others no rows.
        archives: The `Archive` of each run that has one, by the same keys.
        tuning: A row for each setting that was tried, with the "mean" and "sd" of its "metric" on
            the tuning seeds, and whether it was "chosen".
        tracebacks: For each strategy that failed, where its first failure happened.
        omissions: Sentences on what failed or is missing. The list is empty if all is well.
        is_reported: Whether `report` has written a report of these results.
    """

    is_reported = False

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open the runs that a study's folder holds. Nothing is run."""
        return cls(Store(read_plan(Path(folder)), Path(folder)))

    def report(self, out: str | PathLike[str], *, force: bool = False) -> None:
        """Write `runs.csv`, `summary.csv`, `tables/`, `figures/` and `report.html` to a folder.

        They replace an earlier report. A file that you wrote or edited is replaced only by `force`.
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

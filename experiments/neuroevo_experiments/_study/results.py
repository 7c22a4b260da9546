"""The outcome of a study."""

from os import PathLike
from pathlib import Path
from typing import Self

from neuroevo import checks
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.report_files import ReportFiles


class StudyResults(Findings):
    """The outcome of `Study.run`, or of `StudyResults.load`.

    Attributes:
        runs: A row for each run, as in `runs.csv`. One that failed has only its "error".
        histories, networks: Of the finished runs, by (task, strategy, seed).
            A network that takes your code to run is stored as its `weights`, `mask` and
            `scaling`. It has only those after `StudyResults.load`. In the results of `Study.run`
            it is whole again, unless the run changed more of it than those.
        tuning: A row for each setting that was tried: its "mean" and "sd" by its "metric" on the
            tuning seeds, and whether it was "chosen".
        input_names: Likewise, a name for each of a network's inputs.
        fronts: Likewise, a row of (links, training loss, test score) for each network of a front.
        tracebacks: For each strategy that failed, where its first failure happened.
        omissions: Sentences on the runs that failed or were not done. Empty if none.
    """

    is_reported = False

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """The runs that a study's folder holds. Nothing is run."""
        return cls(Store.open(Path(folder)))

    def report(self, out: str | PathLike[str], *, force: bool = False) -> None:
        """Write `runs.csv`, `summary.csv`, `tables/`, `figures/` and `report.html` to a folder.

        They replace an earlier report. A file that you wrote or edited is replaced only by `force`.
        """
        from neuroevo_experiments._report.page import report_of  # It imports matplotlib.

        files = report_of(self)
        ReportFiles(Path(out)).replace(files, checks.flag("force", force))
        self.is_reported = True

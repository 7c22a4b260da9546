"""A study's folder: a plan in `study.json`, and a file for each run in `runs/`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from neuroevo import InputError
from neuroevo.storage import NewerFormat, locked
from neuroevo_experiments._files import write_file
from neuroevo_experiments._results.checkpoints import Checkpoints
from neuroevo_experiments._results.kept import FOLDER
from neuroevo_experiments._results.plan import VERSION, Key, Plan
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._results.report_files import ReportFiles

_EARLIER = "earlier/until-"

T = TypeVar("T")


class Store:
    """The runs of a plan: in a folder, or in memory if there is none.

    What the folder cannot take, as when its disk is full, is held in memory and tried again.

    Attributes:
        write_error: Why something is not in the folder, or None if all is.
        checkpoints: Those of the unfinished runs, while a folder is claimed.
    """

    def __init__(self, plan: Plan, folder: Path | None) -> None:
        self.plan, self.folder = plan, folder
        self.write_error: OSError | None = None
        self.checkpoints: Checkpoints | None = None
        self._records: dict[str, Record] = {}
        self._is_plan_saved = True

    def get(self, key: Key) -> Record | None:
        return self.load(self.plan.file_name(key))

    def load(self, name: str) -> Record | None:
        """Return a run's record, or None if the run is not done or its file is damaged."""
        if self.folder is None or name in self._records:
            return self._records.get(name)
        return _unless_damaged(Record.load, self.folder / "runs" / name)

    def put(self, name: str, record: Record) -> None:
        self._records[name] = record
        self._write()

    def _write(self) -> None:
        if self.folder is None:
            return
        try:
            if not self._is_plan_saved:
                write_file(self.folder / "study.json", self.plan.model_dump_json(indent=1).encode())
                self._is_plan_saved = True
            while name := next(iter(self._records), None):
                self._records[name].save(self.folder / "runs" / name)
                if self._records.pop(name).network and self.checkpoints:
                    self.checkpoints.drop(name)
            self.write_error = None
        except OSError as error:
            self.write_error = error

    @property
    def unsaved(self) -> int:
        """The number of runs that are only in memory."""
        return len(self._records)

    def set_aside(self, names: list[str]) -> None:
        """Move these runs to a folder of their own, where no report reads them."""
        if self.folder and names:
            place = self.folder / "runs" / f"{_EARLIER}{time.time_ns()}"
            place.mkdir(parents=True)
            for name in names:
                (self.folder / "runs" / name).replace(place / name)

    def earlier_sets(self) -> list[str]:
        """Return each folder that `set_aside` made, as a prefix for names, the latest first."""
        places = self.folder.glob(f"runs/{_EARLIER}*") if self.folder else ()
        return sorted((f"earlier/{place.name}/" for place in places), reverse=True)

    def bring_back(self, place: str, name: str) -> None:
        """Make a run of an earlier set the current one."""
        if self.folder and place:
            (self.folder / "runs" / place / name).replace(self.folder / "runs" / name)

    def retire(self, names: list[str]) -> None:
        """Set any runs with these names aside for good, also those of earlier sets."""
        if self.folder:
            runs = self.folder / "runs"
            self.set_aside([name for name in names if (runs / name).exists()])
            for file in (runs / place / name for place in self.earlier_sets() for name in names):
                if file.exists():
                    file.rename(file.with_name(f"{file.name}.redone"))

    def count_unused(self) -> int:
        """Count the stored runs that have other settings or seeds than the plan's."""
        stored = {x.name for x in self.folder.glob("runs/*.npz")} if self.folder else set()
        return len(stored - self.plan.file_names())

    def save_plan(self) -> None:
        self._is_plan_saved = False
        self._write()

    @contextmanager
    def claimed(self, force: bool) -> Iterator[None]:
        """Keep other processes out. The system frees the lock after a kill.

        Without `force`, refuse a folder in which a file of the user's could be replaced.
        """
        if self.folder is None:
            yield
            return
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. A study needs a folder.")
        _unless_damaged(read_plan, self.folder)  # This refuses a newer release's folder.
        if not force:
            ReportFiles(self.folder).check_before_runs()
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        busy = f"Another process is running a study in {self.folder}. Wait, or give another --out."
        with locked(self.folder / ".lock", busy):
            for place in ("", "runs", f"runs/{FOLDER}", "figures", "tables"):
                for unfinished in (self.folder / place).glob(f".{'[0-9a-f]' * 16}*.partial"):
                    unfinished.unlink()
            ReportFiles(self.folder).save_index()
            self.checkpoints = Checkpoints(self.folder)
            try:
                yield
            finally:
                self._write()
                self.checkpoints.close()


def read_plan(folder: Path) -> Plan:
    """Read the plan of the study in a folder."""
    path = folder / "study.json"
    if not path.is_file():
        raise InputError(f"{folder} holds no study.json. Give the --out folder of a study.")
    try:
        content = json.loads(path.read_bytes())
        if content["version"] <= VERSION:
            return Plan.model_validate(content)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged. Run the study again: its runs are kept.") from None
    raise NewerFormat(f"{path} is from a newer neuroevo. Upgrade neuroevo.")


def _unless_damaged(read: Callable[[Path], T], path: Path) -> T | None:
    """Read a file, or return None if it is absent or damaged. A newer format is still refused."""
    try:
        return read(path)
    except NewerFormat:
        raise
    except (FileNotFoundError, InputError):
        return None

"""A study's folder: a plan in `study.json`, and a file for each run in `runs/`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from neuroevo import InputError
from neuroevo.storage import NewerFormat
from neuroevo_experiments._files import write_text
from neuroevo_experiments._results.record import Record

Key = tuple[str, str, int]


class TaskPlan(BaseModel):
    """`digests` has, for each strategy, the start of its runs' file names."""

    source: str
    sizes: list[int]
    score: str
    budget: int | None
    settings: dict[str, object]
    digests: dict[str, str]


class Plan(BaseModel):
    """What the study was last asked to do. `skipped` says why some tasks could not be run."""

    format: Literal["neuroevo study"] = "neuroevo study"
    version: int = 1
    name: str
    description: str
    source: str
    first_seed: int
    seeds: int
    control: str
    metric: str
    paper: str | None
    strategies: dict[str, str]
    tasks: dict[str, TaskPlan]
    skipped: dict[str, str]

    def keys(self) -> Iterator[Key]:
        """Each run's task, strategy and seed."""
        for task in self.tasks:
            for seed in range(self.first_seed, self.first_seed + self.seeds):
                yield from ((task, strategy, seed) for strategy in self.strategies)

    def file_name(self, key: Key) -> str:
        return f"{self.tasks[key[0]].digests[key[1]]}-{key[2]}.npz"


class Store:
    """The runs of a plan: in a folder, or in memory if there is none."""

    def __init__(self, plan: Plan, folder: Path | None) -> None:
        self.plan, self.folder = plan, folder
        self._records: dict[str, Record] = {}

    @classmethod
    def open(cls, folder: Path) -> "Store":
        path = folder / "study.json"
        if not path.is_file():
            raise InputError(f"{folder} holds no study.json. Give the --out folder of a study.")
        try:
            content = json.loads(path.read_bytes())
            if content["version"] > 1:
                raise NewerFormat(f"{path} is from a newer neuroevo. Upgrade neuroevo.")
            plan = Plan.model_validate(content)
        except NewerFormat:
            raise
        except (ValidationError, ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"{path} is damaged. Run the study again: its runs are kept."
            ) from None
        return cls(plan, folder)

    def get(self, key: Key) -> Record | None:
        """None if the run is not done, or its file is damaged."""
        name = self.plan.file_name(key)
        if self.folder is None:
            return self._records.get(name)
        try:
            return Record.load(self.folder / "runs" / name)
        except NewerFormat:
            raise
        except (FileNotFoundError, InputError):
            return None

    def put(self, key: Key, record: Record) -> None:
        if self.folder is None:
            self._records[self.plan.file_name(key)] = record
        else:
            record.save(self.folder / "runs" / self.plan.file_name(key))

    def count_unused(self) -> int:
        """Stored runs that are of other settings or seeds."""
        stored = {x.name for x in self.folder.glob("runs/*.npz")} if self.folder else set()
        return len(stored - set(map(self.plan.file_name, self.plan.keys())))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out, and write the plan. The system frees the lock after a kill."""
        if self.folder is None:
            yield
            return
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. A study needs a folder.")
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is running a study in {self.folder}. Wait, or give another --out."
            ) from None
        try:
            self._refuse_newer(self.folder)
            for place in ("", "runs", "figures", "tables"):
                for unfinished in (self.folder / place).glob(".*.partial"):
                    unfinished.unlink()
            write_text(self.plan.model_dump_json(indent=1), self.folder / "study.json")
            yield
        finally:
            lock.release()

    def _refuse_newer(self, folder: Path) -> None:
        try:
            self.open(folder)
        except NewerFormat:
            raise
        except InputError:
            pass

"""What a worker is sent: the user's code once, and then each job."""

import functools
import importlib
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo import InputError, Strategy
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.sources import Sources
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._tasks.outcome import Work
from neuroevo_experiments._tasks.run_replay import Replay
from neuroevo_experiments._tasks.task import Task
from neuroevo_experiments._workers.pickling import created_by_deap, pickled

# A replay may repeat a run several times, to tell chance from a change.
_REPLAY_TIMEOUTS = 10


class Job(NamedTuple):
    """One run or one replay: `work(task, strategy, seed)`. `name` is that of the run's file."""

    name: str
    task: Task
    strategy: Strategy[Any]
    seed: int
    sources: Sources
    work: Work


class Variable(NamedTuple):
    """A module's variable, which the caller may have changed since the import."""

    module: str
    name: str
    digest: str
    value: bytes


@dataclass(frozen=True)
class Shipment:
    """The user's code as the study found it. Each worker receives this once.

    Attributes:
        folder: The folder of the study's `Workspace`, whose `leads` is given too.
        cwd: The study's working folder.
        files: What the user's files held, by their paths on the study's machine.
        roots: The folders from which the user's modules are imported.
        registered: Gymnasium's environments, and classes that code finds without their names.
        variables: The values of the modules' variables that the runs use.
        is_copied: Whether the worker writes its own copy of the files, as it does on a cluster.
    """

    folder: Path
    leads: bool
    cwd: Path
    files: dict[Path, bytes]
    roots: list[Path]
    variables: list[Variable]
    registered: bytes
    is_copied: bool


class Packer:
    """Gathers the user's code that a study's runs need, and pickles it and the jobs for workers."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.environments: dict[str, Any] = {}
        self._by_value: set[str] = set()
        self._values: dict[tuple[str, str], object] = {}
        self._subclasses: set[type] = set()
        self._modules: set[str] = set()
        self._files: set[Path] = set()
        self._roots: set[Path] = set()
        self.packed = functools.lru_cache(maxsize=64)(self._packed)

    def forget_packed(self) -> None:
        """Pickle the tasks and strategies anew, since the caller may have changed them."""
        self.packed.cache_clear()

    def include(self, reach: Reach, sources: Sources) -> None:
        """Add the code and the files that one task or strategy depends on."""
        self._by_value |= reach.by_value
        self._values |= reach.values
        self.environments |= reach.environments
        self._subclasses |= reach.subclasses
        self._modules |= sources.modules
        self._files |= {read.file for read in sources.mentioned}
        for name, file in sources.files.items():
            self._roots.add(file.parents[name.count(".") + (file.stem == "__init__")])
            self._files.add(file)
        for _, folder in sources.loaders:
            self._roots.add(folder)
            for file in _modules_in(folder):
                self.workspace.source(file)

    def shipment(self, *, for_cluster: bool) -> bytes:
        """Return the pickled `Shipment`."""
        workspace, sources = self.workspace, dict(self.workspace.sources)
        if for_cluster:
            files = self._files | {read.file for read in workspace.reads.of(self._modules)}
            sources |= {x: x.read_bytes() for x in files - sources.keys() if x.is_file()}
        places = workspace.folder, workspace.leads, Path.cwd(), sources, sorted(self._roots)
        registered = self._packed((self.environments, created_by_deap(), self._subclasses))
        return pickle.dumps(Shipment(*places, list(self._variables()), registered, for_cluster))

    def _variables(self) -> Iterator[Variable]:
        for (module, name), value in self._values.items():
            if module not in self._by_value:
                with suppress(Exception):  # The worker's import then gives the value.
                    digest = variable_digest(self.workspace, module, value)
                    yield Variable(module, name, digest, self._packed(value))

    def packed_job(self, job: Job) -> tuple[bytes, bytes]:
        """Pickle a job in two parts: its task, which is large and seldom changes, and the rest."""
        timeout = job.task.spec.timeout
        if timeout and isinstance(job.work, Replay):
            timeout *= _REPLAY_TIMEOUTS
        rest = self.packed(job.strategy), job.seed, job.sources, job.work, timeout
        return self.packed(job.task), pickle.dumps(rest)

    def _packed(self, value: object) -> bytes:
        try:
            return pickled(value, self._by_value)
        except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            what = f"the task {value.spec.source}" if isinstance(value, Task) else repr(value)
            raise InputError(
                f"Cannot send {what} to workers ({error}). Use one job, and no timeout."
            ) from None


def variable_digest(workspace: Workspace, module: str, value: object) -> str:
    """Digest a variable's value, so that a worker can tell whether its own value differs."""
    folder = Path(importlib.import_module(module).__file__ or ".").resolve().parent
    return Reach(workspace, frozenset()).digest_in(folder, [value])


def _modules_in(folder: Path) -> Iterator[Path]:
    yield from folder.glob("*.py")
    for marker in folder.glob("*/__init__.py"):
        yield from _modules_in(marker.parent)

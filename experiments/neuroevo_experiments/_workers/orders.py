"""What a worker is sent: the user's code once, and then an order for each run."""

import functools
import importlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo import InputError, Strategy
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.sources import Sources
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._tasks.outcome import Work
from neuroevo_experiments._tasks.replay import Replay
from neuroevo_experiments._tasks.task import Task
from neuroevo_experiments._workers.pickling import created_by_deap, pickled

# A replay may repeat a run several times, to tell chance from a change.
_REPLAY_TIMEOUTS = 10


class Job(NamedTuple):
    """A run or its replay, as `work` says. `name` is that of the run's file."""

    name: str
    task: Task
    strategy: Strategy[Any]
    seed: int
    sources: Sources
    work: Work


class Order(NamedTuple):
    """A job without its task, which is sent apart since it may be large."""

    strategy: bytes
    seed: int
    sources: Sources
    work: Work
    timeout: float | None


class Variable(NamedTuple):
    """A module's variable, which the caller may have changed since the import."""

    module: str
    name: str
    digest: str
    value: bytes


@dataclass(frozen=True)
class Shipment:
    """The user's code as the study found it.

    Attributes:
        files: What the user's files held, by their paths on the study's machine.
        roots: The folders from which the user's modules are imported.
        registered: Gymnasium's environments, and classes that code finds without their names.
        path: `sys.path`, for a worker on the same machine. Any other makes a copy of the files.
    """

    folder: Path
    leads: bool
    cwd: Path
    files: dict[Path, bytes]
    roots: list[Path]
    path: list[str] | None
    variables: list[Variable]
    registered: bytes


class Packer:
    """Gathers what a study's runs reach, and packs them for workers."""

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
        self.packed.cache_clear()

    def include(self, reach: Reach, sources: Sources) -> None:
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
        workspace = self.workspace
        shipment = Shipment(
            workspace.folder,
            workspace.leads,
            Path.cwd(),
            dict(workspace.sources),
            sorted(self._roots),
            [str(Path(entry).resolve()) for entry in sys.path],
            list(self._variables()),
            self._packed((self.environments, created_by_deap(), self._subclasses)),
        )
        if not for_cluster:
            return pickle.dumps(shipment)
        files = self._files | {read.file for read in workspace.reads.of(self._modules)}
        data = {x: x.read_bytes() for x in files - workspace.sources.keys() if x.is_file()}
        return pickle.dumps(replace(shipment, files=shipment.files | data, path=None))

    def _variables(self) -> Iterator[Variable]:
        for (module, name), value in self._values.items():
            if module not in self._by_value:
                with suppress(Exception):  # The import will make its own.
                    digest = variable_digest(self.workspace, module, value)
                    yield Variable(module, name, digest, self._packed(value))

    def order(self, job: Job) -> tuple[bytes, bytes]:
        """Return the job's pickled task and its pickled `Order`."""
        timeout = job.task.spec.timeout
        if timeout and isinstance(job.work, Replay):
            timeout *= _REPLAY_TIMEOUTS
        order = Order(self.packed(job.strategy), job.seed, job.sources, job.work, timeout)
        return self.packed(job.task), pickle.dumps(order)

    def _packed(self, value: object) -> bytes:
        try:
            return pickled(value, self._by_value)
        except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            what = f"the task {value.spec.source}" if isinstance(value, Task) else repr(value)
            raise InputError(
                f"Cannot send {what} to workers ({error}). Use one job, and no timeout."
            ) from None


def variable_digest(workspace: Workspace, module: str, value: object) -> str:
    folder = Path(importlib.import_module(module).__file__ or ".").resolve().parent
    return Reach(workspace, frozenset()).digest_in(folder, [value])


def _modules_in(folder: Path) -> Iterator[Path]:
    yield from folder.glob("*.py")
    for marker in folder.glob("*/__init__.py"):
        yield from _modules_in(marker.parent)

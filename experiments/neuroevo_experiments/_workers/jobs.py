"""What a worker is sent: the user's code once, and then each job."""

import functools
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo import InputError, Strategy
from neuroevo_experiments._code.origins import root_of
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.sources import Sources
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._results.checkpoints import Slot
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
    slot: Slot | None = None


class Shipment(NamedTuple):
    """The user's code as the study found it. Each worker receives this once.

    Attributes:
        folder: The folder of the study's `Workspace`, whose `leads` is given too.
        cwd: The study's working folder.
        files: What the user's files held, by their paths on the study's machine.
        roots: The folders from which the user's modules are imported.
        variables: The digest and the pickle of each variable that the runs use, as "mine:SCALE".
        registered: Gymnasium's environments, and classes that code finds without their names.
        is_copied: Whether the worker writes its own copy of the files, as it does on a cluster.
    """

    folder: Path
    leads: bool
    cwd: Path
    files: dict[Path, bytes]
    roots: list[Path]
    variables: dict[str, tuple[str, bytes]]
    registered: bytes
    is_copied: bool


class Packer:
    """Gathers the user's code that a study's runs need, and pickles it and the jobs for workers.

    A worker imports the user's modules. The code of a script, or of a module that was edited after
    its import, is pickled by value.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.environments: dict[str, Any] = {}
        self._by_value: set[str] = set()
        self._values: dict[str, object] = {}
        self._sources = Sources({}, {}, {}, set())
        self.packed = functools.lru_cache(maxsize=64)(self._packed)

    def include(self, reach: Reach, sources: Sources) -> None:
        """Add the code and the files that one task or strategy depends on."""
        self._by_value |= reach.scripts | reach.edited
        self._values |= reach.values
        self.environments |= reach.environments
        self._sources |= sources

    def shipment(self, *, for_cluster: bool) -> bytes:
        """Return the pickled `Shipment`."""
        workspace, sources, files = self.workspace, self._sources, dict(self.workspace.sources)
        if for_cluster:
            data = sources.mentioned | workspace.reads.of(sources.modules)
            files |= {x: x.read_bytes() for x in data.keys() - files.keys() if x.is_file()}
        roots = {root_of(name, file) for name, file in sources.modules.items() if file in files}
        variables, classes = {}, created_by_deap()
        for key, value in self._values.items():
            if key.partition(":")[0] not in self._by_value:
                with suppress(Exception):  # The worker's import then gives the value.
                    variables[key] = sources.digests[f"name {key}"], self._packed(value)
            elif isinstance(value, type):
                classes.append(value)
        places = workspace.folder, workspace.leads, Path.cwd(), files, sorted(roots)
        registered = self._packed((self.environments, classes))
        return pickle.dumps(Shipment(*places, variables, registered, for_cluster))

    def packed_job(self, job: Job) -> tuple[bytes, bytes]:
        """Pickle a job in two parts: its task, which is large and seldom changes, and the rest."""
        timeout = job.task.spec.timeout
        if timeout and isinstance(job.work, Replay):
            timeout *= _REPLAY_TIMEOUTS
        rest = self.packed(job.strategy), job.seed, job.sources, job.work, timeout, job.slot
        return self.packed(job.task), pickle.dumps(rest)

    def _packed(self, value: object) -> bytes:
        try:
            return pickled(value, self._by_value)
        except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            what = f"the task {value.spec.source}" if isinstance(value, Task) else repr(value)
            raise InputError(
                f"Cannot send {what} to workers ({error}). Use one job, and no timeout."
            ) from None

"""Doing a run with the user's code in place, and noting what it reads."""

import atexit
import functools
import importlib
import os
import sys
from collections.abc import Callable, Container
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuroevo import InputError
from neuroevo.workers import WorkerError, worker_folder
from neuroevo_experiments._code.environments import register
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.reads import Reads
from neuroevo_experiments._code.sources import Sources
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._results.checkpoints import Slot
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._tasks.outcome import Work, failure
from neuroevo_experiments._tasks.warming import warm_up
from neuroevo_experiments._workers.jobs import Shipment
from neuroevo_experiments._workers.pickling import unpickled
from neuroevo_experiments._workers.resuming import Code, do_job

_DID_NOT_TRAVEL = " (It did not travel. Give the path of a disk that all share.)"


def watched(
    run: Callable[[Code], Record], sources: Sources, reads: Reads, root: Path | None = None
) -> Record:
    """Call `run`, and add to its record the digests of the user's code and of the files it read.

    Args:
        run: Is given a function that returns those digests so far.
        root: On a cluster, the folder that holds the worker's copy of the user's files.
    """
    code = functools.partial(sources.with_files, reads, root)
    record = reads.watch(run, code) if sources.modules else run(code)
    return replace(record, code=record.code | code())


def serve(shipment: bytes, task: bytes, rest: bytes) -> Record:
    """Do one job in a worker process. The arguments are the pickles that a `Packer` makes."""
    return _server(shipment).do(task, *unpickled(rest))


def record_of(future: Future[Record]) -> Record:
    """Return the record of a call to `serve`. A crash or a timeout becomes a failed run."""
    error = future.exception()
    if isinstance(error, WorkerError):
        kind = "Timeout" if isinstance(error, TimeoutError) else "Crash"
        return Record({"error": f"{kind}: {error}"}, traceback=error.trace)
    # An InputError says that no worker could start, which ends the study.
    return failure(error) if error and not isinstance(error, InputError) else future.result()


class _Server:
    """A worker's copy of the user's code, which stays in place for the worker's life."""

    def __init__(self, shipment: bytes) -> None:
        os.dup2(2, 1)  # Standard output is for the study's results.
        self._shipment: Shipment = unpickled(shipment)
        self._root = (worker_folder() / "files").resolve() if self._shipment.is_copied else None
        self._workspace = _unpacked(self._shipment, self._root)
        stack = ExitStack()
        stack.enter_context(self._workspace.active())
        atexit.register(stack.close)  # Any later, and Python has taken its import system apart.
        self._task = functools.lru_cache(maxsize=1)(self._loaded)

    def _loaded(self, task: bytes) -> Any:
        environments, self._classes = unpickled(self._shipment.registered)
        register(environments)
        return unpickled(task)

    def do(
        self,
        task: bytes,
        strategy: bytes,
        seed: int,
        sources: Sources,
        work: Work,
        timeout: float | None,
        slot: Slot | None,
    ) -> Record:
        """Load the job and do it. Only the work itself counts towards the timeout."""

        def run(code: Code) -> Record:
            try:
                loaded_task = self._task(task)
                self._set_variables(sources.modules)
                warm_up(loaded_strategy := unpickled(strategy))
            except (Exception, SystemExit) as error:
                return failure(error)
            record = do_job(work, loaded_task, loaded_strategy, seed, timeout, slot, code)
            if self._root and record.row.get("error", "").startswith("FileNotFound"):
                record.row["error"] += _DID_NOT_TRAVEL
            return record

        return watched(run, sources, self._workspace.reads, self._root)

    def _set_variables(self, modules: Container[str]) -> None:
        """Give the modules' variables the caller's values, where the import gave other ones."""
        waiting = self._shipment.variables
        for key in [x for x in waiting if x.partition(":")[0] in modules]:
            module = importlib.import_module(key.partition(":")[0])
            *path, name = key.partition(":")[2].split(".")
            owner, (digest, value) = functools.reduce(getattr, path, module), waiting[key]
            if Reach(self._workspace).part(getattr(owner, name, None), vars(module)) != digest:
                setattr(owner, name, unpickled(value))
            del waiting[key]


_server = functools.cache(_Server)


def _unpacked(shipment: Shipment, root: Path | None) -> Workspace:
    """Make the user's modules importable. With a `root`, first copy their files into it."""
    if root is None:
        sys.path += map(str, shipment.roots)  # An editable install's finder may be the caller's.
        return Workspace(shipment.folder, shipment.leads, shipment.files)

    def copy_of(path: Path) -> Path:
        return root / path.relative_to(path.anchor)

    for path, content in shipment.files.items():
        copy_of(path).parent.mkdir(parents=True, exist_ok=True)
        copy_of(path).write_bytes(content)
    copy_of(shipment.cwd).mkdir(parents=True, exist_ok=True)
    os.chdir(copy_of(shipment.cwd))
    sys.path[:0] = [str(copy_of(folder)) for folder in shipment.roots]
    return Workspace(copy_of(shipment.folder), shipment.leads)

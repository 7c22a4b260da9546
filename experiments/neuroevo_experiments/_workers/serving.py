"""Doing a run with the user's code in place, and noting what it reads."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuroevo import InputError
from neuroevo.workers import WorkerError, time_limit, worker_folder
from neuroevo_experiments._code.environments import register
from neuroevo_experiments._code.origins import copy_under
from neuroevo_experiments._code.sources import Sources, digests_of_reads
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._tasks.outcome import attempt, failure
from neuroevo_experiments._tasks.warming import warm_up
from neuroevo_experiments._workers.orders import Order, Shipment, variable_digest
from neuroevo_experiments._workers.pickling import unpickled


def watched(
    run: Callable[[], Record],
    sources: Sources,
    workspace: Workspace,
    root: Path | None = None,
) -> Record:
    """The run's record, with the digests of the user's code and files."""
    if not sources.modules:
        return replace(run(), code=sources.digests)
    with workspace.reads.watched():
        record = run()
    return replace(record, code=sources.digests | digests_of_reads(sources, workspace, root))


def serve(shipment: bytes, task: bytes, order: bytes) -> Record:
    """Do one run in a worker process. The arguments are pickled, as `Packer` makes them."""
    server, job = _server(shipment), unpickled(order)
    run = functools.partial(server.run, task, job)
    return watched(run, job.sources, server.workspace, server.root)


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
        self.root = None if self._shipment.path else (worker_folder() / "files").resolve()
        self.workspace = _unpacked(self._shipment, self.root)
        self._active = self.workspace.active()
        self._active.__enter__()
        self._variables = list(self._shipment.variables)
        self._task = functools.lru_cache(maxsize=1)(self._loaded)

    def _loaded(self, task: bytes) -> Any:
        environments, *self._classes = unpickled(self._shipment.registered)
        register(environments)
        return unpickled(task)

    def run(self, packed_task: bytes, order: Order) -> Record:
        try:
            task = self._task(packed_task)
            self._set_variables(order.sources.modules)
            strategy = unpickled(order.strategy)
            warm_up(strategy)
        except (Exception, SystemExit) as error:
            return failure(error)
        with time_limit(order.timeout):
            record = attempt(order.work, task, strategy, order.seed)
        if self.root and record.row.get("error", "").startswith("FileNotFound"):
            record.row["error"] += " (It did not travel. Give the path of a disk that all share.)"
        return record

    def _set_variables(self, modules: frozenset[str]) -> None:
        """As the caller has them, where an import gives them other values."""
        for variable in [x for x in self._variables if x.module in modules]:
            *path, name = variable.name.split(".")
            owner = functools.reduce(getattr, path, importlib.import_module(variable.module))
            with suppress(RecursionError):
                own = variable_digest(self.workspace, variable.module, getattr(owner, name, None))
                if own != variable.digest:
                    setattr(owner, name, unpickled(variable.value))
            self._variables.remove(variable)


_server = functools.cache(_Server)


def _unpacked(shipment: Shipment, root: Path | None) -> Workspace:
    """On another machine, the user's files are laid out under `root` as they were."""
    if root is None:
        sys.path[:] = shipment.path or ()
        sys.path += map(str, shipment.roots)  # An editable install's finder may be the caller's.
        return Workspace(shipment.folder, shipment.leads, shipment.files)
    copy_of = functools.partial(copy_under, root)
    for path, content in shipment.files.items():
        copy_of(path).parent.mkdir(parents=True, exist_ok=True)
        copy_of(path).write_bytes(content)
    copy_of(shipment.cwd).mkdir(parents=True, exist_ok=True)
    os.chdir(copy_of(shipment.cwd))
    sys.path[:0] = [str(copy_of(folder)) for folder in shipment.roots]
    return Workspace(copy_of(shipment.folder), shipment.leads)

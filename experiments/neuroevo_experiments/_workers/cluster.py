"""Runs on a Dask cluster. Each Dask thread hands its runs to a worker process of neuroevo.

The scheduler is sent only bytes and functions of the standard library, so it needs no neuroevo.
"""

import operator
import pickle
import pkgutil
import sys
import uuid
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, wait
from importlib.metadata import version
from typing import Any

from neuroevo import InputError
from neuroevo.workers import Pool, as_finished
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._tasks.outcome import failure
from neuroevo_experiments._tasks.task import Task
from neuroevo_experiments._workers.jobs import Job, Packer
from neuroevo_experiments._workers.serving import record_of, serve

_PACKAGE = "neuroevo-toolkit"
# So many runs are under way at most, so that memory does not grow with the study.
_WINDOW = 1_000
_IDLE_SECONDS, _WATCH_SECONDS = 5.0, 0.2


def client_of(address: str, seconds: float) -> Any:
    """Connect to a Dask scheduler, and keep trying for so many seconds."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install '.[dask]'.") from None
    try:
        return Client(address, timeout=seconds, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach the Dask scheduler at {address}: {error}. Give the address that "
            "'dask scheduler' prints."
        ) from None


class Cluster:
    """Does runs on the workers of the Dask scheduler at `address`."""

    def __init__(self, packer: Packer, address: str) -> None:
        self._packer, self._address = packer, address
        shipment = packer.shipment(for_cluster=True)
        self._client = client_of(address, seconds=10)
        self._name, self._shipment = uuid.uuid4().hex, self._kept(shipment)
        self._work = self._submit(pkgutil.resolve_name, f"{__name__}:on_cluster")
        self._tasks: dict[Task, Any] = {}
        self._has_warned = False

    def _submit(self, function: Any, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, key=f"neuroevo-{uuid.uuid4().hex}")

    def _kept(self, content: bytes) -> Any:
        """Store the bytes on the scheduler. Scattered data would be lost with its worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(bytes, content)

    def outcomes(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Record]]:
        """Do the jobs, and yield each with its record as it ends."""
        for job, future in as_finished(self._start, jobs, _WINDOW, self._check_workers):
            yield job, self._record(future)

    def _start(self, job: Job) -> Any:
        task, rest = self._packer.packed_job(job)
        if job.task not in self._tasks:
            self._tasks[job.task] = self._kept(task)
        arguments = self._name, self._shipment, self._tasks[job.task], rest
        return self._submit(operator.call, self._work, *arguments)

    def _record(self, future: Any) -> Record:
        from distributed import KilledWorker

        try:
            record: Record = pickle.loads(future.result())
        except KilledWorker as error:
            return failure(error)
        except CancelledError:
            raise InputError("The Dask cluster went away. Finished runs are kept.") from None
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A Dask worker cannot load neuroevo {version(_PACKAGE)} ({error}). Install it "
                "there. Finished runs are kept."
            ) from None
        return record

    def _check_workers(self) -> None:
        """Warn of an empty cluster, but go on waiting: a batch queue may yet give it workers."""
        try:
            is_empty = not self._client.nthreads()
        except (OSError, RuntimeError, AttributeError):  # The runs will say that it has gone.
            return
        if is_empty and not self._has_warned:
            print(
                f"The Dask cluster at {self._address} has no workers. Waiting for one: start it "
                f"with 'dask worker {self._address}', or stop with Ctrl-C.",
                file=sys.stderr,
                flush=True,
            )
        self._has_warned = is_empty

    def close(self) -> None:
        """Disconnect, which makes Dask cancel the runs that are still under way."""
        self._client.close()


def on_cluster(study: str, shipment: bytes, task: bytes, rest: bytes) -> bytes:
    """Do a run on a Dask worker, in a process that then waits a little for the study's next run."""
    from distributed import Reschedule, get_worker

    host = get_worker()
    status = host.state.tasks[host.get_current_task()]
    with Pool(1, keep_seconds=_IDLE_SECONDS, group=study) as pool:
        doing = pool.submit(serve, shipment, task, rest)
        while not wait([doing], _WATCH_SECONDS).done:
            # Dask cancels the tasks of a study that has ended, but cannot stop a running one.
            if status.state == "cancelled":
                raise Reschedule  # The run has not failed, and the scheduler may ask for it again.
    return pickle.dumps(record_of(doing))

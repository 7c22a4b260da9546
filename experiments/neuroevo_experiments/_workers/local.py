"""Runs on this machine: one after another, or side by side."""

import functools
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from neuroevo import InputError
from neuroevo.workers import Pool, as_finished
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._tasks.warming import warm_up
from neuroevo_experiments._workers.jobs import Job, Packer
from neuroevo_experiments._workers.resuming import do_job
from neuroevo_experiments._workers.serving import record_of, serve, watched


class OneJob:
    """Does runs one after another, in this process if they need no worker.

    Debuggers and side effects work only in this process.

    Args:
        isolate: Whether the runs get a worker. With None, those get one that have a timeout or
            whose task is a user's function.
        marker: A file that names the run under way in this process. If that run kills the study,
            the file stays, and the run gets a worker next time.
    """

    def __init__(self, packer: Packer, isolate: bool | None, marker: Path | None) -> None:
        self._packer, self._isolate, self._marker = packer, isolate, marker
        self._suspect = marker.read_text() if marker and marker.is_file() else None
        self._worker: SeveralJobs | None = None
        self._has_warned = False

    def outcomes(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Record]]:
        """Do the jobs, and yield each with its record as it ends."""
        for job in jobs:
            yield job, (self._needs_worker(job) and self._in_worker(job)) or self._here(job)

    def _needs_worker(self, job: Job) -> bool:
        if self._isolate is not None:
            return self._isolate
        spec = job.task.spec
        return bool(spec.timeout) or spec.problem is not None or job.name == self._suspect

    def _in_worker(self, job: Job) -> Record | None:
        """Do the job in the worker. Return None if it cannot be sent and has no timeout."""
        try:
            self._worker = self._worker or SeveralJobs(self._packer, 1)
            future = self._worker.start(job)
        except InputError as error:
            if job.task.spec.timeout:
                raise
            if not self._has_warned:
                cause = str(error).rpartition(" Use one job")[0]
                print(f"{cause} It runs here, where a crash ends the study.", file=sys.stderr)
                self._has_warned = True
            return None
        return record_of(future)

    def _here(self, job: Job) -> Record:
        warm_up(job.strategy)
        if self._marker:
            with suppress(OSError):  # The disk may be full.
                self._marker.write_text(job.name)
        try:
            run = functools.partial(
                do_job, job.work, job.task, job.strategy, job.seed, None, job.slot
            )
            return watched(run, job.sources, self._packer.workspace.reads)
        finally:
            if self._marker:
                self._marker.unlink(missing_ok=True)

    def close(self) -> None:
        """End the worker, if one was started."""
        if self._worker:
            self._worker.close()


class SeveralJobs:
    """Does runs in `count` worker processes. A lone worker may use all threads."""

    def __init__(self, packer: Packer, count: int) -> None:
        self._packer, self._shipment = packer, packer.shipment(for_cluster=False)
        self._pool = Pool(count, one_thread=count > 1)

    def outcomes(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Record]]:
        """Do the jobs, and yield each with its record as it ends."""
        for job, future in as_finished(self.start, jobs, 2 * self._pool.n_jobs):
            yield job, record_of(future)

    def start(self, job: Job) -> Future[Record]:
        """Hand the job to a worker. Raises an InputError if the job cannot be pickled."""
        return self._pool.submit(serve, self._shipment, *self._packer.packed_job(job))

    def close(self) -> None:
        """End the workers, and any run that is still under way."""
        self._pool.kill()

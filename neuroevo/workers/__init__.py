"""Worker processes, which ignore Ctrl-C and end with the process that started them."""

from neuroevo.workers.child import time_limit, worker_folder
from neuroevo.workers.mapping import as_finished, in_processes
from neuroevo.workers.pool import Pool
from neuroevo.workers.worker import WorkerError, WorkerTimeoutError

__all__ = [
    "Pool",
    "WorkerError",
    "WorkerTimeoutError",
    "as_finished",
    "in_processes",
    "time_limit",
    "worker_folder",
]

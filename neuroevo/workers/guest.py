"""What runs in a worker of someone else's executor, such as a Dask cluster's. See `crews.py`.

No executor can stop a call, and most do not survive one that kills its process. So a call that
must be contained goes on to a child process, which the worker keeps until the run ends.
"""

import functools
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from neuroevo.base.blas import one_blas_thread
from neuroevo.checks import InputError
from neuroevo.workers.child import packed_outcome, time_limit
from neuroevo.workers.pool import Pool

#: Whether this is within a call that a run has handed out, which hands out nothing itself.
is_handed_out = ContextVar("is handed out", default=False)

_MOST_THREADS, KEPT_PARCELS, _WATCH_SECONDS = 512, 4, 0.05
# Children end after this long without a call, in case no word of the run's end reaches them.
_IDLE_SECONDS = 60.0

_lock, _own = threading.Lock(), threading.local()
_parcels: dict[str, bytes] = {}
_hosts: dict[str, "_Host"] = {}
_ended: deque[str] = deque(maxlen=100)  # The leases of runs that are known to be over.


def apply(work: bytes, arguments: bytes, item: bytes, timeout: float | None) -> Any:
    """Return `work(item, *arguments)`. Each thread loads its own `work`, and only once."""
    if not hasattr(_own, "load"):
        _own.load = functools.lru_cache(KEPT_PARCELS)(pickle.loads)
    try:
        call = functools.partial(_own.load(work), pickle.loads(item), *_own.load(arguments))
    except ImportError as error:
        advice = "Install it on the workers, or start them in its folder."
        raise InputError(f"A worker cannot import {error.name!r} ({error}). {advice}") from None
    with time_limit(timeout):
        return handed_out(call)


def handed_out(call: Any) -> Any:
    """Make a call in which problems score by themselves, without their workers."""
    token = is_handed_out.set(True)
    try:
        return call()
    finally:
        is_handed_out.reset(token)


def serve(
    parcels: list[tuple[str, bytes | None]], item: bytes, timeout: float | None, lease: str | None
) -> tuple[bytes, str] | None:
    """Do one call, and return its packed outcome; or None if a parcel must be sent after all.

    Args:
        parcels: The work and its arguments, each by a name, and with its content unless the run
            expects this process to have that.
        lease: The run's folder, if the call is to be made in a child process.
    """
    with _lock:
        contents = [_parcels.pop(name, None) or content for name, content in parcels]
        _parcels.update({name: x for (name, _), x in zip(parcels, contents, strict=True) if x})
        for name in list(_parcels)[:-KEPT_PARCELS]:
            del _parcels[name]
    work, arguments = contents
    if work is None or arguments is None:
        return None
    if lease is None:
        with one_blas_thread():
            return packed_outcome(lambda: apply(work, arguments, item, None))
    if lease in _ended or (Path(lease).exists() and not Path(lease, "open").exists()):
        return None  # The run has ended, and nobody waits for this.
    with _children_of(lease) as pool:
        return packed_outcome(pool.submit(apply, work, arguments, item, timeout).result)


def release(lease: str) -> None:
    """End this process's children of the run that has this folder."""
    _ended.append(lease)
    if host := _hosts.get(lease):
        host.is_released.set()
        host.join()


@contextmanager
def _children_of(lease: str) -> Iterator[Pool]:
    with _lock:
        if (host := _hosts.get(lease)) is None or host.is_released.is_set():
            host = _hosts[lease] = _Host(lease)
            host.start()
        host.calls += 1
    try:
        yield host.pool
    finally:
        with _lock:
            host.calls, host.last_used = host.calls - 1, time.monotonic()


class _Host(threading.Thread):
    """Keeps one run's child processes, and ends them when it is released or the lease is over.

    Where this process sees the run's folder, it leaves a mark there while it has children.
    """

    def __init__(self, lease: str) -> None:
        super().__init__(name="neuroevo-host", daemon=True)
        self.pool, self.is_released = Pool(_MOST_THREADS, group=lease), threading.Event()
        self.calls, self.last_used = 0, time.monotonic()
        self._lease, self._mark = lease, Path(lease, uuid.uuid4().hex)
        with suppress(OSError):
            self._mark.touch()
        self._sees_folder = self._mark.exists()

    def run(self) -> None:
        while not self.is_released.wait(_WATCH_SECONDS):
            is_over = self._sees_folder and not Path(self._lease, "open").exists()
            with _lock:
                is_idle = not self.calls and time.monotonic() - self.last_used > _IDLE_SECONDS
                if is_over:
                    _ended.append(self._lease)
                if is_over or is_idle:
                    self.is_released.set()
        self.pool.kill()
        self._mark.unlink(missing_ok=True)
        with _lock:
            if _hosts.get(self._lease) is self:
                del _hosts[self._lease]

"""Crews, which make a run's calls: in this process, in processes of ours, or on an executor."""

import functools
import os
import pickle
import shutil
import sys
import tempfile
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.checks import InputError
from neuroevo.workers import guest
from neuroevo.workers.guard import current_guard
from neuroevo.workers.mapping import as_finished
from neuroevo.workers.pool import Pool
from neuroevo.workers.sharing import pickled
from neuroevo.workers.worker import WorkerError, unpacked_outcome

# Anything up to this size travels with each call, which costs less than asking for it.
_SMALL_BYTES = 2**15
_CLOSING_SECONDS = 5.0


class Failure(NamedTuple):
    """The outcome of a call that raised, died or ran out of time."""

    error: BaseException


class Todo(deque[int]):
    """The numbers of the items that wait. Unlike other iterators, it may be refilled once empty."""

    def __iter__(self) -> Iterator[int]:
        return self

    def __next__(self) -> int:
        if not self:
            raise StopIteration
        return self.popleft()


Outcomes = Generator[tuple[int, Any]]


class Crew:
    """Makes calls in this process. It is the base of the others, and a context manager.

    Attributes:
        streaks: For each purpose of an evaluator, how many calls have failed in a row, and how many
            would end the run.
    """

    def __init__(self) -> None:
        self.streaks: dict[str, tuple[int, int]] = {}
        self._stack = ExitStack()

    def outcomes(self, work: Any, arguments: Any, items: Sequence[Any], todo: Todo) -> Outcomes:
        """Yield each number in `todo` as its call ends, with the result or a `Failure`.

        The call is `work(items[number], *arguments)`. The caller may add numbers meanwhile.
        """
        for number in todo:
            call = functools.partial(work, items[number], *arguments)
            yield number, _outcome(functools.partial(guest.handed_out, call))

    def _guarded_folder(self) -> Path:
        """Return a temporary folder that is removed even if this process is killed."""
        with interrupt_put_off():
            guards = [current_guard()]
            self._stack.callback(guards.clear)  # The guard ends once nothing refers to it.
        return guards[0].folder

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *error: Any) -> None:
        with interrupt_put_off():
            self._stack.__exit__(*error)


class ThreadCrew(Crew):
    """Makes calls on a user's threads, so nothing needs to be pickled."""

    def __init__(self, executor: ThreadPoolExecutor) -> None:
        super().__init__()
        self._executor = executor

    def outcomes(self, work: Any, arguments: Any, items: Sequence[Any], todo: Todo) -> Outcomes:
        def submit(number: int) -> Future[Any]:
            call = functools.partial(work, items[number], *arguments)
            return self._executor.submit(guest.handed_out, call)

        for number, future in _finished(submit, todo, len(items), set()):
            yield number, _outcome(future.result)


class PoolCrew(Crew):
    """Makes calls in `n_jobs` processes of its own, which share the work's large arrays."""

    def __init__(self, n_jobs: int, timeout: float | None, keep_seconds: float) -> None:
        super().__init__()
        self._timeout = timeout
        self._folder = self._guarded_folder()
        self._pool = self._stack.enter_context(Pool(n_jobs, keep_seconds=keep_seconds, group=Crew))

    def outcomes(self, work: Any, arguments: Any, items: Sequence[Any], todo: Todo) -> Outcomes:
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            shared = pickled(work, folder), pickled(arguments, folder)

            def submit(number: int) -> Future[Any]:
                item = pickled(items[number])
                return self._pool.submit(guest.apply, *shared, item, self._timeout)

            for number, future in _finished(submit, todo, 4 * self._pool.n_jobs, set()):
                yield number, _outcome(future.result)


class ExecutorCrew(Crew):
    """Makes calls on a user's executor, or on a Dask client, cluster or scheduler's address.

    Args:
        contains: Whether each worker hands its calls to a child process, which may die or be ended.
    """

    def __init__(self, given: Any, timeout: float | None, contains: bool) -> None:
        super().__init__()
        self._given, self._timeout = given, timeout
        self._names: dict[bytes, str] = {}  # The parcels that were sent last.
        self._under_way: set[Future[Any]] = set()
        self._client = self._dask_client(given)
        self._executor = self._client.get_executor(pure=False) if self._client else given
        self._lease, self._is_empty = None, False
        if contains:
            with interrupt_put_off():
                self._lease = tempfile.mkdtemp(dir=self._guarded_folder())
                Path(self._lease, "open").touch()
                self._stack.callback(self._end_children, Path(self._lease))

    def _dask_client(self, given: Any) -> Any:
        if hasattr(given, "submit"):
            return given if hasattr(given, "get_executor") else None
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler's address needs Dask: pip install '.[dask]'.") from None
        try:
            client = Client(given, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the Dask scheduler at {given}: {error}.") from None
        self._stack.callback(client.close)
        return client

    def _slots(self, todo: Todo) -> tuple[int, int | Callable[[], int]]:
        """Return how many calls can run at a time, and how many to have under way."""
        if not self._client:
            slots = getattr(self._executor, "_max_workers", 0)  # Most executors have this.
            return slots or os.cpu_count() or 1, slots or len(todo)
        if not (slots := sum(self._client.nthreads().values())):
            return 1, len(todo)
        # A second call at each worker hides Dask's delays. But it may wait behind a slow one, which
        # near the end would leave other workers idle.
        return slots, lambda: slots + min(slots, max(0, len(todo) - slots) // 2)

    def outcomes(self, work: Any, arguments: Any, items: Sequence[Any], todo: Todo) -> Outcomes:
        slots, window = self._slots(todo)
        # They are pickled each time, since a callback may have changed what the function holds.
        contents = [pickled(x, leave_out=self._given) for x in (work, arguments)]
        left, missed = [0 if x in self._names else slots for x in contents], set[int]()
        named = {x: self._names.pop(x, "") or uuid.uuid4().hex for x in contents}
        self._names = dict([*self._names.items(), *named.items()][-guest.KEPT_PARCELS :])

        def submit(number: int) -> Future[Any]:
            parcels = []
            for k, content in enumerate(contents):
                is_sent = left[k] > 0 or number in missed or len(content) < _SMALL_BYTES
                parcels.append((named[content], content if is_sent else None))
                left[k] -= 1
            task = _packed(guest.serve, parcels, pickled(items[number]), self._timeout, self._lease)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future: Future[Any] = self._executor.submit(pickle.loads, task)
            return future

        for number, future in _finished(submit, todo, window, self._under_way, self._check_workers):
            if isinstance(reply := _reply(future, bool(self._lease)), Failure):
                yield number, reply
            elif reply is None:
                missed.add(number)
                todo.appendleft(number)
            else:
                yield number, _outcome(functools.partial(unpacked_outcome, *reply))

    def _check_workers(self) -> None:
        """Tell of an empty Dask cluster, but go on waiting: a batch queue may yet fill it."""
        was_empty = self._is_empty
        with suppress(Exception):  # If the cluster has gone, the calls will say so.
            self._is_empty = bool(self._client) and not self._client.nthreads()
        if self._is_empty and not was_empty:
            print("The Dask cluster has no workers. The run waits for one.", file=sys.stderr)

    def _end_children(self, lease: Path) -> None:
        """Tell the workers that the run is over, and wait until their children have ended."""
        (lease / "open").unlink()
        guest.release(str(lease))
        if self._client:
            with suppress(Exception):  # The cluster may have gone, and its children with it.
                self._client.run(pickle.loads, _packed(guest.release, str(lease)))
        deadline = time.monotonic() + _CLOSING_SECONDS
        wait([x for x in self._under_way if not x.cancelled()], _CLOSING_SECONDS)
        while any(lease.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.01)
        shutil.rmtree(lease, ignore_errors=True)


def _packed(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Return bytes whose loading makes the call, so that a Dask scheduler needs no neuroevo."""

    class Call:
        def __reduce__(self) -> Any:
            return function, arguments

    return pickle.dumps(Call())


def _reply(future: Future[Any], is_contained: bool) -> Any:
    """Return what `serve` returned. An error here is the executor's, and not the call's."""
    try:
        return future.result()
    except CancelledError:
        return Failure(InputError("The executor cancelled a call. It may have been shut down."))
    except BrokenExecutor as error:
        if not is_contained:
            error.add_note("With retries=, each call gets a process whose death the run survives.")
        raise
    except WorkerError as error:
        return Failure(error)
    except Exception as error:
        if type(error).__name__ != "KilledWorker":
            raise
        return Failure(WorkerError(str(error)))


def _outcome(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except (Exception, SystemExit) as error:
        return Failure(error)


def _finished(
    submit: Callable[[int], Future[Any]],
    todo: Todo,
    window: int | Callable[[], int],
    under_way: set[Future[Any]],
    while_waiting: Callable[[], object] = lambda: None,
) -> Iterator[tuple[int, Future[Any]]]:
    """Do as `as_finished` does, and cancel the calls that wait if the caller stops early."""

    def noted(number: int) -> Future[Any]:
        under_way.add(future := submit(number))
        return future

    try:
        for number, future in as_finished(noted, todo, window, while_waiting):
            under_way.discard(future)
            yield number, future
    finally:
        for future in under_way:
            future.cancel()

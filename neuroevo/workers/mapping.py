"""Applying one function to many items, of which only a few are under way at a time."""

import itertools
import pickle
import queue
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.workers.guard import current_guard
from neuroevo.workers.pool import Pool
from neuroevo.workers.sharing import pickled

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_KEEP_SECONDS = 300


@contextmanager
def in_processes(
    work: Callable[[_Item], _Result], items: Iterable[_Item], n_jobs: int, *, ordered: bool = True
) -> Iterator[Iterator[_Result]]:
    """Return a context manager that gives an iterator over `work(item)`, computed in processes.

    The iterator raises any error of a worker. Leaving the `with` block early, also by Ctrl-C, ends
    the workers. Otherwise they wait five minutes for the next call.

    Args:
        work: A function of one item. The workers share the large arrays that it holds, and a worker
            that writes to such an array changes only its own copy.
        items: Any iterable of picklable items. Only a few are under way at a time.
        n_jobs: The number of processes, each with one thread, or -1 for one on each core. With 1,
            the work is done in this process.
        ordered: Whether the results come in the order of the items. If not, each comes as soon as
            it is ready.

    >>> with in_processes(abs, [-1, -2, -3], 2) as results:
    ...     list(results)
    [1, 2, 3]
    """
    with closing(_results(work, items, n_jobs, ordered)) as results:
        yield map(work, items) if n_jobs == 1 else results


def _results(work: object, items: Iterable[Any], n_jobs: int, ordered: bool) -> Generator[Any]:
    """Closing this generator before its end kills the workers, as any error in a pool does."""
    with interrupt_put_off():
        guard = current_guard()
    with tempfile.TemporaryDirectory(dir=guard.folder, ignore_cleanup_errors=True) as folder:
        content, early, turn = pickled(work, folder), {}, 0
        with Pool(n_jobs, keep_seconds=_KEEP_SECONDS, group=__name__) as pool:
            for (number, _), future in as_finished(
                lambda x: pool.submit(_apply, content, x[1]), enumerate(items), 4 * pool.n_jobs
            ):
                early[number if ordered else turn] = future.result()
                while turn in early:
                    yield early.pop(turn)
                    turn += 1


def _apply(work: bytes, item: object) -> Any:
    return pickle.loads(work)(item)


def as_finished(
    submit: Callable[[_Item], Any],
    items: Iterable[_Item],
    window: int | Callable[[], int],
    while_waiting: Callable[[], object] = lambda: None,
) -> Iterator[tuple[_Item, Any]]:
    """Submit the items a few at a time, and yield each `(item, future)` as its future finishes.

    Args:
        submit: A function that starts the work for an item and returns its future, from any
            executor or from Dask.
        items: Any iterable. It is read only as far as `window` allows, so it may be very long.
        window: The most items that are under way at a time. It may be a function, which is asked
            for that number whenever an item has finished.
        while_waiting: A function that is called after each second in which no future has finished.
    """
    waiting, under_way = iter(items), dict[Any, _Item]()
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while True:
        room = (window() if callable(window) else window) - len(under_way)
        for item in itertools.islice(waiting, max(0, room)):
            under_way[future := submit(item)] = item
            future.add_done_callback(ended.put)
        if not under_way:
            return
        try:
            future = ended.get(timeout=1)
        except queue.Empty:
            while_waiting()
        else:
            yield under_way.pop(future), future

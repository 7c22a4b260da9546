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
    """Give an iterator over `work(item)`, done by `n_jobs` processes of one thread each.

    Results come in the order of `items`, or as they end if `ordered` is false. The iterator raises
    a worker's error. Leaving the `with` block early, by Ctrl-C too, ends the workers; otherwise
    they wait five minutes for the next call. The workers share the large arrays that `work` holds,
    and a worker that writes to one changes only its own copy. One job runs in this process.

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
    """Submit the items, and yield each with its future as that future finishes.

    Args:
        submit: Returns a future for an item, from any executor or from Dask.
        window: At most so many items are under way, so there may be any number in all. A function
            is asked for that number whenever an item has ended.
        while_waiting: Called after each second in which no future has finished.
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

"""Doing runs: in this process, through joblib, or on a Dask cluster."""

import functools
import itertools
import pickle
import sys
import traceback
import uuid
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from neuroevo import Classification, InputError, Network, Strategy, evolve
from neuroevo.storage import pack_network
from neuroevo.workers import in_processes
from neuroevo_experiments._results.folder import Key
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._study.task import Task
from neuroevo_strategies import Chain, LevenbergMarquardt, Rprop

_DASK_WINDOW = 1_000


class Job(NamedTuple):
    key: Key
    task: Task
    strategy: Strategy[Any]


def outcomes(
    jobs: Iterable[Job], workers: int, scheduler: str | None, folder: Path
) -> Generator[tuple[Key, Record], None, None]:
    """Each job's record, as it ends. Modules in `folder` travel with the jobs."""
    if workers == 1 and not scheduler:
        yield from ((job.key, _attempt(job.task, job.strategy, job.key[2])) for job in jobs)
        return
    packed = functools.lru_cache(maxsize=64)(functools.partial(_packed, folder=folder))
    parcels = ((job.key, packed(job.task), packed(job.strategy)) for job in jobs)
    yield from _on_dask(parcels, scheduler) if scheduler else _on_joblib(parcels, workers)


def _attempt(task: Task, strategy: Strategy[Any], seed: int) -> Record:
    try:
        for name in _warm_ups(strategy):
            _load_kernels(name)
        record = task.outcome(strategy, seed)
        assert record.network is not None
        pack_network(record.network)
    except (Exception, SystemExit) as error:
        return _failure(error)
    return record


def _failure(error: BaseException) -> Record:
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return Record({"error": text}, traceback="".join(traceback.format_exception(error)))


def _warm_ups(strategy: Strategy[Any]) -> list[str]:
    """Strategies that between them use the kernels that this one is likely to."""
    if isinstance(strategy, Chain):
        return [name for stage in strategy.stages for name in _warm_ups(stage)]
    if strategy.changes_topology or isinstance(strategy, Rprop | LevenbergMarquardt):
        return ["rprop"]
    return ["gilt-pso", "ga"]


@functools.cache
def _load_kernels(strategy: str) -> None:
    """Once in each process, so that no run's time includes it."""
    evolve(strategy, Network([1, 2, 2]), Classification([[0.0], [1.0]], [0, 1]), 300, 0)


def _packed(value: object, folder: Path) -> bytes:
    local = [
        module
        for name, module in list(sys.modules.items())
        if "." not in name
        and not name.startswith(("neuroevo", "__"))
        and vars(module).get("__file__")
        in (str(folder / f"{name}.py"), str(folder / name / "__init__.py"))
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"Cannot send {value!r} to workers ({error}). Use one job.") from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


_unpacked_task = functools.lru_cache(maxsize=1)(pickle.loads)


def _work(parcel: tuple[Key, bytes, bytes]) -> tuple[Key, Record]:
    key, task, strategy = parcel
    try:
        return key, _attempt(_unpacked_task(task), pickle.loads(strategy), key[2])
    except (ImportError, AttributeError) as error:  # The worker lacks some of the code.
        return key, _failure(error)


def _on_joblib(parcels: Iterator[Any], workers: int) -> Iterator[tuple[Key, Record]]:
    try:
        with in_processes(_work, parcels, workers, ordered=False) as results:
            yield from results
    except BrokenExecutor:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Finished runs are kept: run the "
            "same command again, with fewer --jobs if it recurs."
        ) from None


def _on_dask(parcels: Iterator[Any], address: str) -> Iterator[tuple[Key, Record]]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install '.[dask]'.") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}.") from None
    with client:
        ending, keys = distributed.as_completed(loop=client.loop), {}
        # A bounded number of runs is under way, so that memory does not grow with the study.
        for parcel in itertools.chain(parcels, itertools.repeat(None)):
            if parcel:
                future = client.submit(
                    functools.partial(_work, parcel), key=f"run-{uuid.uuid4().hex}"
                )
                keys[future] = parcel[0]
                ending.add(future)
            if not keys:
                return
            if not parcel or len(keys) >= _DASK_WINDOW:
                key = keys.pop(future := next(ending))
                try:
                    record = future.result()[1]
                except distributed.KilledWorker as error:
                    record = _failure(error)
                except CancelledError:
                    raise InputError(
                        "The Dask cluster went away. Finished runs are kept."
                    ) from None
                yield key, record

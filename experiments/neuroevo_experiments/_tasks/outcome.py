"""One run of a study, as its record."""

import functools
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from neuroevo import Result, Strategy
from neuroevo_experiments._results.record import (
    Record,
    can_restore,
    processor,
    start_of,
    storable,
    versions_with,
)
from neuroevo_experiments._tasks.replay import samples_of
from neuroevo_experiments._tasks.setting import score_by
from neuroevo_experiments._tasks.task import Task
from neuroevo_experiments._tasks.warming import warm_up_on

Score = Callable[[Any], float]
Work = Callable[[Task, Strategy[Any], int], Record]


def attempt(work: Work, task: Task, strategy: Strategy[Any], seed: int) -> Record:
    try:
        return work(task, strategy, seed)
    except (Exception, SystemExit) as error:
        return failure(error)


def failure(error: BaseException) -> Record:
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    return Record({"error": text}, traceback="".join(traceback.format_exception(error)))


def outcome(libraries: frozenset[str], task: Task, strategy: Strategy[Any], seed: int) -> Record:
    """A run, with the versions of these libraries. The test is looked at only after its end."""
    setting, spec = task.setting(seed), task.spec
    warm_up_on(setting, strategy)
    seen: list[Result[Any]] = []
    began = time.process_time()
    result = task.evolve(strategy, setting, seed, [seen.append] if spec.snapshots else [])
    cpu_seconds, test = time.process_time() - began, _scoring("test", setting.test)
    scores, costs = {}, {}
    for name, given, score in (
        ("validation_score", setting.validate, _scoring("validate", setting.validate)),
        ("test_score", setting.test, test),
    ):
        began = time.perf_counter()
        scores[name] = score(result.network)
        if given:
            costs[name] = time.perf_counter() - began
    has_target = spec.target_loss is not None or setting.problem.has_success_test
    row = {
        "evaluations": int(result.evaluations),
        "train_loss": float(result.loss),
        **scores,
        "weights": int(result.network.n_weights),
        "topology": result.network.topology,
        "seconds": round(result.seconds, 4),
        **{name: int(count) for name, count in result.counts.items()},
        "message": result.message,
        "solved": result.status == "target" if has_target else None,
        "cpu_seconds": round(cpu_seconds, 4),
        "missed_bound": bool(result.missed_bound),
    }
    history = dict(result.history)
    if seen:
        seen += [result] * (result.history.generations - len(seen))
        history |= _snapshots(seen, test)
    front = np.array([(x.n_weights, loss, test(x)) for x, loss in result.front]).reshape(-1, 3)
    names = tuple(map(str, setting.input_names))
    record = Record(
        row,
        history,
        storable(result.network),
        front,
        names,
        versions=_versions_for(task, libraries),
        restorable=can_restore(result.network, start_of(setting.network, seed)),
        processor=processor(),
    )
    if task.data:  # Its digest holds all that its scores depend on.
        return record
    return replace(record, samples=samples_of(record, setting, seed, costs))


@functools.lru_cache(maxsize=1)
def _versions_for(task: Task, libraries: frozenset[str]) -> dict[str, str]:
    """They are looked up once for a task's runs, since each takes milliseconds."""
    return versions_with(libraries)


def _scoring(name: str, function: Score | None) -> Score:
    """Each network is scored once."""
    scores: dict[object, tuple[object, float]] = {}

    def score(network: Any) -> float:
        key = network if network.has_link_list() else id(network)
        if key not in scores:
            scores[key] = network, score_by(name, function, network)
        return scores[key][1]

    return score


def _snapshots(seen: list[Result[Any]], test: Score) -> dict[str, Any]:
    columns = {"test_score": np.array([test(x.network) for x in seen])}
    if all(x.population for x in seen):
        for name, reduce in (("best", np.max), ("mean", np.mean), ("worst", np.min)):
            columns[f"test_{name}"] = np.array(
                [reduce(list(map(test, x.population))) for x in seen]
            )
    return columns

"""Doing one run of a study, and making its record."""

import functools
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroevo import History, Members, Result, Strategy
from neuroevo_experiments._results.kept import KEYS, Kept, metrics_given
from neuroevo_experiments._results.record import (
    Record,
    can_restore,
    processor,
    start_of,
    storable,
    versions_with,
)
from neuroevo_experiments._results.rows import column_of
from neuroevo_experiments._tasks.run_replay import samples_of
from neuroevo_experiments._tasks.saving import Saver
from neuroevo_experiments._tasks.setting import score_by
from neuroevo_experiments._tasks.task import Task
from neuroevo_experiments._tasks.warming import warm_up_on

Score = Callable[[Any], float]
# A generation's best network, and its population if that is kept.
Snapshot = tuple[Any, Sequence[Any]]
Work = Callable[[Task, Strategy[Any], int], Record]


def attempt(work: Work, task: Task, strategy: Strategy[Any], seed: int) -> Record:
    """Do a run or a replay, and turn any error into the record of a failed run."""
    try:
        return work(task, strategy, seed)
    except (Exception, SystemExit) as error:
        return failure(error)


def failure(error: BaseException) -> Record:
    """Return the record of a run that ended in this error."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    return Record({"error": text}, traceback="".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Outcome:
    """Does one run when it is called. A worker calls a `Replay` in the same way.

    Attributes:
        labels: The labels of the run's "task" and its "strategy".
        libraries: The libraries whose versions the run's record keeps, beyond the base ones.
        own_libraries: For a strategy that is not built in, the libraries that it uses; else None.
    """

    labels: dict[str, str]
    libraries: frozenset[str]
    own_libraries: frozenset[str] | None

    def label_with(self, seed: int) -> str:
        return f"The run of {self.labels['strategy']} on {self.labels['task']} with seed {seed}"

    def __call__(
        self, task: Task, strategy: Strategy[Any], seed: int, saver: Saver | None = None
    ) -> Record:
        return _outcome(self, task, strategy, seed, saver)


def _outcome(
    work: Outcome, task: Task, strategy: Strategy[Any], seed: int, saver: Saver | None
) -> Record:
    """Do one run and record it. The test comes after the run."""
    setting, spec = task.setting(seed), task.spec
    warm_up_on(setting, strategy)
    seen, versions = list[Snapshot](), _versions_for(task, work.libraries)

    def watch(so_far: Result[Any]) -> None:
        # Holding and testing every member is costly, and only a search for topologies reports it.
        seen.append((so_far.network, so_far.population if strategy.changes_topology else ()))

    if saver:
        saver.begin(work.label_with(seed), versions, spec.snapshots)
    began = time.process_time()
    result = task.evolve(strategy, setting, seed, [watch] if spec.snapshots else [], saver)
    cpu_seconds = saver.spent() if saver else time.process_time() - began
    test, scores, costs = _scoring("test", setting.test), {}, {}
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
        **{name: int(count) for name, count in result.counts.items() if name != "failed"},
        "message": result.message,
        "solved": result.status == "target" if has_target else None,
        "cpu_seconds": round(cpu_seconds, 4),
        "missed_bound": bool(result.missed_bound),
        "failed_evaluations": result.failed,
    }
    measures = {name: x for name, x in result.measures.items() if name not in ("loss", "links")}
    kept, judged = _kept_by(result, task, seed)
    columns = {name: f"measured_{name}" if name in judged else column_of(name) for name in measures}
    history = _with_measures_renamed(result.history, columns)
    if seen:
        while len(seen) < result.history.generations:
            watch(result)
        history |= _snapshots(seen, test)
    by_size = () if "front" in kept else result.front
    front = np.array([(x.n_weights, loss, test(x)) for x, loss in by_size]).reshape(-1, 3)
    names = tuple(map(str, setting.input_names))
    record = Record(
        row,
        history,
        storable(result.network),
        front,
        names,
        versions=versions,
        restorable=can_restore(result.network, start_of(setting.network, seed)),
        processor=processor(),
        measures=judged | {columns[name]: float(value) for name, value in measures.items()},
        kept={name: Kept.of(members) for name, members in kept.items()},
    )
    if task.data:  # A data task's digest holds all that its scores depend on.
        return record
    return replace(record, samples=samples_of(record, setting, seed, costs))


def _kept_by(result: Result[Any], task: Task, seed: int) -> tuple[dict[str, Any], dict[str, float]]:
    """Return a run's front and archive, and the values of the metrics that its task gives them.

    On data, each member gets a "test_loss", by which it takes its place for the "test_" metrics.
    """
    kept = {key: x for key in KEYS if isinstance(x := getattr(result, key), Members)}
    found: dict[str, float] = {}
    for key in (key for key in KEYS if getattr(task.spec, key)):
        members = kept[key]
        found |= members.summary()
        if task.data:
            losses = np.array(list(map(task.test_problem(seed).evaluate, members.networks)))
            tested = members.with_measures(loss=losses).summary()
            found |= {f"test_{name}": value for name, value in tested.items()}
            if not task.tunes:
                kept[key] = members.with_measures(test_loss=losses)
    judged = {name: float(found[name]) for name in metrics_given(dict(task.spec))}
    return kept, {x.replace("test_", "validation_") if task.tunes else x: judged[x] for x in judged}


def _with_measures_renamed(history: History, columns: dict[str, str]) -> dict[str, Any]:
    """Give each measure's column the name that it has in `runs.csv`, as `columns` has it.

    `evolve` prefixes a measure's name only where that run's history has the name already. In a
    study, the measure must have one name under all strategies.
    """
    names = {}
    for name, column in columns.items():
        names[f"measured_{name}" if f"measured_{name}" in history else name] = column
    names = {column: f"strategy.{column}" for column in names.values()} | names
    return {names.get(column, column): values for column, values in history.items()}


@functools.lru_cache(maxsize=1)
def _versions_for(task: Task, libraries: frozenset[str]) -> dict[str, str]:
    """Look the versions up once for all of a task's runs, since each takes milliseconds."""
    return versions_with(libraries)


def _scoring(name: str, function: Score | None) -> Score:
    """Wrap a setting's test or validation, so that it scores each network only once."""
    scores: dict[object, tuple[object, float]] = {}

    def score(network: Any) -> float:
        key = network if network.is_plain_data() else id(network)
        if key not in scores:
            scores[key] = network, score_by(name, function, network)
        return scores[key][1]

    return score


def _snapshots(seen: list[Snapshot], test: Score) -> dict[str, Any]:
    """Return history columns of test scores: the best network's, and those of any population."""
    networks, populations = zip(*seen, strict=True)
    columns = {"test_score": np.array(list(map(test, networks)))}
    if all(populations):
        for name, reduce in (("best", np.max), ("mean", np.mean), ("worst", np.min)):
            columns[f"test_{name}"] = np.array([reduce(list(map(test, x))) for x in populations])
    return columns

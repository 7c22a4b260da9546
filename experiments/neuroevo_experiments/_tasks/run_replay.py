"""Computing a stored run's numbers again, to see changes that no digest of the code shows."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroevo import (
    Evolvable,
    Fitness,
    LearningProblem,
    Result,
    Strategy,
    replay_difference,
    replay_losses,
)
from neuroevo_experiments._results.record import (
    Genome,
    Record,
    processor,
    restored,
    start_of,
    versions_with,
)
from neuroevo_experiments._tasks.setting import Setting, score_by
from neuroevo_experiments._tasks.task import Task

# Sampling after a run takes this share of the run's time, or of a second if the run was shorter.
_TIME_SHARE = 0.015
_MOST_SAMPLES = 16
# A difference must stand in each of these tries, of nine evaluations each. Rare noise seldom does.
_TRIES = 7
# A strategy repeats this share of each run's generations, and at least so many.
_OPENING_SHARE, _OPENING = 0.05, 5
# If a strategy takes another path, these reruns must all agree before chance is ruled out.
# Rare chance takes many to show, so they go on past the least number while they are quick.
_LEAST_RERUNS, _MOST_RERUNS, _RERUN_SECONDS = 5, 100, 5.0
_WORDS = {"start": "start loss", "validation_score": "validation score", "test_score": "test score"}
# `Fitness` needs a network, though the function that it wraps here may have its own.
_ANY_NETWORK = Genome(np.ones(1), np.ones(1, bool))


def _number(name: str, setting: Setting, network: Evolvable) -> float:
    """Compute one of a run's numbers. Any name but these five is that of a measure."""
    match name:
        case "loss" | "start":
            return replay_losses(setting.problem, network, 1)[0]
        case "train_loss":
            return setting.problem.final_sample(np.random.default_rng()).evaluate(network)
        case "validation_score":
            return score_by("validate", setting.validate, network)
        case "test_score":
            return score_by("test", setting.test, network)
    return _measures(setting, network).get(name, math.nan)


def _measures(setting: Setting, network: Evolvable) -> dict[str, float]:
    """Return a network's measures on one fixed sample, by the names that their samples have."""
    found = setting.problem.final_sample(np.random.default_rng(0)).measures_of(network)
    return {f"measure {name!r}": x for name, x in found.items() if name not in ("loss", "links")}


def _network_for(name: str, record: Record, setting: Setting, seed: int) -> Evolvable:
    """The run's best network; or its start network, which may show what the best hides."""
    start = start_of(setting.network, seed)
    assert record.network
    return restored(record.network, start) if record.restorable and name != "start" else start


def samples_of(
    record: Record, setting: Setting, seed: int, costs: dict[str, float]
) -> dict[str, list[float]]:
    """Samples of a run's losses and scores, to store with the run for its later replays.

    Each number is computed until it repeats itself, or else as often as time allows: the more
    samples of a noisy one are stored, the smaller the change that they can show. The problem's
    measures get one sample, from one evaluation.

    Args:
        costs: The seconds that the run's validation and test took, if it had them.
    """
    row, samples = record.row, dict[str, list[float]]()
    if record.restorable:
        samples = {name: [row[name]] for name in costs}
    costs = dict.fromkeys(["loss", "start"], row["seconds"] / max(row["evaluations"], 1)) | costs
    deadline = time.perf_counter() + _TIME_SHARE * max(row["seconds"], 1)
    network_for = functools.cache(lambda name: _network_for(name, record, setting, seed))
    while costs:
        for name in list(costs):
            values, began = samples.setdefault(name, []), time.perf_counter()
            most = 2 if name == "start" or len(set(values)) == 1 else _MOST_SAMPLES
            if len(values) >= most or began + costs[name] > deadline:
                del costs[name]
                continue
            try:
                values.append(_number(name, setting, network_for(name)))
                costs[name] = time.perf_counter() - began
            except Exception:  # The run itself has succeeded, so it only goes without this sample.
                del costs[name]
    if record.measures:
        with suppress(Exception):
            samples |= {name: [x] for name, x in _measures(setting, network_for("loss")).items()}
    return {name: values for name, values in samples.items() if values}


@dataclass(frozen=True)
class Replay:
    """Checks a stored run. It is called as a run is, so that a worker can do either.

    A call gives a record whose row has a sentence under "task" or "strategy" if that has changed,
    and is empty if the stored run still holds.

    Attributes:
        own_libraries: For a strategy that is not built in, the libraries that it uses; else None.
        whole: Whether such a strategy repeats the whole run, and not only its first generations.
    """

    record: Record
    own_libraries: frozenset[str] | None
    whole: bool

    def __call__(self, task: Task, strategy: Strategy[Any], seed: int) -> Record:
        if difference := self._of_task(task, seed):
            return Record({"task": difference})
        if difference := self._of_libraries() or self._of_strategy(task, strategy, seed):
            return Record({"strategy": difference})
        return Record({})

    @property
    def _rounds_alike(self) -> bool:
        """Whether the run was made on this kind of processor, with these versions."""
        record = self.record
        return (
            record.processor == processor() and versions_with().items() <= record.versions.items()
        )

    def _of_task(self, task: Task, seed: int) -> str:
        """Describe the first of the run's numbers that the task no longer gives, or return ""."""
        record, setting = self.record, task.setting(seed)
        stored = {}
        if record.restorable:
            stored = {x: [record.row[x]] for x in ("validation_score", "test_score")}
            # The reported loss of a problem that learns depends on what the run taught it.
            if "loss" not in record.samples and not isinstance(setting.problem, LearningProblem):
                stored["train_loss"] = [record.row["train_loss"]]
        for name, values in (stored | record.samples).items():
            if difference := self._of_number(name, values, setting, task, seed):
                return difference.replace("a loss", f"a {_WORDS.get(name, name)}")
        return ""

    def _of_number(
        self, name: str, stored: list[float], setting: Setting, task: Task, seed: int
    ) -> str:
        compute = functools.partial(_number, name)
        network = _network_for(name, self.record, setting, seed)
        live = np.flatnonzero(network.mask)

        def with_nudges(nudged: Evolvable) -> float:
            moved = network.with_genes(live, nudged.weights[live])
            return compute(setting, moved.with_observation_scaling(network.observation_scaling()))

        def afresh(_: Evolvable) -> float:
            fresh = replace(task).setting(seed)  # A copy of a task has no cached setting.
            return compute(fresh, _network_for(name, self.record, fresh, seed))

        # Chaos can explain a difference only where rounding may differ.
        if self._rounds_alike and name in self.record.samples:
            found = _difference(lambda _: compute(setting, network), _ANY_NETWORK, stored)
        else:
            found = _difference(with_nudges, Genome(network.weights, network.mask), stored)
        # A task may draw its chance once, as it is made.
        return found if found and _difference(afresh, _ANY_NETWORK, stored) else ""

    def _of_libraries(self) -> str:
        """Name a library of the strategy's whose version has changed, or return ""."""
        for name, version in versions_with(self.own_libraries or ()).items():
            before = self.record.versions.get(name, version)
            if name in (self.own_libraries or ()) and before != version:
                return f"It used {name} {before}, and now has {version}."
        return ""

    def _of_strategy(self, task: Task, strategy: Strategy[Any], seed: int) -> str:
        """Repeat the search, and describe the generation in which it leaves the stored path.

        Another kind of processor takes another path in any case, so it checks nothing.
        """
        if self.own_libraries is None or self.record.processor not in ("", processor()):
            return ""
        # The last loss was measured again, and the clock may have cut its generation short.
        stored = self.record.history["loss"][:-1]
        if task.spec.max_seconds or not self._rounds_alike:  # The clock may steer a search too.
            stored = stored[:_OPENING]
        elif not self.whole:
            stored = stored[: max(_OPENING, round(_OPENING_SHARE * len(stored)))]

        def path(generations: int) -> tuple[list[float], bytes]:
            losses = []

            def watch(so_far: Result[Any]) -> bool:
                losses.append(so_far.loss)
                return len(losses) >= generations

            result = task.evolve(strategy, replace(task).setting(seed), seed, [watch])
            return losses, result.network.weights.tobytes()

        losses = path(len(stored))[0][: len(stored)]
        # The rows of the returned network may hold its loss in float64, not the search's.
        slack = 2e-7 * (stored[: len(losses)] == self.record.row["train_loss"])
        agrees = np.isclose(losses, stored[: len(losses)], 2e-5, slack, equal_nan=True)
        if agrees.all():
            return ""
        losses = losses[: agrees.argmin() + 1]
        paths, deadline = set(), time.perf_counter() + _RERUN_SECONDS
        for done in range(_MOST_RERUNS):
            if done >= _LEAST_RERUNS and time.perf_counter() > deadline:
                break
            again, weights = path(len(losses) + _OPENING)
            paths.add((*again, weights))
            if len(paths) > 1 or again[: len(losses)] != losses:
                return ""
        return (
            f"A stored run had a loss of {stored[len(losses) - 1]:.6g} in generation "
            f"{len(losses)}, and now has {losses[-1]:.6g}."
        )


def _difference(
    function: Callable[[Evolvable], float], network: Evolvable, stored: Sequence[float]
) -> str:
    """Describe how a function's values differ from the stored ones beyond chance, or return "".

    A study asks this of many runs, so it takes several tests in agreement to find a difference.
    """
    values = [math.inf if math.isnan(x) else x for x in stored]  # As `Fitness` counts a NaN.
    # The first tests find any change where there is no noise, and a large one where there is.
    tests = [(Fitness(function), [[values[k % len(values)]] for k in range(_TRIES)])]
    if len(set(values)) > 1:
        tests.append((Fitness(function, noisy=True), [values[::2], values[1::2]]))
    for problem, parts in tests:
        if all(found := replay_difference(problem, network, part) for part in parts):
            return found
    return ""

"""A study's task: its data or environment, and one run on it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuroevo import Control, InputError, Network, Problem, Result, Strategy, evolve
from neuroevo.storage import fingerprint
from neuroevo_experiments._data.catalogue import dataset_names, load_dataset
from neuroevo_experiments._data.dataset import Dataset
from neuroevo_experiments._data.splits import split_of
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._study.spec import FOR_TABLES, TaskSpec
from neuroevo_experiments._tables.examples import examples_of
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table

# What these keys do shows in the data, the budget or the strategy, which have their own digests.
NOT_DIGESTED = {"name", "data", "options", "strategy", "budget", "budget_per_layer", *FOR_TABLES}
# A digest leaves out a key that has this value, so that a new key redoes no stored run. Never
# change one: a key whose default changes then enters the digest.
FIRST_DEFAULTS: dict[str, object] = {
    "env": None,
    "hidden": [20],
    "outputs": None,
    "activation": "tanh",
    "output": None,
    "shortcuts": False,
    "init": "glorot",
    "init_scale": 1.0,
    "loss": "mse",
    "batch_size": None,
    "standardize": True,
    "test_fraction": 0.2,
    "validation_fraction": 0.0,
    "episodes": 1,
    "test_episodes": 100,
    "max_steps": None,
    "snapshots": False,
    "grid": {},
}


class Setting(NamedTuple):
    """What one seed makes of a task."""

    network: Network
    problem: Problem
    test: Callable[[Network], float]
    validate: Callable[[Network], float]
    input_names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Task:
    """It holds its data, so that a worker needs no file."""

    spec: TaskSpec
    data: Dataset | None
    budget: int | None

    @functools.cached_property
    def digest(self) -> str:
        """Of all that can change a run's result: not of labels, paths or the other strategies."""
        settings = {
            key: value
            for key, value in self.spec.model_dump(exclude=NOT_DIGESTED).items()
            if key not in FIRST_DEFAULTS or value != FIRST_DEFAULTS[key]
        }
        data = self.data and dict(vars(self.data))
        if data and not isinstance(data["X"], np.ndarray):
            data["X"] = [(name, values.to_numpy()) for name, values in data["X"].items()]
        return fingerprint(settings, data, self.budget)

    @property
    def score_name(self) -> str:
        return "mean return" if not self.data else "accuracy" if self.data.classifies else "R²"

    def outcome(self, strategy: Strategy[Any], seed: int) -> Record:
        """Do a run. The test rows are looked at only after it has ended."""
        network, problem, test, validate, names = setting_of(self, seed)
        seen: list[Result] = []
        callbacks = [seen.append] if self.spec.snapshots else []
        result = evolve(strategy, network, problem, self.budget, seed, callbacks=callbacks)
        row = {
            "evaluations": int(result.evaluations),
            "train_loss": float(result.loss),
            "validation_score": validate(result.network),
            "test_score": test(result.network),
            "weights": result.network.n_weights,
            "topology": result.network.topology,
            "seconds": round(result.seconds, 4),
            **{name: int(count) for name, count in result.counts.items()},
            "message": result.message,
        }
        history, test = dict(result.history), functools.cache(test)
        if seen:
            seen += [result] * (result.history.generations - len(seen))
            history["test_score"] = np.array([test(x.network) for x in seen])
        if seen and all(x.population for x in seen):
            for name, reduce in (("best", np.max), ("mean", np.mean), ("worst", np.min)):
                history[f"test_{name}"] = np.array(
                    [reduce(list(map(test, x.population))) for x in seen]
                )
        front = np.array([(x.n_weights, loss, test(x)) for x, loss in result.front]).reshape(-1, 3)
        return Record(row, history, result.network, front, names)


@functools.lru_cache(maxsize=1)
def setting_of(task: Task, seed: int) -> Setting:
    spec = task.spec
    options = spec.model_dump(include={"activation", "output", "shortcuts", "init", "init_scale"})
    if task.data is None:
        game = Control(str(spec.env), episodes=spec.episodes, max_steps=spec.max_steps)
        network = game.prepare(Network([game.inputs, *spec.hidden, game.outputs], **options))
        test = functools.partial(game.score, episodes=spec.test_episodes)
        return Setting(network, game, test, lambda _: math.nan, ())
    split = split_of(
        task.data, seed, spec.test_fraction, spec.validation_fraction, spec.standardize
    )
    problem, sizes = split.problem(spec.loss, batch_size=spec.batch_size), split.sizes(spec.hidden)
    network = problem.prepare(Network([*sizes[:-1], spec.outputs or sizes[-1]], **options))
    return Setting(
        network,
        problem,
        lambda x: problem.score(x, split.X_test, split.y_test),
        lambda x: (
            problem.score(x, split.X_validation, split.y_validation)
            if len(split.y_validation)
            else math.nan
        ),
        split.input_names,
    )


def task_of(spec: TaskSpec, folder: Path, study_budget: int | None) -> Task:
    per_layer = spec.budget_per_layer and spec.budget_per_layer * (len(spec.hidden) + 1)
    data = None if spec.data is None else _dataset(spec.data, spec, folder)
    if data and data.parts and "test_fraction" in spec.model_fields_set:
        raise InputError(f"{spec.data} has fixed test rows. Leave test_fraction out.")
    return Task(spec, data, spec.budget or per_layer or study_budget)


def _dataset(source: str, spec: TaskSpec, folder: Path) -> Dataset:
    path = folder / source
    if source.replace("_", "-") in dataset_names() or not (path.suffix or path.is_file()):
        if stray := sorted(spec.model_fields_set & FOR_TABLES):
            raise InputError(f"The key {stray[0]} is for a table of your own, not for {source}.")
        return load_dataset(source)
    options = spec.model_dump(include={field.name for field in dataclasses.fields(ReadOptions)})
    table = Table(path, ReadOptions(**options), [str(spec.target or "")])
    found = examples_of(table, spec.target, spec.task, spec.drop)
    return Dataset(found.inputs, found.y, tuple(found.inputs), found.classifies)

"""A study's task: its data, environment or function, and the setting that each seed makes of it."""

import functools
import pkgutil
import reprlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import (
    Autosave,
    Episodic,
    InputError,
    Network,
    Problem,
    Result,
    Strategy,
    checks,
    evolve,
)
from neuroevo.storage import fingerprint
from neuroevo_experiments._data.arrays import dataset_of
from neuroevo_experiments._data.catalogue import dataset_names, load_dataset
from neuroevo_experiments._data.dataset import Dataset
from neuroevo_experiments._data.splits import Split, held_out, split_of
from neuroevo_experiments._tables.examples import examples_of, fit_columns
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table
from neuroevo_experiments._tasks.games import game_of, network_of
from neuroevo_experiments._tasks.setting import Setting
from neuroevo_experiments._tasks.spec import FOR_NETWORK, FOR_TABLES, TaskSpec

# The effect of these keys shows in the data, the budget or the strategy, which have their own
# digests.
NOT_DIGESTED = {"name", "data", "options", "strategy", "budget", "budget_per_layer", *FOR_TABLES}
NOT_DIGESTED |= {"timeout"}  # A timeout can only fail a run, and a failed run is never reused.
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
    "problem": None,
    "problem_options": {},
    "env_options": {},
    "target_loss": None,
    "max_seconds": None,
    "recurrent": False,
    "bias": True,
    "training_options": {},
    "normalize": False,
    "compiled": True,
    "statistics": False,
    "total_steps": None,
    "front": {},
    "archive": {},
    "bounds": None,
    "bits": None,
}
_CODE_KEYS = ("problem", "problem_options", "env", "env_options", "training_options")
_FOR_GAMES = ("episodes", "max_steps", "training_options", "normalize", "compiled")
_DIGESTED_DATA = ("X", "y", "input_names", "classifies", "parts")
# The share of the training rows that tuning validates on, unless the task has its own.
_FOR_VALIDATION = 0.25


@dataclass(frozen=True, eq=False)
class Task:
    """A task together with its data, so that a worker needs no file.

    A task that `tunes` is the copy that tuning runs on, and has no test at all.
    """

    spec: TaskSpec
    data: Dataset | None
    budget: int | None
    tunes: bool = False

    def digested_code(self) -> list[object]:
        """Return the values of the task's keys that may hold the user's code, or name it."""
        # The last key was added later, so it counts only if it is set.
        keys = _CODE_KEYS if self.spec.training_options else _CODE_KEYS[:-1]
        return [_digested(self.spec)[key] for key in keys]

    def digest(self, of_code: str) -> str:
        """Return a digest of all that can change a run's result.

        Labels, paths and the other strategies do not count.
        """
        settings = {
            key: value
            for key, value in _digested(self.spec).items()
            if key not in NOT_DIGESTED and not _is_first_default(key, value)
        }
        for key in settings.keys() & _CODE_KEYS:
            if not isinstance(settings[key], str):
                settings[key] = of_code
        if self.tunes:
            settings["tunes"] = True
        data = self.data and {name: getattr(self.data, name) for name in _DIGESTED_DATA}
        if data and not isinstance(data["X"], np.ndarray):
            if kept := data["X"].attrs.get("keep"):  # These columns are not left out as IDs.
                data["keep"] = kept
            data["X"] = [(name, values.to_numpy()) for name, values in data["X"].items()]
        return fingerprint(settings, data, self.budget)

    def with_fixed_test_rows(self) -> "Task":
        """Return a copy whose seeds all share the test rows of seed 0.

        Otherwise, one seed's tuning would train on the rows that another seed tests on.
        """
        if self.data is None or self.data.parts:
            return self
        strata = self.data.y if self.data.classifies else None
        parts = held_out(np.arange(len(self.data.y)), self.spec.test_fraction, 0, strata)
        share = self.spec.validation_fraction / (1 - self.spec.test_fraction)
        spec = self.spec.model_copy(update={"validation_fraction": share})
        return replace(self, spec=spec, data=replace(self.data, parts=parts))

    def for_tuning(self) -> "Task":
        """Return a copy without the test rows, which holds out validation rows in their place."""
        changes: dict[str, Any] = {"snapshots": False}
        data = None
        if self.data:
            assert self.data.parts
            data = self.data.rows(self.data.parts[0])
            share = self.spec.validation_fraction or _FOR_VALIDATION
            changes |= {"test_fraction": share, "validation_fraction": 0.0}
        return Task(self.spec.model_copy(update=changes), data, self.budget, tunes=True)

    def setting(self, seed: int) -> Setting:
        """Make the network and the problem for one seed.

        A user's function is called for each run, so that no run sees what another has left.
        """
        if self.spec.problem is None:
            found = _built_in_setting(self, seed)
        else:
            found = _own_setting(self.spec, seed)
        if self.tunes:
            return replace(found, test=None, validate=found.test if self.data else found.validate)
        return found

    def test_problem(self, seed: int) -> Problem:
        """Return a data task's problem on one seed's test rows. A task that `tunes` validates."""
        split = _split(self, seed)
        # The training rows come along at first, since the test rows may lack a class.
        X = np.concatenate([split.X_test, split.X_train])
        y = np.concatenate([split.y_test, split.y_train])
        whole = replace(split, X_train=X, y_train=y).problem(self.spec.loss)
        return whole.subset(np.arange(len(split.y_test)))

    def evolve(
        self,
        strategy: Strategy[Any],
        setting: Setting,
        seed: int,
        callbacks: list[Any],
        checkpoint: Autosave | None = None,
    ) -> Result[Any]:
        """Run a strategy on a setting, within the task's limits."""
        return evolve(
            strategy,
            setting.network,
            setting.problem,
            self.budget,
            seed,
            target_loss=self.spec.target_loss,
            max_seconds=self.spec.max_seconds,
            callbacks=callbacks,
            checkpoint=checkpoint,
            statistics=self.spec.statistics,
            total_steps=self.spec.total_steps,
        )


def _digested(spec: TaskSpec) -> dict[str, Any]:
    """Return the task's keys without its `executor`, since a cluster's address often changes."""
    options = {name: x for name, x in spec.problem_options.items() if name != "executor"}
    return {**dict(spec), "problem_options": options}


def _is_first_default(key: str, value: object) -> bool:
    if key not in FIRST_DEFAULTS or isinstance(value, dict):
        return key in FIRST_DEFAULTS and not value
    return bool(value == FIRST_DEFAULTS[key])


def _own_setting(spec: TaskSpec, seed: int) -> Setting:
    found = spec.problem(seed, **spec.problem_options)
    if not isinstance(found, Setting):
        raise InputError(
            f"{spec.source} must return Setting(network, problem), not {reprlib.repr(found)}."
        )
    if isinstance(found.problem, Episodic):
        if found.test is None:
            found = replace(found, test=found.problem.score, score_name="mean return")
        found = replace(found, returns=True)
    return replace(found, network=found.problem.prepare(found.network))


def _split(task: Task, seed: int) -> Split:
    spec, data = task.spec, task.data
    assert data
    return split_of(data, seed, spec.test_fraction, spec.validation_fraction, spec.standardize)


@functools.lru_cache(maxsize=1)
def _built_in_setting(task: Task, seed: int) -> Setting:
    spec, data = task.spec, task.data
    options = spec.model_dump(include=FOR_NETWORK - {"hidden"})
    if data is None:
        given = {key: x for key, x in spec if key in _FOR_GAMES and not _is_first_default(key, x)}
        game = game_of(spec.env, spec.env_options, **given)
        sizes = [game.inputs, *spec.hidden, game.outputs]
        network = game.prepare(network_of(sizes, spec.recurrent, **options))
        test = functools.partial(game.score, episodes=spec.test_episodes)
        return Setting(network, game, test, score_name="mean return", returns=True)
    split = _split(task, seed)
    problem, sizes = split.problem(spec.loss, batch_size=spec.batch_size), split.sizes(spec.hidden)
    network = problem.prepare(Network([*sizes[:-1], spec.outputs or sizes[-1]], **options))

    def validate(found: Network) -> float:
        return problem.score(found, split.X_validation, split.y_validation)

    return Setting(
        network,
        problem,
        lambda found: problem.score(found, split.X_test, split.y_test),
        validate if len(split.y_validation) else None,
        score_name="accuracy" if data.classifies else "R²",
        input_names=split.input_names,
        output_names=data.output_names(network.sizes[-1]),
    )


def task_of(spec: TaskSpec, folder: Path, study_budget: int | None) -> Task:
    """Load the data or the function that a task names. Paths are relative to `folder`."""
    per_layer = spec.budget_per_layer and spec.budget_per_layer * (len(spec.hidden) + 1)
    data = None if spec.data is None else _dataset(spec, folder)
    if data and data.parts and "test_fraction" in spec.model_fields_set:
        raise InputError(f"{spec.data} has fixed test rows. Leave test_fraction out.")
    if spec.problem is not None:
        spec = spec.model_copy(update={"problem": _function(spec)})
    if data:  # The task holds the data, so its spec keeps only their name.
        spec = spec.model_copy(update={"data": spec.source})
    return Task(
        spec, data, spec.budget or per_layer or (None if spec.total_steps else study_budget)
    )


def _function(spec: TaskSpec) -> Any:
    function = spec.problem
    if isinstance(function, str):
        try:
            function = pkgutil.resolve_name(function)
        except (ImportError, SyntaxError, AttributeError, ValueError) as error:
            raise InputError(f"Cannot load the problem {spec.problem!r}: {error}.") from error
        if not callable(function):
            raise InputError(f"{spec.problem!r} must name a function from a seed to a Setting.")
    signature = checks.signature(function)
    if all(x.kind is not x.VAR_KEYWORD for x in signature.parameters.values()):
        for name in spec.problem_options:
            checks.choice(f"option of {spec.source}", name, list(signature.parameters)[1:])
    try:
        signature.bind(0, **spec.problem_options)
    except TypeError as error:
        raise InputError(
            f"{spec.source} must take a seed, and then its problem_options: {error}."
        ) from None
    return function


def _dataset(spec: TaskSpec, folder: Path) -> Dataset:
    source, for_tables = spec.source, spec.model_fields_set & FOR_TABLES
    if not isinstance(spec.data, str):
        if stray := sorted(for_tables - {"task"}):
            raise InputError(f"The key {stray[0]} is for a table in a file, not for arrays.")
        return dataset_of(spec.data[0], spec.data[1], spec.task)
    path = folder / source
    if source.replace("_", "-") in dataset_names() or not (path.suffix or path.is_file()):
        if stray := sorted(for_tables):
            raise InputError(f"The key {stray[0]} is for a table of your own, not for {source}.")
        return load_dataset(source)
    table = Table(path, ReadOptions.among(dict(spec)), [str(spec.target or "")])
    found = examples_of(table, spec.target, spec.task, spec.drop, spec.keep)
    left_out = [x for x in fit_columns(found.inputs, found.notations)[1] if x.startswith("Left")]
    notes = (*found.notes[1:], *left_out)  # The first note only counts the rows.
    return Dataset(found.inputs, found.y, tuple(found.inputs), found.classifies, notes=notes)

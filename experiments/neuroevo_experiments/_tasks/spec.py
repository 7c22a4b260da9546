"""The keys of a study file, with their types, defaults and checks."""

import reprlib
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from neuroevo import Archive, Front, InputError, checks, strategy_factory, strategy_names
from neuroevo_experiments._tasks.grid import (
    grid_points,
    label_of,
    name_of,
    shown,
    task_label,
    with_changes,
)

MAX_RUNS = 1_000_000
# The values of these keys are data or reach the user's code, so they must stay as they are.
_AS_GIVEN = {"task", "data", "problem_options", "env_options", "training_options", "grid"}
# These keys limit a run's work.
_WORK = ("budget", "budget_per_layer", "total_steps")
# A task's two tables for many networks, each with its class and its keys, the required one first.
_KEPT: dict[str, Any] = {
    "front": (Front, ("objectives", "limits", "reference")),
    "archive": (Archive, ("grid", "centroids", "worst_loss")),
}

_Count = Annotated[int, Field(ge=1)]
_Seconds = Annotated[float, Field(gt=0, le=1e8)]
_Finite = Annotated[float, Field(allow_inf_nan=False)]


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


class Entry(NamedTuple):
    """A strategy's label and value as given, its place in a grid, and the settings to tune."""

    stem: str
    spec: Any
    axes: dict[str, Any]
    candidates: list[dict[str, Any]]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        for key in table:
            for outer, (_, keys) in _KEPT.items():
                if key in keys and key not in cls.model_fields and outer in cls.model_fields:
                    own = ", ".join(f"{outer}.{x}" for x in keys)
                    raise InputError(f"{key} belongs in the task's {outer}, whose keys are {own}.")
            checks.choice("key", key, cls.model_fields)
        # Python's callers have tuples and NumPy's numbers where TOML has lists and plain ones.
        plain = {key: x if key in _AS_GIVEN else _plain(x) for key, x in table.items()}
        if isinstance(table.get("data"), PurePath):
            plain["data"] = str(table["data"])
        if isinstance(table.get("task"), tuple):
            plain["task"] = list(table["task"])
        return plain


class _NetworkKeys(_Table):
    """The keys that describe the network for a data set or an environment."""

    hidden: list[_Count] = [20]
    activation: str = "tanh"
    output: str | None = None
    shortcuts: bool = False
    bias: bool = True
    init: str = "glorot"
    init_scale: float = 1.0
    bits: Annotated[int, Field(ge=2, le=8)] | None = None


class _DataKeys(_Table):
    """The keys of a task with `data`."""

    outputs: _Count | None = None
    loss: str = "mse"
    batch_size: _Count | None = None
    standardize: bool = True
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.0


class _EnvKeys(_Table):
    """The keys of a task with `env`."""

    recurrent: bool = False
    episodes: _Count = 1
    test_episodes: _Count = 100
    max_steps: _Count | None = None
    env_options: dict[str, Any] = {}
    training_options: dict[str, Any] = {}
    normalize: bool = False
    compiled: bool = True


class _FileKeys(_Table):
    """The keys that say how to read a table from the user's file."""

    target: str | int | None = None
    task: Literal["classification", "regression"] | None = None
    drop: list[str] = []
    keep: list[str] = []
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    skip_rows: Annotated[int, Field(ge=0)] = 0
    header: bool | None = None
    encoding: str = "utf-8"
    missing: list[str] = []
    sheet: str | None = None


FOR_NETWORK, FOR_TABLES = set(_NetworkKeys.model_fields), set(_FileKeys.model_fields)
_FOR_DATA, _FOR_ENV = {*_DataKeys.model_fields, *FOR_TABLES}, set(_EnvKeys.model_fields)
# For each source of a task, the keys that have no meaning with it.
_UNFIT = {
    "data": {*_FOR_ENV, "problem_options", "total_steps"},
    "env": {*_FOR_DATA, "problem_options"},
    "problem": {*_FOR_DATA, *_FOR_ENV, *FOR_NETWORK, "budget_per_layer"},
}


class TaskSpec(_FileKeys, _EnvKeys, _DataKeys, _NetworkKeys):
    """One `[[task]]` of a study. The docstring of `Study` describes the keys."""

    name: str | None = None
    data: Any = None
    env: Any = None
    problem: Any = None
    problem_options: dict[str, Any] = {}
    # These keys concern the runs.
    budget: _Count | None = None
    budget_per_layer: _Count | None = None
    total_steps: _Count | None = None
    target_loss: _Finite | None = None
    max_seconds: _Seconds | None = None
    timeout: _Seconds | None = None
    snapshots: bool = False
    statistics: bool = False
    front: dict[str, Any] = {}
    archive: dict[str, Any] = {}
    bounds: list[Any] | None = None
    options: dict[str, Any] = {}
    strategy: dict[str, dict[str, Any]] = {}
    grid: dict[str, Any] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set | {key.partition(".")[0] for key in self.grid}
        for key in self.grid:
            if key.partition(".")[0] not in type(self).model_fields:
                raise InputError(
                    f"grid: {checks.unknown('key', key, type(self).model_fields)} The cells of an "
                    "archive go in archive.grid."
                )
        if len(sources := given & set(_UNFIT)) != 1:
            raise InputError("Give either the key data, the key env or the key problem.")
        if {"budget", "budget_per_layer"} <= given:
            raise InputError("Give either budget or budget_per_layer.")
        (source,) = sources
        if stray := sorted(given & _UNFIT[source]):
            raise InputError(f"The key {stray[0]} has no meaning for a task with {source}.")
        if source not in self.grid:
            _check_source(source, getattr(self, source))
        if self.test_fraction + self.validation_fraction >= 1:
            raise InputError("test_fraction and validation_fraction leave no rows to train on.")
        for name, (kind, keys) in _KEPT.items():
            if table := getattr(self, name):
                for key in [key for key, x in table.items() if x is None]:
                    del table[key]
                for key in table:
                    checks.choice(f"key of {name}", key, keys)
                if not any(key.partition(".")[0] == name for key in self.grid):
                    kind(**{keys[0]: None, **table})
        return self

    @property
    def source(self) -> str:
        """The name of the task's data, environment or function; empty if a grid gives that."""
        given = next((x for x in (self.data, self.env, self.problem) if x is not None), "")
        if isinstance(given, tuple | list):
            return "arrays"
        return name_of(given).rpartition(":")[2] if self.problem is not None else name_of(given)

    def keys_shown(self) -> tuple[dict[str, object], dict[str, object]]:
        """Return the keys that differ from their defaults, and the other keys that apply here."""
        kind = next(key for key in _UNFIT if getattr(self, key) is not None)
        given: dict[str, object] = {kind: self.source}
        defaults = {}
        for key, value in self:
            if key not in (*_UNFIT, "name", "options", "strategy", "grid", *_UNFIT[kind]):
                if shown(value) != TaskSpec.model_fields[key].default:
                    given[key] = shown(value)
                elif value not in (None, {}) and key not in FOR_TABLES:
                    defaults[key] = value
        return given, defaults


def _check_source(key: str, value: object) -> None:
    if key == "data":
        fits = isinstance(value, str) or (isinstance(value, tuple | list) and len(value) == 2)
        wanted = "a data set's name, a table's path or a pair (X, y)"
    elif key == "env":
        fits = isinstance(value, str) or callable(value)
        wanted = 'a Gymnasium id, "DoublePole", or a function that makes an environment'
    else:
        fits = callable(value) or (isinstance(value, str) and ":" in value)
        wanted = 'a function from a seed to a Setting, or its name as in "my_module:my_task"'
    if not fits:
        raise InputError(f"{key} must be {wanted}, not {reprlib.repr(value)}.")


class CurveSpec(_Table):
    """The axes of a further convergence figure."""

    y: str = "loss"
    x: Literal["evaluations", "rows", "steps", "seconds"] = "evaluations"


class StudySpec(_Table):
    """A whole study. The docstring of `Study` describes the keys."""

    description: str = ""
    seeds: _Count = 10
    first_seed: Annotated[int, Field(ge=0, le=2**31)] = 0
    budget: _Count | None = None
    total_steps: _Count | None = None
    control: str | None = None
    metric: str = "test_score"
    higher_is_better: bool = False
    target_loss: _Finite | None = None
    max_seconds: _Seconds | None = None
    timeout: _Seconds | None = None
    tune_runs: _Count = 36
    curves: list[CurveSpec] = []
    paper: Literal["gilt", "enzo", "neat"] | None = None
    task: Annotated[list[TaskSpec], Field(min_length=1)]
    strategy: Annotated[dict[str, Any], Field(min_length=1)]

    def tasks_by_label(self) -> dict[str, tuple[TaskSpec, dict[str, Any]]]:
        """Return each task and its place in a grid. A task without limits gets the study's.

        A task with a budget or `total_steps` of its own gets neither from the study. A task
        without a name is labelled by its data, and also by its hidden layers if another such task
        has the same data.
        """
        tasks, sources = {}, Counter(x.source for x in self.task if not x.name)
        limits = self.model_dump(include={"target_loss", "max_seconds", "timeout"})
        for place, task in enumerate(self.task, 1):
            given = {key: getattr(task, key) for key in task.model_fields_set - {"grid"}}
            stem = task.name or task.source
            if task.source and not task.name and sources[task.source] > 1 and not task.problem:
                stem = f"{task.source} {task.hidden}"
            for axes in grid_points(f"task[{place}].grid", task.grid):
                settings = with_changes({**limits, **given}, axes)
                if self.total_steps and not any(map(settings.get, _WORK)):
                    if task.data is not None or "data" in axes:
                        raise InputError(
                            f"task[{place}] has data, and so no steps for the study's total_steps "
                            "to count. Give that task a budget of its own."
                        )
                    settings |= {"budget": self.budget, "total_steps": self.total_steps}
                point = validated(TaskSpec, settings, f"task[{place}].grid.")
                label = task_label(stem, axes)
                if label in tasks:
                    raise InputError(f"Two tasks are labelled {label!r}. Give each its own name.")
                tasks[label] = point, axes
        return tasks

    def strategies_by_label(self) -> dict[str, Entry]:
        """Return each strategy, with an entry for every point of a grid."""
        strategies = {}
        for stem, given in self.strategy.items():
            if not stem.strip():
                raise InputError("A strategy's label is empty. Give it a name.")
            spec, grid, tune = given, {}, {}
            if isinstance(given, dict):
                spec = dict(given)
                grid, tune = spec.pop("grid", {}), spec.pop("tune", {})
                if cells := _cells_among(grid, spec.get("kind")):
                    spec["grid"], grid = cells, {k: x for k, x in grid.items() if k not in cells}
            candidates = grid_points(f"strategy.{stem}.tune", tune) if tune else []
            if len(set(map(label_of, candidates))) < len(candidates) and not any(
                callable(x) for point in candidates for x in point.values()
            ):
                raise InputError(f"strategy.{stem}.tune lists a value twice.")
            if len(candidates) > self.tune_runs:
                raise InputError(
                    f"strategy.{stem}.tune has {len(candidates)} settings, more than the "
                    f"{self.tune_runs} tune_runs can try. Raise tune_runs, or give fewer values."
                )
            for axes in grid_points(f"strategy.{stem}.grid", grid):
                if candidates and (both := sorted(axes.keys() & candidates[0].keys())):
                    raise InputError(f"strategy.{stem} has {both[0]} under both grid and tune.")
                label = f"{stem} {label_of(axes)}" if axes else stem
                if label in strategies:
                    raise InputError(f"Two strategies are labelled {label!r}.")
                strategies[label] = Entry(stem, spec, axes, candidates)
        return strategies


def parameters_of(kind: Any) -> set[str]:
    """Return the names that a strategy's class or function takes; none for anything else."""
    function = getattr(kind, "__init__") if isinstance(kind, type) else kind  # noqa: B009
    return set(checks.signature(function).parameters) if callable(kind) else set()


def _cells_among(grid: object, kind: Any) -> dict[str, Any]:
    """If a strategy has an option `grid`, return those of the entries that name no other option."""
    if isinstance(kind, str) and kind in strategy_names():
        kind = strategy_factory(kind)
    takes = parameters_of(kind)
    if "grid" not in takes or not isinstance(grid, dict):
        return {}
    return {name: x for name, x in grid.items() if name.partition(".")[0] not in takes}


T = TypeVar("T", bound=_Table)


def validated(kind: type[T], settings: Mapping[str, Any], place: str = "") -> T:
    """Check the settings. The error names the first key at fault; tasks count from 1."""
    try:
        return kind.model_validate(dict(settings))
    except ValidationError as error:
        fault = error.errors()[0]
    steps = (f"[{x + 1}]" if isinstance(x, int) else f".{x}" for x in fault["loc"])
    key = (place + "".join(steps)[1:]).rstrip(".")
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        problem = "This key is required."
    elif fault["loc"] == ("task",) and not place:
        problem = "Give one or more tasks, each headed [[task]], with double brackets."
    else:
        problem = f"{fault['msg']} (got {fault['input']!r})."
    raise InputError(f"{key}: {problem}" if key else problem)

"""What a study file may say."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from neuroevo import InputError, checks

MAX_RUNS, MAX_CELLS = 1_000_000, 10_000
FOR_TABLES = {
    "target",
    "task",
    "drop",
    "sep",
    "decimal",
    "skip_rows",
    "header",
    "encoding",
    "missing",
}
_FOR_DATA = {"loss", "batch_size", "standardize", "test_fraction", "validation_fraction", "outputs"}
_FOR_ENV = {"episodes", "test_episodes", "max_steps"}

_Count = Annotated[int, Field(ge=1)]


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


class Entry(NamedTuple):
    """A strategy's label and value as given, and the options that its place in a grid changes."""

    stem: str
    spec: Any
    changes: dict[str, Any]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            checks.choice("key", key, cls.model_fields)
        # Python's callers have tuples and NumPy's numbers where TOML has lists and plain ones.
        return _plain(table)


class TaskSpec(_Table):
    name: str | None = None
    data: str | None = None
    env: str | None = None
    # The network.
    hidden: list[_Count] = [20]
    outputs: _Count | None = None
    activation: str = "tanh"
    output: str | None = None
    shortcuts: bool = False
    init: str = "glorot"
    init_scale: float = 1.0
    # The problem.
    loss: str = "mse"
    batch_size: _Count | None = None
    standardize: bool = True
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.0
    episodes: _Count = 1
    test_episodes: _Count = 100
    max_steps: _Count | None = None
    # A table of the user's.
    target: str | int | None = None
    task: Literal["classification", "regression"] | None = None
    drop: list[str] = []
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    skip_rows: Annotated[int, Field(ge=0)] = 0
    header: bool | None = None
    encoding: str = "utf-8"
    missing: list[str] = []
    # The runs.
    budget: _Count | None = None
    budget_per_layer: _Count | None = None
    snapshots: bool = False
    options: dict[str, Any] = {}
    strategy: dict[str, dict[str, Any]] = {}
    grid: dict[str, Any] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set | set(self.grid)
        if len(given & {"data", "env"}) != 1:
            raise InputError("Give either the key data or the key env.")
        if {"budget", "budget_per_layer"} <= given:
            raise InputError("Give either budget or budget_per_layer.")
        source, unfit = ("env", _FOR_DATA | FOR_TABLES) if "env" in given else ("data", _FOR_ENV)
        if stray := sorted(given & unfit):
            raise InputError(f"The key {stray[0]} has no meaning for a task with {source}.")
        if self.test_fraction + self.validation_fraction >= 1:
            raise InputError("test_fraction and validation_fraction leave no rows to train on.")
        return self


class StudySpec(_Table):
    description: str = ""
    seeds: _Count = 10
    first_seed: Annotated[int, Field(ge=0, le=2**31)] = 0
    budget: _Count | None = None
    control: str | None = None
    metric: Literal["test_score", "validation_score", "train_loss", "weights"] = "test_score"
    paper: Literal["gilt", "enzo"] | None = None
    task: Annotated[list[TaskSpec], Field(min_length=1)]
    strategy: Annotated[dict[str, Any], Field(min_length=1)]

    def tasks_by_label(self) -> dict[str, TaskSpec]:
        """A task without a name goes by its data, with its hidden layers where those are needed."""
        tasks, sources = {}, Counter(x.data or x.env for x in self.task if not x.name)
        for place, task in enumerate(self.task, 1):
            for suffix, changes in grid_points(f"task[{place}].grid", task.grid):
                settings = {**task.model_dump(exclude_unset=True, exclude={"grid"}), **changes}
                point = validated(TaskSpec, settings, f"task[{place}].grid.")
                source = task.data or task.env
                stem = task.name or source
                if source and not task.name and sources[source] > 1:
                    stem = f"{source} {task.hidden}"
                label = f"{stem or ''}{suffix}".strip()
                if label in tasks:
                    raise InputError(f"Two tasks are labelled {label!r}. Give each its own name.")
                tasks[label] = point
        return tasks

    def strategies_by_label(self) -> dict[str, Entry]:
        strategies = {}
        for stem, given in self.strategy.items():
            if not stem.strip():
                raise InputError("A strategy's label is empty. Give it a name.")
            spec = dict(given) if isinstance(given, dict) else given
            grid = spec.pop("grid", {}) if isinstance(spec, dict) else {}
            for suffix, changes in grid_points(f"strategy.{stem}.grid", grid):
                if stem + suffix in strategies:
                    raise InputError(f"Two strategies are labelled {stem + suffix!r}.")
                strategies[stem + suffix] = Entry(stem, spec, changes)
        return strategies


def grid_points(key: str, grid: object) -> list[tuple[str, dict[str, Any]]]:
    """For each combination of a grid's values: a label's suffix, and the options."""
    axes = dict(_axes(key, grid))
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise InputError(f"{key} has {count:,} combinations; the limit is {MAX_CELLS:,}.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [
        (
            "".join(f" {name}={value}" for name, value in point.items()),
            {name.replace(".", "__"): value for name, value in point.items()},
        )
        for point in points
    ]


def _axes(key: str, grid: object, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    if not isinstance(grid, dict):
        raise InputError(f"{key} must give a list of values for each option, not {grid!r}.")
    for name, values in grid.items():
        if isinstance(values, list) and values:
            yield prefix + name, values
        else:
            yield from _axes(f"{key}.{name}", values, f"{prefix}{name}.")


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

"""What a study file may say."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from neuroevo import InputError, checks

MAX_RUNS = 1_000_000

_Count = Annotated[int, Field(ge=1)]


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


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
    data: str
    hidden: list[_Count] = [20]
    name: str | None = None
    budget: _Count | None = None
    loss: str = "mse"
    activation: str = "tanh"
    output: str | None = None
    shortcuts: bool = False
    init: str = "glorot"
    init_scale: float = 1.0
    standardize: bool = True
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2


class StudySpec(_Table):
    description: str = ""
    seeds: _Count = 10
    first_seed: Annotated[int, Field(ge=0, le=2**31)] = 0
    budget: _Count | None = None
    control: str | None = None
    task: Annotated[list[TaskSpec], Field(min_length=1)]
    strategy: Annotated[dict[str, Any], Field(min_length=1)]

    def tasks_by_label(self) -> dict[str, TaskSpec]:
        """A task without a name goes by its data, with its hidden layers where those are needed."""
        tasks = {}
        for task in self.task:
            shared = sum(other.data == task.data and not other.name for other in self.task) > 1
            label = task.name or (f"{task.data} {task.hidden}" if shared else task.data)
            if label in tasks:
                raise InputError(f"Two tasks are labelled {label!r}. Give each its own name.")
            tasks[label] = task
        return tasks

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        runs = self.seeds * len(self.tasks_by_label()) * len(self.strategy)
        if runs > MAX_RUNS:
            raise InputError(f"The study has {runs:,} runs; the limit is {MAX_RUNS:,}.")
        if self.control is not None:
            checks.choice("control", self.control, self.strategy)
        return self


def parse_spec(settings: Mapping[str, Any]) -> StudySpec:
    """Check the settings. The error names the first key at fault; tasks count from 1."""
    try:
        return StudySpec.model_validate(dict(settings))
    except ValidationError as error:
        fault = error.errors()[0]
    key = "".join(f"[{x + 1}]" if isinstance(x, int) else f".{x}" for x in fault["loc"])[1:]
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        problem = "This key is required."
    elif fault["loc"] == ("task",):
        problem = "Give one or more tasks, each headed [[task]], with double brackets."
    else:
        problem = f"{fault['msg']} (got {fault['input']!r})."
    raise InputError(f"{key}: {problem}" if key else problem)

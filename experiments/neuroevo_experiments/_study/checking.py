"""Trying a task before any run: what it has, and whether the strategies fit it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuroevo import InputError, Strategy, check_run
from neuroevo_experiments._code.origins import is_users_file
from neuroevo_experiments._code.reads import Reads
from neuroevo_experiments._tasks.setting import Setting
from neuroevo_experiments._tasks.spec import StudySpec
from neuroevo_experiments._tasks.task import Task

# A task's function may fail for some seeds. Only if it does for this many is the study refused.
_TRIED_SEEDS = 3


def first_setting(task: Task, seeds: range, watching: Reads | None) -> Setting:
    errors = []
    for seed in seeds[:_TRIED_SEEDS]:
        try:
            if watching is None:
                return task.setting(seed)
            with watching.watched():
                return task.setting(seed)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            errors.append(error)
    raise InputError(
        f"Making {task.spec.source} for seed {seeds[0]} raised "
        f"{type(errors[0]).__name__}: {errors[0]}{_place_of(errors[0])}"
    ) from errors[0]


def metric_for(spec: StudySpec, task: Task, setting: Setting) -> str:
    """The study's if it names one, and else the first of these that the task has."""
    is_own = task.spec.problem is not None
    has_target = task.spec.target_loss is not None or setting.problem.has_success_test
    needs = {
        "evaluations": not has_target and "a target_loss",
        "test_score": not setting.test and "a test in its Setting",
        "validation_score": not setting.validate
        and ("validate in its Setting" if is_own else "a validation_fraction"),
        "train_loss": False,
    }
    if "metric" not in spec.model_fields_set:
        return next(name for name, lack in needs.items() if not lack)
    if lack := needs.get(spec.metric):
        raise InputError(f"The metric {spec.metric} needs {lack}.")
    return spec.metric


def tuning_metric(metric: str, can_validate: bool) -> str:
    if metric not in ("test_score", "validation_score"):
        return metric
    return "validation_score" if can_validate else "train_loss"


def check_pairing(strategy: Strategy[Any], task: Task, setting: Setting) -> None:
    """Refuse a mistake in the settings. A fault in a user's code shows in its runs, which fail."""
    try:
        check_run(strategy, setting.network, setting.problem, task.budget)
    except InputError:
        raise
    except Exception:
        return


def _place_of(error: BaseException) -> str:
    own = [x for x in traceback.extract_tb(error.__traceback__) if is_users_file(x.filename)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__

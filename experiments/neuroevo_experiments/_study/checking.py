"""Trying a task before any run, to find its metric and whether the strategies fit it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import InputError, Strategy, check_run, checks
from neuroevo_experiments._code.origins import is_users_file
from neuroevo_experiments._code.reads import Reads
from neuroevo_experiments._results.kept import metrics_given
from neuroevo_experiments._results.record import start_of
from neuroevo_experiments._results.rows import column_of
from neuroevo_experiments._statistics.contest import METRICS, OF_MEMBERS, metric_of
from neuroevo_experiments._tasks.setting import Setting
from neuroevo_experiments._tasks.spec import StudySpec
from neuroevo_experiments._tasks.task import Task

# A task's function may fail for some seeds. Only if it does for this many is the study refused.
_TRIED_SEEDS = 3
_NEEDS = {
    "hypervolume": "front.objectives and front.reference",
    "qd_score": "archive.grid and archive.worst_loss",
    "coverage": "archive.grid",
}


def first_setting(task: Task, seeds: range, watching: Reads | None) -> Setting:
    """Return the task's setting for the first seed that gives one.

    `watching` notes the files that the task's function reads.
    """
    errors = []
    for seed in seeds[:_TRIED_SEEDS]:
        try:
            return watching.watch(task.setting, seed) if watching else task.setting(seed)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            errors.append(error)
    raise InputError(
        f"Making {task.spec.source} for seed {seeds[0]} raised "
        f"{type(errors[0]).__name__}: {errors[0]}{_place_of(errors[0])}"
    ) from errors[0]


def metric_for(spec: StudySpec, task: Task, setting: Setting) -> str:
    """Return the column that decides on a task, and refuse a metric that the task lacks.

    If the study names no metric, the first built-in metric that the task has decides, and those of
    a front or an archive come first. With `total_steps`, the steps to a target take the place of
    the evaluations.
    """
    given, named = metrics_given(dict(task.spec)), spec.model_fields_set
    if given and (spec.metric in given or "metric" not in named):
        if "higher_is_better" in named and not spec.higher_is_better:
            raise InputError(
                "Higher is better for a front or an archive. Leave higher_is_better out."
            )
        return spec.metric if "metric" in named else given[0]
    is_own = task.spec.problem is not None
    has_target = task.spec.target_loss is not None or setting.problem.has_success_test
    needs = {
        "evaluations": not has_target and "a target_loss",
        "test_score": not setting.test and "a test in its Setting",
        "validation_score": not setting.validate
        and ("validate in its Setting" if is_own else "a validation_fraction"),
        "train_loss": False,
    }
    metric = spec.metric if spec.metric in METRICS else column_of(spec.metric)
    if metric not in METRICS:
        _check_measure(spec.metric, task, setting)
    elif "higher_is_better" in spec.model_fields_set:
        raise InputError("higher_is_better is for a metric that names a measure. Leave it out.")
    if "metric" not in spec.model_fields_set:
        if task.spec.front and not metrics_given(dict(task.spec)):
            raise InputError(
                "To compare fronts, the task needs front.reference: the worst value of each "
                "objective that is still of interest. To compare something else, name a metric."
            )
        first = next(name for name, lack in needs.items() if not lack)
        return "steps" if first == "evaluations" and task.spec.total_steps else first
    if lack := needs.get(metric):
        raise InputError(f"The metric {metric} needs {lack}.")
    return metric


def _check_measure(name: str, task: Task, setting: Setting) -> None:
    """Evaluate a start network once, and refuse a name that is not among its measures.

    If that evaluation might hang, or shows nothing, the study's results check the name instead.
    """
    lack = ""
    if name in OF_MEMBERS and (needs := _NEEDS.get(name.removeprefix("test_"))):
        needs = f"data, {needs}" if name.startswith("test_") else needs
        lack = f"The metric {name} needs the task to give {needs}, to judge all strategies alike."
    if lack and (task.spec.front or task.spec.archive):
        raise InputError(lack)
    if task.spec.timeout:
        return
    try:
        sample = setting.problem.final_sample(np.random.default_rng(0))
        found = sample.measures_of(start_of(setting.network, 0))
    except (Exception, SystemExit):
        return
    if np.isfinite(found["loss"]) and column_of(name) not in map(column_of, found):
        known = {*METRICS, *found, *metrics_given(dict(task.spec))}
        raise InputError(
            lack
            or f"{checks.unknown('metric', name, known)} If only some networks have "
            "that measure, report NaN for the others."
        )


def tuning_metric(metric: str, can_validate: bool, has_members: bool) -> str:
    """Return the metric that tuning chooses by. It is never the test score."""
    if has_members and metric in OF_MEMBERS:
        return metric.replace("test_", "validation_")
    if not metric_of(metric).is_score:
        return metric
    return "validation_score" if can_validate else "train_loss"


def check_pairing(strategy: Strategy[Any], task: Task, setting: Setting) -> None:
    """Refuse a mistake in the settings. A fault in a user's code shows in its runs, which fail."""
    try:
        check_run(
            strategy,
            setting.network,
            setting.problem,
            task.budget,
            total_steps=task.spec.total_steps,
        )
    except InputError:
        raise
    except Exception:
        return


def _place_of(error: BaseException) -> str:
    own = [x for x in traceback.extract_tb(error.__traceback__) if is_users_file(x.filename)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put this place before the message of any InputError that is raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__

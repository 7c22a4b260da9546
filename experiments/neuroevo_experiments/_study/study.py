"""Checking and running a study."""

import dataclasses
import sys
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from neuroevo import InputError, Strategy, as_strategy, check_run, checks, make_strategy
from neuroevo.storage import fingerprint
from neuroevo_experiments._data.downloaded import DataUnavailable
from neuroevo_experiments._results.folder import Key, Plan, Store, TaskPlan
from neuroevo_experiments._study.results import StudyResults
from neuroevo_experiments._study.spec import MAX_CELLS, MAX_RUNS, Entry, StudySpec, validated
from neuroevo_experiments._study.task import Task, setting_of, task_of
from neuroevo_experiments._study.workers import Job, outcomes


def built_in_studies() -> dict[str, Path]:
    """The built-in studies' files, by name."""
    return {file.stem: file for file in sorted(Path(__file__).parents[1].glob("studies/*.toml"))}


class Study:
    """Every strategy on every task with every seed. All of it is checked before anything runs.

    The keywords are a study file's keys. A strategy may also be given as an object.

    >>> study = Study(seeds=2, budget=60, task=[{"data": "iris"}], strategy={"Swarm": "pso"})
    >>> study.run().runs[["task", "strategy", "seed", "evaluations"]]
       task strategy  seed  evaluations
    0  iris    Swarm     0           60
    1  iris    Swarm     1           60
    """

    def __init__(self, /, **settings: Any) -> None:
        self._prepare(settings, Path.cwd(), "", "")

    @classmethod
    def load(cls, source: str | PathLike[str], /, **overrides: Any) -> Self:
        """A built-in study by name, or a TOML file. Keywords replace its top-level keys."""
        path = built_in_studies().get(str(source), Path(source))
        if not path.is_file() and not path.suffix:
            hint = checks.unknown("study", str(source), built_in_studies())
            raise InputError(f"{hint} Or give the path of a .toml file.")
        study, folder = cls.__new__(cls), path.parent.resolve()
        name = str(source) if str(source) in built_in_studies() else path.name
        with _at(str(source)), _importable(folder):
            text, settings = _read_toml(path)
            study._prepare({**settings, **overrides}, folder, name, text)
        return study

    def _prepare(self, settings: dict[str, Any], folder: Path, name: str, source: str) -> None:
        spec = validated(StudySpec, checks.nested("The study", settings))
        tasks, given = spec.tasks_by_label(), spec.strategies_by_label()
        cells = len(tasks) * len(given)
        if cells > MAX_CELLS or cells * spec.seeds > MAX_RUNS:
            raise InputError(
                f"The study has {cells * spec.seeds:,} runs of {cells:,} pairs of a task and a "
                f"strategy; the limits are {MAX_RUNS:,} and {MAX_CELLS:,}."
            )
        self.description, self._folder = spec.description, folder
        self.seeds = range(spec.first_seed, spec.first_seed + spec.seeds)
        shown = {}
        for label, (_, strategy, changes) in given.items():
            with _at(f"strategy {label!r}"):
                shown[label] = repr(make_strategy(strategy, **changes))
        self._plan = Plan(
            **spec.model_dump(include={"description", "first_seed", "seeds", "metric", "paper"}),
            name=name,
            source=source,
            control=checks.choice("control", spec.control or next(iter(given)), given),
            strategies=shown,
            tasks={},
            skipped={},
        )
        self._cells: dict[tuple[str, str], tuple[Task, Strategy[Any]]] = {}
        unavailable: dict[str | None, str] = {}
        for label, task_spec in tasks.items():
            with _at(f"task {label!r}"):
                if spec.metric == "validation_score" and not task_spec.validation_fraction:
                    raise InputError("The metric validation_score needs a validation_fraction.")
                try:
                    if task_spec.data not in unavailable:
                        self._add(label, task_of(task_spec, folder, spec.budget), given)
                except DataUnavailable as error:
                    unavailable[task_spec.data] = str(error)
            if task_spec.data in unavailable:
                self._plan.skipped[label] = unavailable[task_spec.data]
        if not self._cells:
            raise InputError(" ".join(unavailable.values()))

    def _add(self, name: str, task: Task, given: dict[str, Entry]) -> None:
        network, problem, *_ = setting_of(task, self.seeds[0])
        digests = {}
        own = task.spec.strategy
        for label in own:
            checks.choice("strategy label", label, {*given, *(x.stem for x in given.values())})
        for label, (stem, spec, changes) in given.items():
            with _at(f"strategy {label!r}"):
                options = {
                    **task.spec.options,
                    **own.get(stem, {}),
                    **changes,
                    **own.get(label, {}),
                }
                strategy = as_strategy(make_strategy(spec, **options))
                digests[label] = fingerprint(task.digest, strategy, code=True)[:24]
                _check(strategy, network, problem, task.budget)
            self._cells[name, label] = task, strategy
        self._plan.tasks[name] = TaskPlan(
            source=task.spec.data or str(task.spec.env),
            sizes=list(network.sizes),
            score=task.score_name,
            budget=task.budget,
            settings=task.spec.model_dump(
                exclude_defaults=True, exclude={"name", "options", "strategy"}
            ),
            digests=digests,
        )

    def run(
        self,
        out: str | PathLike[str] | None = None,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> StudyResults:
        """Do the runs. One that raises is recorded with its error, and the others go on.

        Args:
            out: A folder that keeps every run and gets the report. Runs that it already has, with
                the same settings and data, are not done again.
            jobs: Processes; -1 for one on each core.
            scheduler: The address of a Dask scheduler to use instead.
        """
        workers = checks.jobs("jobs", jobs)
        if scheduler and workers > 1:
            raise InputError("Give either jobs or a scheduler: a cluster has its own workers.")
        store = Store(self._plan, None if out is None else Path(out))
        with store.claimed():
            # Labels with the same settings share their runs.
            wanted = {self._plan.file_name(key): key for key in self._plan.keys()}  # noqa: SIM118
            missing = [
                key for key in wanted.values() if not getattr(store.get(key), "network", None)
            ]
            unused = store.count_unused()
            if progress and (unused or len(missing) < len(wanted)):
                others = f" Ignoring {unused:,} of other settings or seeds." if unused else ""
                print(
                    f"Reusing {len(wanted) - len(missing):,} stored runs.{others}", file=sys.stderr
                )
            if missing:
                with tqdm(total=len(missing), unit="run", disable=not progress, smoothing=0) as bar:
                    self._do(missing, store, workers, scheduler, bar)
            results = StudyResults(store)
            if out is not None:
                results.report(out)
        return results

    def _do(
        self, keys: list[Key], store: Store, workers: int, scheduler: str | None, bar: Any
    ) -> None:
        jobs = (Job(key, *self._cells[key[:2]]) for key in keys)
        with (
            _importable(self._folder),
            closing(outcomes(jobs, workers, scheduler, self._folder)) as ended,
        ):
            for key, record in ended:
                task = self._plan.tasks[key[0]]
                strategy = repr(self._cells[key[:2]][1])
                settings = {
                    **task.settings,
                    "budget": task.budget,
                    "strategy": strategy,
                    "seed": key[2],
                }
                store.put(key, dataclasses.replace(record, settings=settings))
                bar.set_postfix_str(key[0], refresh=False)
                bar.update()


def _check(*arguments: Any) -> None:
    """Refuse a mistake in the settings. A fault in a user's code shows in its runs, which fail."""
    try:
        check_run(*arguments)
    except InputError:
        raise
    except Exception:
        return


def _read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The file is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError("The file nests tables or lists too deep. Flatten it.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Let `kind = "my_module:MyStrategy"` find a module beside the study file."""
    sys.path.append(entry := str(folder.resolve()))
    try:
        yield
    finally:
        sys.path.remove(entry)

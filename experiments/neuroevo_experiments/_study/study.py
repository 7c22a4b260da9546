"""Checking and running a study."""

import itertools
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from neuroevo import (
    History,
    InputError,
    Network,
    Supervised,
    check_run,
    checks,
    evolve,
    make_strategy,
)
from neuroevo_experiments._data.splits import Split, load_split
from neuroevo_experiments._study.results import StudyResults
from neuroevo_experiments._study.spec import TaskSpec, parse_spec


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
        spec = parse_spec(settings)
        self.description = spec.description
        self.seeds = range(spec.first_seed, spec.first_seed + spec.seeds)
        self._spec, self._tasks = spec, spec.tasks_by_label()
        self._strategies = {}
        for label, strategy in spec.strategy.items():
            with _at(f"strategy {label!r}"):
                self._strategies[label] = make_strategy(strategy)
        for name, task in self._tasks.items():
            with _at(f"task {name!r}"):
                _, network, problem = _set_up(task, self.seeds[0])
            for label, built in self._strategies.items():
                with _at(f"strategy {label!r} on task {name!r}"):
                    check_run(built, network, problem, task.budget or spec.budget)

    @classmethod
    def load(cls, source: str | PathLike[str], /, **overrides: Any) -> Self:
        """A built-in study by name, or a TOML file. Keywords replace its top-level keys."""
        path = built_in_studies().get(str(source), Path(source))
        if not path.is_file() and not path.suffix:
            hint = checks.unknown("study", str(source), built_in_studies())
            raise InputError(f"{hint} Or give the path of a .toml file.")
        with _at(str(source)), _importable(path.parent):
            return cls(**{**_read_toml(path), **overrides})

    def run(
        self, out: str | PathLike[str] | None = None, *, progress: bool = False
    ) -> StudyResults:
        """Do the runs. With `out`, also write `runs.csv` and `figures/` to that folder."""
        if out is not None:
            Path(out, "figures").mkdir(parents=True, exist_ok=True)
        rows, histories = [], {}
        total = len(self._tasks) * len(self.seeds) * len(self._strategies)
        with tqdm(total=total, unit="run", disable=not progress) as bar:
            for task, seed in itertools.product(self._tasks, self.seeds):
                bar.set_postfix_str(task, refresh=False)
                for label, row, history in self._runs(self._tasks[task], seed):
                    rows.append({"task": task, "strategy": label, "seed": seed, **row})
                    histories[task, label, seed] = history
                    bar.update()
        results = StudyResults(pd.DataFrame(rows), histories)
        if out is not None:
            results.save(out)
        return results

    def _runs(self, task: TaskSpec, seed: int) -> Iterator[tuple[str, Mapping[str, Any], History]]:
        split, network, problem = _set_up(task, seed)
        for label, strategy in self._strategies.items():
            result = evolve(strategy, network, problem, task.budget or self._spec.budget, seed)
            row = {
                "evaluations": result.evaluations,
                "train_loss": result.loss,
                "test_score": problem.score(result.network, split.X_test, split.y_test),
                "weights": result.network.n_weights,
                "topology": result.network.topology,
                "seconds": round(result.seconds, 4),
                "message": result.message,
            }
            yield label, row, result.history


def _set_up(task: TaskSpec, seed: int) -> tuple[Split, Network, Supervised]:
    split = load_split(
        task.data, seed, test_fraction=task.test_fraction, standardize=task.standardize
    )
    options = task.model_dump(include={"activation", "output", "shortcuts", "init", "init_scale"})
    problem = split.problem(task.loss)
    network = problem.prepare(Network(split.sizes(task.hidden), **options))
    # Loads the kernels, so that no run's time includes that.
    problem.scorer(network.initialized(0), [network.n_genes - 1])(np.empty((0, 1)))
    return split, network, problem


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The file is not valid TOML: {error}.") from None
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

"""Checking and running a study."""

import ast
import functools
import inspect
import shlex
import sys
import tomllib
import traceback
import warnings
from collections.abc import Iterable
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, Self

from neuroevo import Evolvable, InputError, checks
from neuroevo_experiments._code.workspace import Workspace
from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.record import start_of
from neuroevo_experiments._statistics.verdict import too_few_seeds
from neuroevo_experiments._study.checking import at
from neuroevo_experiments._study.design import Design
from neuroevo_experiments._study.execution import Execution, Runner
from neuroevo_experiments._study.results import StudyResults
from neuroevo_experiments._tasks.grid import label_of
from neuroevo_experiments._tasks.spec import StudySpec, validated
from neuroevo_experiments._words import several
from neuroevo_experiments._workers.cluster import Cluster
from neuroevo_experiments._workers.local import OneJob, SeveralJobs


def built_in_studies() -> dict[str, Path]:
    """Return the built-in studies' files, by name."""
    return {file.stem: file for file in sorted(Path(__file__).parents[1].glob("studies/*.toml"))}


class Study:
    """Every strategy on every task with every seed. All of it is checked before anything runs.

    The keywords are a study file's keys. A strategy may also be given as an object.

    >>> study = Study(seeds=2, budget=60, task=[{"data": "iris"}], strategy={"Swarm": "pso"})
    >>> study.run().runs[["task", "strategy", "seed", "evaluations"]]
       task strategy  seed  evaluations
    0  iris    Swarm     0           60
    1  iris    Swarm     1           60

    Attributes:
        seeds: Those of the reported runs.
        notes: Sentences to read before it runs, such as that its seeds are too few for its tests.
    """

    def __init__(self, /, **settings: Any) -> None:
        self._prepare(settings, Workspace(Path.cwd(), leads=False))
        self._plan.command = _script_command(_callers()[1])

    @classmethod
    def load(cls, source: str | PathLike[str], /, **overrides: Any) -> Self:
        """Load a built-in study by name, or a TOML file. Keywords replace its top-level keys.

        The keyword `add` gives more strategies by their labels, to run beside the study's own. For
        a built-in study, their modules may lie in the current folder.
        """
        path = built_in_studies().get(str(source), Path(source))
        if not path.is_file() and not path.suffix:
            hint = checks.unknown("study", str(source), built_in_studies())
            raise InputError(f"{hint} Or give the path of a .toml file.")
        study: Self = cls.__new__(cls)
        with at(str(source)):
            text, settings = _read_toml(path)
            is_built_in = str(source) in built_in_studies()
            folder = Path.cwd() if is_built_in and "add" in overrides else path.parent
            study._prepare(_overridden(settings, **overrides), Workspace(folder, leads=True))
        plan = study._plan
        plan.name = str(source) if is_built_in else path.name
        plan.source, plan.command = text, _load_command(plan.name, study.seeds, overrides)
        return study

    def __repr__(self) -> str:
        plan = self._plan
        tuning = f", and {plan.tuning_run_count:,} for tuning" if plan.tuning_run_count else ""
        return f"<Study of {plan.outline}: {several(plan.run_count, 'run')}{tuning}>"

    def _prepare(self, settings: dict[str, Any], workspace: Workspace) -> None:
        spec = validated(StudySpec, checks.nested("The study", settings))
        workspace.forget_outdated_modules()
        with workspace.active():
            self._design = design = Design(spec, workspace, _calling_modules())
        self.description, self.seeds, self._plan = spec.description, design.seeds, design.plan
        few = too_few_seeds(spec.seeds, len(design.plan.tasks), len(design.plan.strategies))
        self.notes = [few] if few else []

    def run(
        self,
        out: str | PathLike[str] | None = None,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        progress: bool = False,
        reuse: bool = False,
        redo: str | Iterable[str] = (),
        isolate: bool | None = None,
        force: bool = False,
    ) -> StudyResults:
        """Do the runs. One that fails is recorded with its error, and the others go on.

        Args:
            out: A folder that keeps every run and gets the report. Runs that it already has are
                not done again, if their settings, data and code are the same and a replay agrees.
                A long run that was interrupted goes on from its checkpoint there.
            jobs: Processes; -1 for one on each core.
            scheduler: The address of a Dask scheduler to use instead.
            reuse: Keep stored runs without a replay, and even if your code has changed since.
            redo: Labels of strategies or tasks, whose runs are done again in any case.
            isolate: With one job, whether the runs get a process of their own, so that one that
                crashes does not end the study. By default those with a `timeout` or a `problem`
                do, and the others stay in this process.
            force: Let the study's files replace any of yours in `out` that have the same names.
        """
        workers, design = checks.jobs("jobs", jobs), self._design
        reuse = checks.flag("reuse", reuse)
        if scheduler and workers > 1:
            raise InputError("Give either jobs or a scheduler: a cluster has its own workers.")
        if isolate is not None and not checks.flag("isolate", isolate):
            has_timeout = any(cells[0].task.spec.timeout for cells in design.cells.values())
            if scheduler or workers > 1 or has_timeout:
                raise InputError("Runs stay in this process only with one job and no timeout.")
        redone = self._digests_of([redo] if isinstance(redo, str) else redo)
        store = Store(self._plan.model_copy(deep=True), None if out is None else Path(out))

        def start() -> Runner:
            if scheduler:
                return Cluster(design.packer, scheduler)
            if workers > 1:
                return SeveralJobs(design.packer, workers)
            marker = store.folder and store.folder / ".running"
            return OneJob(design.packer, isolate, marker)

        with store.claimed(checks.flag("force", force)):
            if progress and self.notes:
                print(*self.notes, file=sys.stderr)
            with design.workspace.active(), ExitStack() as stack:
                design.follow_variables()
                runner = functools.cache(lambda: stack.enter_context(closing(start())))
                Execution(design, store, reuse, redone, progress, runner).complete()
            results = StudyResults(store, self._start_network)
            if out is not None and (unwritten := _write_report(results, store, force)):
                results.omissions.append(unwritten)
                if not progress:
                    warnings.warn(unwritten, stacklevel=2)
        return results

    def _digests_of(self, labels: Iterable[str]) -> set[str]:
        """Return the digests of the cells with these labels. A grid's name covers its points."""
        named: dict[str, set[str]] = {}
        for pair, cells in (*self._design.cells.items(), *self._design.trials.items()):
            points = self._plan.tasks[pair[0]].axes, self._plan.axes.get(pair[1], {})
            for label, axes in zip(pair, points, strict=True):
                for name in (label, label.removesuffix(f" {label_of(axes)}")):
                    named.setdefault(name, set()).update(cell.digest for cell in cells)
        return {x for label in labels for x in named[checks.choice("label to redo", label, named)]}

    def _start_network(self, task: str, seed: int) -> Evolvable:
        with self._design.workspace.active():
            setting = self._design.cells[task, self._plan.control][0].task.setting(seed)
            return start_of(setting.network, seed)


def _overridden(
    settings: dict[str, Any], /, add: object = None, **overrides: Any
) -> dict[str, Any]:
    """Return a file's settings with other values for some keys, and with more strategies."""
    settings = settings | overrides
    if add is None or not isinstance(own := settings.get("strategy", {}), dict):
        return settings
    if not isinstance(add, dict):
        raise InputError(f'add must give strategies by label, as in {{"GA": "ga"}}, not {add!r}.')
    if taken := sorted(own.keys() & add.keys()):
        raise InputError(f"The study already has a strategy {taken[0]!r}. Give another label.")
    return settings | {"strategy": own | add}


def _write_report(results: StudyResults, store: Store, force: bool) -> str:
    """Write the report, and return a sentence on anything that the folder could not take.

    Raising an error here would lose the results that are held only in memory.
    """
    assert store.folder
    store.save_plan()  # This also tries again to store any runs.
    if not (error := store.write_error):
        try:
            results.report(store.folder, force=force)
            return ""
        except OSError as raised:
            error = raised
    what = f"{several(store.unsaved, 'run')} and the report" if store.unsaved else "The report"
    return (
        f"{what} could not be written to {store.folder}: {error.strerror}. Mend that and run the "
        "study again, which does only the runs that are missing."
    )


def _callers() -> list[dict[str, Any]]:
    """Return the globals of the function that calls this one, and then those of its callers."""
    return [frame.f_globals for frame, _ in traceback.walk_stack(inspect.currentframe())][1:]


def _calling_modules() -> frozenset[str]:
    """Name the modules that make the study. An edit to its settings there need not redo a run."""
    return frozenset({"__main__", *(str(x.get("__name__")) for x in _callers())})


def _script_command(caller: dict[str, Any]) -> str:
    if caller.get("__name__") != "__main__" or not caller.get("__file__"):
        return ""
    spec = caller.get("__spec__")
    script = ["-m", spec.name] if spec else [Path(caller["__file__"]).name]
    return shlex.join(["python", *script, *sys.argv[1:]])


def _load_command(name: str, seeds: range, overrides: dict[str, Any]) -> str:
    """Return a command that repeats a loaded study, or "" if none can give the overrides."""
    if overrides.keys() <= {"seeds", "first_seed"}:
        file = shlex.quote(f"./{name}" if name.startswith("-") else name)
        return f"neuroevo study {file} --out again --seeds {len(seeds)} --first-seed {seeds[0]}"
    try:
        ast.literal_eval(repr(overrides))
    except (ValueError, SyntaxError):
        return ""
    call = f"Study.load({name!r}, **{overrides!r}).run('again')"
    return shlex.join(["python", "-c", f"from neuroevo_experiments import Study; {call}"])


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

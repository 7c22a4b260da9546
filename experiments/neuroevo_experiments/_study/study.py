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
    """Return the path of each built-in study's file, by the name that `Study.load` takes."""
    return {file.stem: file for file in sorted(Path(__file__).parents[1].glob("studies/*.toml"))}


class Study:
    """A comparison that runs every strategy on every task with every seed.

    The constructor checks all the settings, so that a mistake shows before any run. Call `run`
    to do the runs. The keywords are the keys of a study file, which `load` reads.

    Args:
        **settings: The keys below. Only `task` and `strategy` are required.

    Keyword Args:
        task: A list with a dictionary for each task. Its keys are listed further down.
        strategy: The strategies by their labels. Each is a registered name such as "pso", a
            text such as "my_module:Mine", a class, an object, or a dictionary with one of those
            under "kind" and the strategy's options beside it. In such a dictionary, "grid" and
            "tune" map options to lists of values: "grid" makes a strategy of each combination,
            and "tune" chooses one. If the strategy has a grid of cells, as MAP-Elites does, a
            name under "grid" that is not an option is a measure, as in `"x": [0, 100, 20]`.
        seeds: The number of runs of each strategy on each task. The default is 10.
        first_seed: The seed of the first run. The default is 0.
        budget: The evaluations that each run may use. By default each strategy has its own.
        total_steps: The steps of a simulator that each run may use.
        control: The label of the strategy that the others are tested against. The default is
            the first strategy.
        metric: What the strategies are compared by. The default is the first of these that a
            task has: a metric of its front or archive, the "evaluations" to a target or a
            success test, "test_score", "validation_score" and "train_loss". You may also name
            "weights", the number of links, or a measure. A measure whose name a column of the
            runs or of their summary already has, such as "steps", gets the column
            "measured_steps" there and in the histories, and `metric="steps"` finds it. A
            built-in metric keeps its name, so your own "weights" becomes "measured_weights".
            On a task with an archive, your own "coverage" becomes "measured_coverage". A
            strategy's history column that has a measure's name gets the prefix "strategy.".
        higher_is_better: Whether a higher value is better, if the metric is a measure. The
            default is False.
        target_loss, max_seconds: Limits that end a run early, as in `evolve`.
        timeout: The seconds after which a run is killed and counts as failed.
        tune_runs: The number of tuning runs that each tuned strategy gets on each task. The
            default is 36.
        curves: Further convergence figures for the report, as in
            `[{"y": "step size", "x": "seconds"}]`. See `plot_convergence` for "x" and "y".
        description: A text for the top of the report.
        paper: "gilt", "enzo" or "neat", which adds that paper's tables to the report.

    Attributes:
        seeds: The seeds of the reported runs, as a range.
        description: The text for the top of the report.
        notes: Warnings to read before you run the study, such as that it has too few seeds.

    **Every task** has exactly one of the keys `data`, `env` and `problem`. It may have these:

    - `name`: Its label, which by default is the name of its source. In a grid, a key in braces
      stands for its value, as in "size {size}".
    - `budget`, `budget_per_layer`, `total_steps`: Its own limit on a run's work. A task that
      gives any of the three takes none from the study. The second is multiplied by the number
      of layers of weights. It cannot go with `budget` or with `problem`.
    - `target_loss`, `max_seconds`, `timeout`: Values that replace the study's.
    - `bounds`: `[low, high]` for the genes. Every optimizer without bounds of its own takes
      them, even within another strategy.
    - `options`: Options for every strategy on this task.
    - `strategy`: Options for single strategies on this task, by their labels. The label of a
      grid of strategies covers the whole grid.
    - `grid`: Lists of values for any of the task's keys, or for a dotted key such as
      "problem_options.size". Each combination becomes a task.
    - `snapshots`: If True, the history gets each generation's test score, which is measured
      after the run.
    - `statistics`: If True, the history gets the population's "mean_loss" and "diversity".
    - `front`: How every strategy's front is judged. Its "objectives" are two or more measures
      to minimise, its "limits" give the highest allowed value of some measures, and its
      "reference" gives the worst value of each objective that is still of interest.
    - `archive`: How every strategy's archive is judged. Its "grid" gives `[low, high, cells]`
      for each measure, and its "worst_loss" is the loss of a network that is worth nothing.
      Its "centroids" is a number of cells to spread over many measures, and the grid then
      gives only `[low, high]`.

    A strategy takes any option of `front` or `archive` that it leaves out from the task, even
    within "layered", "cooperative" or a chain. Novelty search takes the grid's measures, or else
    the objectives, as its `behaviour`.

    **A task with data** has these keys:

    - `data`: A built-in data set's name, the path of a table relative to the study file, or a
      pair `(X, y)` of arrays or data frames.
    - `outputs`: The number of outputs. By default each class has one, and 1 gives two classes
      a single output.
    - `loss`, `batch_size`: As for `Classification` or `Regression`. By default the loss is "mse"
      on all training rows.
    - `test_fraction`, `validation_fraction`: The shares of all rows that training does not
      see, which are 0.2 and 0 by default. Both are stratified for classes.
    - `standardize`: Whether the training rows' statistics scale the inputs and any numeric
      targets. The default is True.
    - `target`, `task`, `drop`, `keep`, `sep`, `decimal`, `skip_rows`, `header`, `encoding`,
      `missing`, `sheet`: How to read your table, as the flags of `neuroevo train` with those
      names say. `task` also applies to arrays.

    **A task with an environment** has these keys:

    - `env`: A Gymnasium id such as "CartPole-v1" or "my_module:Mine-v0", "DoublePole", "Maze",
      or a function that makes an environment.
    - `env_options`: Keywords for the environment.
    - `episodes`, `test_episodes`: The episodes of one evaluation and of the test, which are 1
      and 100 by default.
    - `max_steps`, `normalize`, `training_options`, `compiled`: As for `Control`.
    - `recurrent`: If True, the network is an Elman network.

    Both kinds of task describe their network by `hidden`, the sizes of the hidden layers, which
    is `[20]` by default. They also take `Network`'s `activation`, `output`, `shortcuts`, `bias`,
    `init`, `init_scale` and `bits`. Functions are given by name, so one of your own needs a task
    with `problem`.

    **A task of your own** has these keys:

    - `problem`: A function from a seed to a `Setting`, or its name as in "my_module:my_task".
    - `problem_options`: Keywords for that function.

    >>> study = Study(seeds=2, budget=60, task=[{"data": "iris"}], strategy={"Swarm": "pso"})
    >>> study.run().runs[["task", "strategy", "seed", "evaluations"]]
       task strategy  seed  evaluations
    0  iris    Swarm     0           60
    1  iris    Swarm     1           60
    """

    def __init__(self, /, **settings: Any) -> None:
        self._prepare(settings, Workspace(Path.cwd(), leads=False))
        self._plan.command = _script_command(_callers()[1])

    @classmethod
    def load(cls, source: str | PathLike[str], /, **overrides: Any) -> Self:
        """Load a study from a TOML file, or a built-in study by its name.

        Args:
            source: The path of the file, or a name from `built_in_studies`. A module that the
                file names may lie beside the file.
            **overrides: Values that replace the file's top-level keys, as in `seeds=3`. The
                keyword `add` gives more strategies by their labels, which run beside the
                study's own. For a built-in study, their modules may lie in the current folder.

        Returns:
            The checked study, which has not run yet.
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
        """Do the study's runs. A run that fails is recorded with its error, and the others go on.

        Args:
            out: A folder that stores every run and gets the report. None writes nothing. A run
                that the folder already has is reused if its settings, data and code are the
                same and its replay agrees. A long run that was interrupted resumes from its
                checkpoint there.
            jobs: The number of worker processes, or -1 for one on each core.
            scheduler: The address of a Dask scheduler, whose workers then do the runs. None
                does them on this machine.
            progress: Whether to print a progress bar, and what is reused or redone, to standard
                error.
            reuse: Whether to keep stored runs without a replay, even if your code has changed.
            redo: The labels of strategies, tasks or whole grids whose runs are done again in
                any case.
            isolate: With one job, whether the runs get a worker process, so that a crash does
                not end the study. None gives one to tasks with a `timeout` or a `problem`, and
                to a run that killed your process last time. The other runs stay in this
                process, where your objects' side effects show.
            force: Whether the study's files may replace files of yours in `out` that have the
                same names.

        Returns:
            The `StudyResults`. If the disk fills, the study holds its runs in memory until
            there is room. If there is still none at the end, you get the results with a
            warning that names the folder.

        **The cost of replays.** No budget is charged for any of this work.

        - When a run ends, it stores samples of its loss, validation score, test score and start
          loss: two of each if they agree, and up to 16 if they vary. It stops sampling at 1.5%
          of the run's time, or at 15 ms for a run of under a second. One more evaluation samples
          any measures.
        - A replay that agrees makes one `Setting` and evaluates each number once, or about 20
          times if the number has unseeded noise.
        - A number that differs is evaluated up to 366 times, half of them on a new `Setting`,
          to rule out noise and chaos.
        - A strategy that is not built in repeats its quickest run whole, and the first 5% of the
          generations of each other run, but at least five. If it takes another path, it repeats
          those generations until two repeats differ, which shows that chance is the cause. It
          does so five times, or up to 100 times within five seconds.

        **When a checkpoint is dropped.** An unfinished run begins anew after a change to its
        settings, your code, a file that it read or a library's version, even with `reuse`. It
        also begins anew if the problem no longer gives a saved network's loss, if a strategy of
        your own does not repeat its first five generations, or if `redo` names it.

        **The time of a resumed run.** Its "seconds", its "cpu_seconds" and its `timeout` count
        the time up to the checkpoint and the time since. The first two leave out the saving.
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

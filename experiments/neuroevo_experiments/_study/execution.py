"""Doing what a study lacks: first the tuning, and then the runs with the settings that it chose."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator

from tqdm import tqdm

from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._results.tuning import best_trial
from neuroevo_experiments._study.design import Cell, Design
from neuroevo_experiments._study.options import described
from neuroevo_experiments._study.reuse import Reuse
from neuroevo_experiments._words import several
from neuroevo_experiments._workers.cluster import Cluster
from neuroevo_experiments._workers.jobs import Job
from neuroevo_experiments._workers.local import OneJob, SeveralJobs

Runner = OneJob | SeveralJobs | Cluster

_TIMED_OUT = "Timeout: stopped after"


class Execution:
    """Does the runs that a study's store lacks, and stores each as it ends.

    The caller must have claimed the store and made the design's workspace active.

    Args:
        reuse: Whether stored runs are reused without a replay.
        redone: The digests of the cells whose runs are all done again.
        runner: Returns the object that does the jobs, and the same one each time. It is called
            only if there is something to run or to replay.
    """

    def __init__(
        self,
        design: Design,
        store: Store,
        reuse: bool,
        redone: set[str],
        progress: bool,
        runner: Callable[[], Runner],
    ) -> None:
        self._design, self._store, self._plan, self._progress = design, store, store.plan, progress
        self._runner, self._reuse = runner, Reuse(design, store, self._replayed, reuse)
        self._redone, self._unfinished = redone, set[str]()

    def complete(self) -> None:
        """Do the tuning trials and the untuned runs, and then the runs with tuned settings."""
        for jobs in (self._untuned_and_trials(), self._tuned()):
            missing, news = self._reuse.missing(jobs, self._redone)
            self._plan.notes = self._reuse.notes
            self._store.save_plan()
            self._say(news)
            if missing:
                self._do(missing)
        if saved := self._store.checkpoints:  # Any others are of other settings or seeds.
            saved.keep_only(self._unfinished)
        if unused := self._store.count_unused():
            self._say([f"Ignoring {several(unused, 'stored run')} of other settings or seeds."])

    def cell(self, task: str, strategy: str) -> Cell:
        """Return the cell of a task and a strategy, with the settings that any tuning chose."""
        tuning = self._plan.tasks[task].tuning.get(strategy)
        return self._design.cells[task, strategy][(tuning and tuning.chosen) or 0]

    def _jobs(self, *, tuned: bool) -> Iterator[Job]:
        for task, strategy, seed in self._plan.run_keys():
            if ((task, strategy) in self._design.trials) == tuned:
                yield self.cell(task, strategy).job(seed)

    def _untuned_and_trials(self) -> Iterator[Job]:
        for (task, strategy), cells in self._design.trials.items():
            for seed in self._plan.tasks[task].tuning[strategy].seed_range:
                yield from (cell.job(seed) for cell in cells)
        yield from self._jobs(tuned=False)

    def _tuned(self) -> Iterator[Job]:
        """Choose each tuning's best trial, and yield its runs. The trials must have ended."""
        for name, task in self._plan.tasks.items():
            for label, tuning in task.tuning.items():
                tuning.chosen = best_trial(self._store, tuning)
                cell = self.cell(name, label)
                task.digests[label], task.strategies[label] = cell.digest, described(cell.strategy)
        yield from self._jobs(tuned=True)

    def _say(self, sentences: list[str]) -> None:
        if self._progress and sentences:
            print(*sentences, file=sys.stderr)

    def _put(self, name: str, record: Record) -> None:
        store, was_writable = self._store, not self._store.unsaved
        store.put(name, record)
        if store.unsaved or not record.network:
            self._unfinished.add(name)
        if was_writable and store.write_error:
            print(
                f"\nCannot write to {store.folder}: {store.write_error.strerror}. The study goes "
                "on, and holds its runs in memory until it can store them.",
                file=sys.stderr,
            )

    def _replayed(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, Record]]:
        outcomes, is_quiet = self._runner().outcomes(jobs), not self._progress
        yield from tqdm(outcomes, "Replaying", count, leave=False, unit="run", disable=is_quiet)

    def _do(self, jobs: list[Job]) -> None:
        runner = self._runner()
        if saved := self._store.checkpoints:
            jobs = [job._replace(slot=saved.slot(job.name)) for job in jobs]
        with tqdm(total=len(jobs), unit="run", disable=not self._progress, smoothing=0) as bar:
            for job, record in runner.outcomes(jobs):
                name = self._design.cell_of(job).labels["task"]
                task = self._plan.tasks[name]
                settings = {
                    **task.settings,
                    "budget": task.budget,
                    "strategy": repr(job.strategy),
                    "seed": job.seed,
                }
                if record.row.get("error", "").startswith(_TIMED_OUT):
                    # The worker of a resumed run knows only the part of the timeout that was left.
                    record.row["error"] = f"{_TIMED_OUT} {job.task.spec.timeout:g} s"
                self._put(job.name, dataclasses.replace(record, settings=settings))
                bar.set_postfix_str(f"tuning on {name}" if job.task.tunes else name, refresh=False)
                bar.update()

"""Deciding which stored runs still hold: first by their digests, and then by a replay."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.record import Record, versions_with
from neuroevo_experiments._study.design import Design
from neuroevo_experiments._tasks.run_replay import Replay
from neuroevo_experiments._words import listed, several
from neuroevo_experiments._workers.jobs import Job

_RELEASE = "neuroevo-toolkit"
_MOST_CAUSES = 5
_NOT_REPLAYED = "No replay has checked whether a task or a strategy has changed."


@dataclass
class Reuse:
    """Sorts jobs into those that the store has, and those to do. It judges each run once.

    A doubt is a sentence that says why a run may no longer hold. The runs with doubts are set
    aside together, and that set is judged again whenever runs are missing. So they come back if
    the change is undone. A place is "" for the current runs, or else names such a set.

    Attributes:
        do_replays: Does jobs, of which it is told the number, and gives each with its record.
        keeps_stale: Whether the user has given --reuse.
    """

    design: Design
    store: Store
    do_replays: Callable[[Iterable[Job], int], Iterable[tuple[Job, Record]]]
    keeps_stale: bool
    _judged: set[str] = field(default_factory=set)
    _overruled: Counter[str] = field(default_factory=Counter)
    # The doubts that replays have raised, by the place, "task" or "strategy", and the label.
    _findings: dict[tuple[str, str, str], str] = field(default_factory=dict)

    def missing(self, jobs: Iterable[Job], redone: set[str]) -> tuple[list[Job], list[str]]:
        """Return the jobs to do, and sentences on what is reused and what is redone.

        Args:
            redone: The digests of the cells whose runs the user wants done again.
        """
        new = {job.name: job for job in jobs if job.name not in self._judged}
        self._judged |= new.keys()
        asked = [name for name in new if name.partition("-")[0] in redone]
        self.store.retire(asked)
        wanted, outdated = dict(new), {}
        for place in ("", *self.store.earlier_sets()):
            doubts = self._doubts(place, new.values(), wanted) if wanted else {}
            for name in doubts.keys() & wanted.keys():
                if self.keeps_stale or not doubts[name]:
                    self.store.bring_back(place, wanted.pop(name).name)
                    self._overruled[doubts[name]] += 1
            if not place:
                outdated = {name: doubt for name, doubt in doubts.items() if name in wanted}
                self.store.set_aside(list(outdated))
        reused = len(new) - len(wanted)
        news = [f"Reusing {several(reused, 'stored run')}."] if reused else []
        news += [f"Redoing {several(len(asked), 'run')}, as asked."] if asked else []
        causes = Counter(doubt for name, doubt in outdated.items() if name in wanted)
        for doubt, n in causes.most_common(_MOST_CAUSES):
            news.append(
                f"{doubt} Redoing {several(n, 'run')}. If that cannot matter, give --reuse."
            )
        news += self._sort_checkpoints(new, wanted.keys() - asked)
        return list(wanted.values()), news + (self.notes if reused else [])

    def _sort_checkpoints(self, jobs: dict[str, Job], resumable: set[str]) -> list[str]:
        """Drop those of the jobs' checkpoints that may not be resumed, and say what becomes of all.

        --reuse keeps no checkpoint of other code, since that run would be a mixture of two.
        """
        if not (saved := self.store.checkpoints):
            return []
        for name in (saved.found & jobs.keys()) - resumable:
            saved.drop(name)
        causes = Counter[str]()
        for name in sorted(saved.found & resumable):
            doubt = "A checkpoint is damaged."
            if notes := saved.slot(name).notes():
                edits = jobs[name].sources.changes_since(notes["code"])
                doubt = f"There was a change to {listed(edits)}." if edits else ""
            if doubt:
                saved.drop(name)
            causes[doubt] += 1
        return [
            f"{doubt} Beginning {several(n, 'unfinished run')} anew."
            if doubt
            else f"Resuming {several(n, 'unfinished run')}."
            for doubt, n in causes.most_common(_MOST_CAUSES)
        ]

    @property
    def notes(self) -> list[str]:
        """Sentences for the report, on the runs that only --reuse has kept."""
        counts = sorted(x for x in self._overruled.items() if x[0])
        return [f"{x} {several(n, 'run', 'was were')} kept by --reuse." for x, n in counts]

    def _doubts(self, place: str, jobs: Iterable[Job], wanted: dict[str, Job]) -> dict[str, str]:
        """Return the doubt about each run that a place has, which is "" if the run holds.

        A change may show in the replay of only one run, so it outdates all the runs of its task
        or strategy in that place.
        """
        doubts, seconds, unedited = {}, {}, []
        for job in jobs:
            if (record := self.store.load(place + job.name)) and record.network:
                edits = job.sources.changes_since(record.code)
                if edits and record.versions.get(_RELEASE) == "0.2.0":
                    edits = ["how neuroevo digests your code"]
                edits += ["neuroevo's loss curves on noisy tasks"] * record.has_biased_history
                doubts[job.name] = f"There was a change to {listed(edits)}." if edits else ""
                if not edits:
                    unedited.append(job)
                    if self._needs_replay(job, record):
                        seconds[job.name] = record.row["seconds"]
        if self.keeps_stale or not any(job.name in wanted for job in unedited):
            return doubts | dict.fromkeys(seconds, _NOT_REPLAYED)
        # The quickest come first, so each strategy repeats its quickest run whole.
        due = sorted((x for x in unedited if x.name in seconds), key=lambda x: seconds[x.name])
        for job, found in self.do_replays(self._replays(place, due), len(due)) if due else ():
            if "error" in found.row:
                doubts[job.name] = f"A replay failed with {found.row['error'].rstrip('.')}."
            for kind, label in self.design.cell_of(job).labels.items():
                if kind in found.row:
                    doubt = f"The {kind} {label!r} has changed. {found.row[kind]}"
                    self._findings.setdefault((place, kind, label), doubt)
        return doubts | {
            job.name: doubt for job in unedited if (doubt := self._finding(place, job))
        }

    def _needs_replay(self, job: Job, record: Record) -> bool:
        """Say whether to replay a run. This release's built-in strategies on data need none."""
        is_built_in = job.task.data and self.design.cell_of(job).own_libraries is None
        return not is_built_in or record.versions.get(_RELEASE) != versions_with()[_RELEASE]

    def _replays(self, place: str, jobs: list[Job]) -> Iterator[Job]:
        """Yield each job with a replay as its work, unless an earlier replay has outdated it."""
        repeated = set()
        for job in jobs:
            if not self._finding(place, job) and (record := self.store.load(place + job.name)):
                cell = self.design.cell_of(job)
                whole = cell.labels["strategy"] not in repeated
                repeated.add(cell.labels["strategy"])
                yield job._replace(work=Replay(record, cell.own_libraries, whole))

    def _finding(self, place: str, job: Job) -> str:
        """Return what a replay has found of the job's task or strategy, or ""."""
        owners = self.design.cell_of(job).labels.items()
        return next(filter(None, (self._findings.get((place, *x)) for x in owners)), "")

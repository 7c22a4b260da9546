"""Deciding which stored runs still hold: first by their digests, and then by a replay."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from neuroevo_experiments._code.sources import changes_since
from neuroevo_experiments._results.folder import Store
from neuroevo_experiments._results.record import Record, versions_with
from neuroevo_experiments._study.design import Design
from neuroevo_experiments._tasks.run_replay import Replay
from neuroevo_experiments._words import listed, several
from neuroevo_experiments._workers.jobs import Job

_RELEASE = "neuroevo-toolkit"
# The verdicts under which a run is kept. Under --reuse, some are stale or lack their replay.
_REUSED = ("fresh", "stale", "unreplayed")
_MOST_CAUSES = 5


@dataclass
class Reuse:
    """Sorts jobs into those that the store has, and those to do. It judges each run once.

    A run that no longer holds is set aside, where it is found again if the change is undone.

    Attributes:
        do_replays: Does jobs, of which it is told the number, and gives each with its record.
        keeps_stale: Whether the user has given --reuse.
    """

    design: Design
    store: Store
    do_replays: Callable[[Iterable[Job], int], Iterable[tuple[Job, Record]]]
    keeps_stale: bool
    _verdicts: dict[str, str] = field(default_factory=dict)
    _told: Counter[str] = field(default_factory=Counter)
    _edited: set[str] = field(default_factory=set)
    _causes: Counter[str] = field(default_factory=Counter)
    # What replays have found: a sentence, by the runs' place, "task" or "strategy", and the label.
    _findings: dict[tuple[str, str, str], str] = field(default_factory=dict)
    _repeated_whole: set[tuple[str, str]] = field(default_factory=set)

    def missing(self, jobs: Iterable[Job], redone: set[str]) -> list[Job]:
        """The jobs to do. `redone` has the cells' digests whose runs the user wants done again."""
        verdicts = self._verdicts
        new = {job.name: job for job in jobs if job.name not in verdicts}
        verdicts |= {name: self._by_digests(job, redone) for name, job in new.items()}
        fresh = [job for name, job in new.items() if verdicts[name] == "fresh"]
        earlier_sets = self.store.earlier_sets()
        if causes := self._by_replay(fresh):
            self.store.set_aside_together(list(causes))
            verdicts |= dict.fromkeys(causes, "changed")
        for place in earlier_sets:
            if any(verdicts[name] not in _REUSED for name in new):
                self._bring_back(place, new.values())
        self._causes.update(why for name, why in causes.items() if verdicts[name] == "changed")
        return [job for name, job in new.items() if verdicts[name] not in _REUSED]

    def _by_digests(self, job: Job, redone: set[str]) -> str:
        """Give the verdict "asked", "absent", "fresh", "stale" or "edited", and move the files."""
        if job.name.partition("-")[0] in redone and self.store.folder:
            self.store.set_aside(job.name, for_good=True)
            return "asked"
        edits = {}
        for name in (job.name, *self.store.earlier(job.name)):
            if (record := self.store.load(name)) and record.network:
                edits[name] = self._edits(record, job)
                if not edits[name]:
                    return self._take(name, job, "fresh")
        if not edits:
            return "absent"
        self._edited.update(edits[latest := next(iter(edits))])
        if self.keeps_stale:
            return self._take(latest, job, "stale")
        self.store.set_aside(job.name)
        return "edited"

    def _take(self, name: str, job: Job, verdict: str) -> str:
        if name != job.name:
            self.store.bring_back(name, job.name)
        return verdict

    def _edits(self, record: Record, job: Job) -> list[str]:
        """The names of what has changed since the run was made."""
        biased = ["neuroevo's loss curves on noisy tasks"] if record.has_biased_history else []
        return changes_since(record.code, job.sources, self.design.workspace) + biased

    def _bring_back(self, place: str, jobs: Iterable[Job]) -> None:
        """Take the missing runs from a set that a replay once outdated, if that set holds again."""
        current = [
            x for x in jobs if (y := self.store.load(place + x.name)) and not self._edits(y, x)
        ]
        if wanted := [job for job in current if self._verdicts[job.name] not in _REUSED]:
            outdated = {} if self.keeps_stale else self._by_replay(current, place)
            for job in wanted:
                if job.name not in outdated:
                    verdict = "unreplayed" if self.keeps_stale else "fresh"
                    self._verdicts[job.name] = self._take(place + job.name, job, verdict)

    def _by_replay(self, jobs: list[Job], place: str = "") -> dict[str, str]:
        """Replay the runs in `runs/` or in a folder within it, and say why any no longer holds.

        A change may show in only one run, so it outdates all the runs of its task or strategy.
        """
        seconds, failures = {}, {}
        for job in jobs:
            record, cell = self._record(place, job), self.design.cell_of(job)
            is_built_in = job.task.data and cell.own_libraries is None
            if not is_built_in or record.versions.get(_RELEASE) != versions_with()[_RELEASE]:
                seconds[job.name] = record.row["seconds"]
        if self.keeps_stale:
            self._verdicts |= dict.fromkeys(seconds, "unreplayed")
            return {}
        # The quickest come first, so each strategy repeats its quickest run whole.
        due = sorted((x for x in jobs if x.name in seconds), key=lambda x: seconds[x.name])
        for job, found in self.do_replays(self._replays(place, due), len(due)) if due else ():
            if "error" in found.row:
                failures[job.name] = f"A replay failed with {found.row['error'].rstrip('.')}."
            for kind, label in self.design.cell_of(job).labels.items():
                if kind in found.row:
                    why = f"The {kind} {label!r} has changed. {found.row[kind]}"
                    self._findings.setdefault((place, kind, label), why)
        return failures | {job.name: why for job in jobs if (why := self._finding(place, job))}

    def _replays(self, place: str, jobs: list[Job]) -> Iterator[Job]:
        """Each job with a replay as its work, unless an earlier replay has already outdated it."""
        for job in jobs:
            if not self._finding(place, job):
                cell = self.design.cell_of(job)
                whole = (key := (place, cell.labels["strategy"])) not in self._repeated_whole
                self._repeated_whole.add(key)
                yield job._replace(work=Replay(self._record(place, job), cell.own_libraries, whole))

    def _record(self, place: str, job: Job) -> Record:
        record = self.store.load(place + job.name)
        assert record
        return record

    def _finding(self, place: str, job: Job) -> str:
        """What a replay has found of the job's task or strategy, or ""."""
        owners = self.design.cell_of(job).labels.items()
        return next(filter(None, (self._findings.get((place, *x)) for x in owners)), "")

    @property
    def stale_note(self) -> list[str]:
        """Sentences for the report, on the runs that only --reuse has kept."""
        counts, notes = Counter(self._verdicts.values()), []
        if counts["stale"]:
            notes.append(
                f"{several(counts['stale'], 'run', 'was were')} made before a change to "
                f"{listed(sorted(self._edited))}, and kept by --reuse."
            )
        if counts["unreplayed"]:
            notes.append(
                f"{several(counts['unreplayed'], 'run', 'was were')} kept by --reuse without a "
                "replay, which would show a change to a task or a strategy."
            )
        return notes

    def news(self) -> list[str]:
        """Sentences on the runs that have been judged since the last call."""
        counts, sentences = Counter(self._verdicts.values()) - self._told, []
        self._told += counts
        if reused := sum(counts[verdict] for verdict in _REUSED):
            sentences.append(f"Reusing {several(reused, 'stored run')}.")
        if counts["asked"]:
            sentences.append(f"Redoing {several(counts['asked'], 'run')}, as asked.")
        if counts["edited"]:
            sentences.append(
                f"Redoing {several(counts['edited'], 'run')} after a change to "
                f"{listed(sorted(self._edited))}. If that cannot matter, give --reuse."
            )
        for why, count in self._causes.most_common(_MOST_CAUSES):
            sentences.append(
                f"{why} Redoing {several(count, 'run')}. If that cannot matter, give --reuse."
            )
        self._causes.clear()
        return sentences + (self.stale_note if counts["stale"] or counts["unreplayed"] else [])

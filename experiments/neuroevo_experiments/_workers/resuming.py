"""Doing a job: from its checkpoint if that still holds, and else from its start."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neuroevo import Strategy
from neuroevo.workers import time_limit
from neuroevo_experiments._results.checkpoints import Slot
from neuroevo_experiments._results.record import Record, versions_with
from neuroevo_experiments._tasks.outcome import Outcome, Work, attempt
from neuroevo_experiments._tasks.run_replay import Replay
from neuroevo_experiments._tasks.saving import Saver, opening_of
from neuroevo_experiments._tasks.task import Task

Code = Callable[[], dict[str, str]]

# A run whose checkpoint is already past its timeout gets this long.
_MOMENT = 0.001


def do_job(
    work: Work,
    task: Task,
    strategy: Strategy[Any],
    seed: int,
    timeout: float | None,
    slot: Slot | None,
    code: Code,
) -> Record:
    """Do a run or a replay within its timeout, which counts a resumed run's earlier seconds too.

    If a resumed run fails before it is saved again, the checkpoint may be at fault, so the run
    begins anew. The file stays until that attempt is saved, in case the fault lies elsewhere.
    """

    def timed(work: Work, seconds_before: float = 0.0) -> Record:
        with time_limit(timeout and max(timeout - seconds_before, _MOMENT)):
            return attempt(work, task, strategy, seed)

    if slot is None or not isinstance(work, Outcome):
        return timed(work)
    if notes := slot.notes():
        if not (doubt := _doubt(notes, work, timed)):
            saver = Saver(slot, code, notes)
            record = timed(functools.partial(work, saver=saver), notes["seconds"])
            if saver.saves or not (doubt := record.row.get("error", "")):
                return replace(record, code=notes["code"])
        print(f"\n{work.label_with(seed)} begins anew. {doubt}", file=sys.stderr)
    return timed(functools.partial(work, saver=Saver(slot, code, {})))


def _doubt(notes: dict[str, Any], work: Outcome, timed: Callable[[Work], Record]) -> str:
    """Describe a change since the checkpoint that neither a digest nor its witness would show."""
    for name, version in versions_with(work.libraries).items():
        if (before := notes["versions"].get(name, version)) != version:
            return f"It was saved with {name} {before}, and now has {version}."
    if work.own_libraries is None:
        return ""
    return " ".join(timed(Replay(opening_of(notes), work.own_libraries, whole=False)).row.values())

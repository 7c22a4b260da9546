"""A checkpoint for a program that does many runs, and wants only the long ones kept."""

import functools
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.replay import draws_samples
from neuroevo.run.checkpoints.file import VERSION, Checkpoint
from neuroevo.run.checkpoints.known_code import Code
from neuroevo.run.checkpoints.snapshot import snapshot
from neuroevo.run.checkpoints.witness import renewed
from neuroevo.run.progress import Progress
from neuroevo.run.result import Result
from neuroevo.storage.archive import read_archive

_OWN_CHANCE = (
    "Its problem is noisy, and takes that chance from a generator of its own, which no checkpoint "
    "holds. Draw it from the run's generator, as Fitness(lambda network, rng: ...) does."
)


class Autosave:
    """A checkpoint that is written only once the run has proved long. Studies use it.

    Give an `Autosave` as the `checkpoint` of `evolve` if your program does many runs. A short run
    writes nothing, a run that cannot be saved goes on, and the time that saving takes is left out
    of the run's seconds. The run's end is not saved and the file is not locked. So your program
    must keep other runs away from the file, store the result, and delete the file.

    Args:
        path: The checkpoint file.
        seconds: The time before the first save, and the shortest time between two saves.
        resume: Whether to resume from the file if it exists. With False, the run begins anew, and
            its first save replaces the file.

    Attributes:
        saves: The number of times that the run has been saved.
        cpu_seconds: The processor time that saving took.
    """

    def __init__(self, path: str | PathLike[str], seconds: float = 3.0, resume: bool = True):
        self.path, self.seconds = Path(path), checks.number("seconds", seconds, at_least=0)
        self.resume = checks.flag("resume", resume)
        self.saves, self.cpu_seconds = 0, 0.0

    def notes(self, so_far: Result[Any]) -> dict[str, Any] | None:
        """Override this to store your own notes with each save.

        Args:
            so_far: The result of the run so far.

        Returns:
            A dict that JSON can hold, which is empty by default, or None to skip this save.
        """
        return {}

    def stored_notes(self) -> dict[str, Any]:
        """Return the notes in the file. Raise an InputError if the file is damaged."""
        with read_archive(self.path, "checkpoint", VERSION) as (header, _):
            return dict(header["notes"])

    def on_failure(self, error: Exception) -> None:
        """Warn that the run could not be saved. Override this to report the failure another way.

        Args:
            error: The first error that saving raised. Later errors in that run are not reported.
        """
        warnings.warn(f"The run is unharmed, but it could not be saved: {error}", stacklevel=1)


class AutosaveFile(Checkpoint):
    """The checkpoint of a call that was given an `Autosave`.

    Digesting a call takes as long as a short run, so that waits until the file is first used.
    """

    def __init__(self, autosave: Autosave, seed: int | None, *call: Any) -> None:
        self._set_up = functools.partial(super().__init__, autosave.path, *call)
        self.seed = seed
        self._autosave, self._resumes = autosave, autosave.resume and autosave.path.exists()
        self._has_failed = False

    @contextmanager
    def claimed(self) -> Iterator[None]:
        if self.is_for_caller:
            raise InputError(
                "AskTell saves every generation. Give a file's path as its checkpoint."
            )
        if self._resumes:
            self._set_up()
            self._check()
        yield

    def restore(self, so_far: Progress, start: Evolvable) -> bool:
        self._start = start
        has_ended = self._resumes and super().restore(so_far, start)
        if self._resumes:  # Checking the witness is no part of the search.
            so_far.run.journal.began = time.perf_counter() - so_far.columns["seconds"][-1]
        self._next_save = time.perf_counter() + self._autosave.seconds
        return has_ended

    def is_due(self, so_far: Progress) -> bool:
        is_time = time.perf_counter() >= self._next_save
        return is_time and bool(so_far.run.remaining) and not so_far.run.journal.cut_short

    def save(self, so_far: Progress) -> None:
        began, began_cpu = time.perf_counter(), time.process_time()
        try:
            self._save(so_far)
        except Exception as error:
            if not self._has_failed:
                self._autosave.on_failure(error)
            self._has_failed = True
        took = time.perf_counter() - began
        self._next_save = began + took + max(self._autosave.seconds, 20 * took)
        so_far.run.journal.began += took
        self._autosave.cpu_seconds += time.process_time() - began_cpu

    def _save(self, so_far: Progress) -> None:
        if (notes := self._autosave.notes(so_far.result())) is None:
            return
        if so_far.run.problem.noisy and not draws_samples(so_far.run.problem):
            # Resuming would change such a run's path, and so would scoring a witness.
            raise InputError(_OWN_CHANCE)
        if not hasattr(self, "_code"):
            self._set_up()
            self._code = Code(self._arguments, self._start, [so_far.state, so_far.learned])
        part, arrays = snapshot(so_far, so_far.state, self._code)
        self._witness = renewed(self._witness, so_far)
        self._write(so_far, part | {"notes": notes}, arrays, end=None)
        self._autosave.saves += 1

    def keep_last_whole_step(self, so_far: Progress) -> None:
        """Do nothing, since the end is not saved."""

    def save_end(self, so_far: Progress) -> None:
        """Do nothing, since the caller stores the result."""

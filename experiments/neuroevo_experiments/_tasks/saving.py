"""What a study keeps in a run's checkpoint, beside the run itself."""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo import Autosave, InputError, Result
from neuroevo_experiments._results.checkpoints import Slot
from neuroevo_experiments._results.record import Record, processor

# A strategy of the user's repeats all but the last of these generations before its run is resumed.
_OPENING = 6


class Saver(Autosave):
    """Saves one attempt at a run, with what it takes to judge the checkpoint later.

    Args:
        code: Returns the digests of the user's code, and of the files that it has read so far.
        earlier: The notes of the checkpoint to resume; or nothing, to begin anew.
    """

    def __init__(
        self, slot: Slot, code: Callable[[], dict[str, str]], earlier: dict[str, Any]
    ) -> None:
        super().__init__(slot.file, slot.seconds, resume=bool(earlier))
        self._token, self._code, self._earlier = slot.token, code, earlier
        self._label, self._versions, self._began = "", dict[str, str](), 0.0
        self._takes_snapshots = False

    def begin(self, label: str, versions: dict[str, str], takes_snapshots: bool) -> None:
        """Start the processor's clock, and note the run's label and its libraries' versions."""
        self._label, self._versions, self._began = label, versions, time.process_time()
        self._takes_snapshots = takes_snapshots

    def spent(self) -> float:
        """Return the processor's seconds in this attempt and the earlier ones, without saving."""
        earlier: float = self._earlier.get("cpu_seconds", 0.0)
        return earlier + time.process_time() - self._began - self.cpu_seconds

    def notes(self, so_far: Result[Any]) -> dict[str, Any] | None:
        if not self._token.exists():
            return None
        if self._takes_snapshots:
            raise InputError("Its task takes snapshots, which are held in memory until the end.")
        return {
            "seconds": so_far.seconds,
            "cpu_seconds": self.spent(),
            "opening": [repr(x) for x in so_far.history["loss"][:_OPENING].tolist()],
            "code": self._earlier.get("code", {}) | self._code(),
            "versions": self._versions,
            "processor": processor(),
        }

    def on_failure(self, error: Exception) -> None:
        print(f"\n{self._label} goes on, but could not be saved. {error}", file=sys.stderr)


def opening_of(notes: dict[str, Any]) -> Record:
    """Return a checkpoint's first generations as a record, for a `Replay` of its strategy."""
    return Record(
        {"train_loss": math.nan},
        {"loss": np.array(notes["opening"], float)},
        versions=notes["versions"],
        restorable=False,
        processor=notes["processor"],
    )

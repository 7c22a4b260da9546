"""`TensorBoard`, the callback that shows a run in TensorBoard while it goes on."""

import os
import time
import warnings
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.run.history import History
from neuroevo.run.result import Result

_FLUSH_SECONDS = 1.0


class TensorBoard:
    """A callback that logs every column of the history, for `tensorboard --logdir FOLDER`.

    New entries are written once a second, and when the run ends. The last entry holds the reported
    loss. No thread is started, and the file is open only while entries are written. The callback
    needs the package `tensorboard`, but neither PyTorch nor TensorFlow.

    Args:
        folder: The folder for one run's log. A later run in that folder takes the earlier one's
            place in TensorBoard. So a run that is resumed from a checkpoint shows as one unbroken
            curve.
        x: The column for the horizontal axis: "evaluations", a simulator's "steps", or the "rows"
            read from a table.
    """

    def __init__(self, folder: str | PathLike[str], x: str = "evaluations") -> None:
        if not find_spec("tensorboard"):
            raise InputError("Logging for TensorBoard needs it: pip install '.[tensorboard]'.")
        if not isinstance(folder, str | PathLike) or "://" in str(folder):
            raise InputError(f"TensorBoard needs a local folder, such as 'runs/a', not {folder!r}.")
        self.folder = Path(folder).absolute()
        self.x = checks.choice("x", x, ("evaluations", "steps", "rows"))
        self._begin()

    def _begin(self) -> None:
        self._history: History | None = None
        self._file: Path | None = None
        self._logged_losses = np.empty(0, np.float32)
        self._next_write, self._has_written, self._has_warned = 0.0, False, False

    def __call__(self, so_far: Result[Any]) -> None:
        """Write the history's new entries, if a second has passed since the last write.

        Args:
            so_far: The result after the latest generation.
        """
        self._history = so_far.history
        if time.monotonic() >= self._next_write:
            self._write(so_far.history)

    def on_run_end(self, result: Result[Any] | None) -> None:
        """Write the remaining entries, and get ready for another run.

        Args:
            result: The final result, or None if the run ended with an error.
        """
        try:
            if result:
                self._write(result.history)
            elif self._history and self._has_written:
                self._write(self._history)
        finally:
            self._begin()

    def _write(self, history: History) -> None:
        """Write the new entries. A failure is an error at the first write, and later a warning."""
        if self.x not in history or not history[self.x][-1]:
            raise InputError(f"This run counts no {self.x}. Log against x='evaluations'.")
        try:
            self._append(history)
            self._has_written = True
        except OSError as error:
            if not self._has_written:
                raise InputError(
                    f"TensorBoard's log cannot be written in {self.folder}: {error.strerror}. Give "
                    "a folder that you can write to."
                ) from None
            self._file = None  # It may end in half a record, so the next try begins another.
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(f"The run is unharmed, but was not logged: {error}", stacklevel=1)
        self._next_write = time.monotonic() + _FLUSH_SECONDS

    def _append(self, history: History) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        with np.errstate(over="ignore"):  # TensorBoard's numbers are float32.
            columns = {name: history[name].astype(np.float32) for name in history}
        at, seconds, now = np.nan_to_num(history[self.x]), history["seconds"], time.time()
        began, first, opening = now - seconds[-1], len(self._logged_losses), []

        def restart_at(step: float) -> Any:
            """Return the event that makes TensorBoard forget all that it has from a step on."""
            return Event(wall_time=now, step=int(step), session_log={"status": SessionLog.START})

        if self._file is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = self.folder / f"events.out.tfevents.{now:.6f}.{os.getpid()}"
            first, opening = 0, [Event(wall_time=now, file_version="brain.Event:2"), restart_at(0)]
        elif len(changed := np.flatnonzero(columns["loss"][:first] != self._logged_losses)):
            # At its end, a run measures its last loss again.
            first = int(np.searchsorted(at, at[changed[0]]))
            opening = [restart_at(at[first])]
        with self._file.open("ab") as file:
            writer = RecordWriter(file)
            for event in opening:
                writer.write(event.SerializeToString())
            for row in range(first, history.generations):
                event = Event(wall_time=began + seconds[row], step=int(at[row]))
                for name, column in columns.items():
                    if (value := column.item(row)) == value:  # NaN stands for no value.
                        event.summary.value.add(tag=name, simple_value=value)
                writer.write(event.SerializeToString())
        self._logged_losses = columns["loss"]

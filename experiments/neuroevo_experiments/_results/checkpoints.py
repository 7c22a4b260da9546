"""The checkpoints of a study's unfinished runs, in its folder `runs/unfinished/`."""

import secrets
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo import Autosave, InputError

#: A run is first saved after this time, and then about as often.
SECONDS = 3.0


class Slot(NamedTuple):
    """Where a worker keeps one run.

    Attributes:
        token: A file with a random name, which is there while the study runs. A worker that does
            not see it has another disk, or has outlived its study, and leaves `file` alone.
    """

    file: Path
    token: Path
    seconds: float

    def notes(self) -> dict[str, Any]:
        """Return what the study noted in the run's checkpoint; nothing if there is no sound one."""
        with suppress(InputError, OSError):
            if self.token.exists():
                return Autosave(self.file).stored_notes()
        return {}


class Checkpoints:
    """A study's view of the checkpoints, while it holds the folder. Faults of the disk are ignored.

    Attributes:
        found: The names of the runs that had a checkpoint at the start, and still have.
    """

    def __init__(self, study: Path) -> None:
        self._folder = study.absolute() / "runs" / "unfinished"
        self._token = self._folder / f".{secrets.token_hex(8)}"
        self.found = {file.name for file in self._folder.glob("*.npz")}
        self.keep_only(self.found)
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            self._token.touch()

    def slot(self, name: str) -> Slot:
        return Slot(self._folder / name, self._token, SECONDS)

    def drop(self, name: str) -> None:
        self.found.discard(name)
        with suppress(OSError):
            (self._folder / name).unlink()

    def keep_only(self, names: Container[str]) -> None:
        """Delete the other checkpoints, any token, and what killed writers have left."""
        for file in self._folder.glob("*"):
            if file.name not in names and (file.suffix == ".npz" or file.name.startswith(".")):
                self.drop(file.name)

    def close(self) -> None:
        """Stop any further saves, and remove the folder if it is empty."""
        with suppress(OSError):
            self._token.unlink(missing_ok=True)
            self._folder.rmdir()

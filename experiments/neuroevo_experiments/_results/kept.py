"""A run's front or archive as a study stores it, and the numbers by which a task judges one."""

import hashlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuroevo import Archive, Evolvable, Floats, Front, InputError, Members, Network, load

#: A task's keys, and a result's attributes, that hold many networks.
KEYS = ("front", "archive")
#: The folder, within `runs/`, of the files that hold the members' networks.
FOLDER = "members"
_KINDS = {kind.__name__: kind for kind in (Front, Archive, Members)}


def metrics_given(settings: Mapping[str, Any]) -> list[str]:
    """List the metrics that a task's `front` and `archive` give, the default first.

    Higher is better in each. On a task with data, "test_" may stand before those that use the loss.
    """
    front, archive = (settings.get(key) or {} for key in KEYS)
    has = {"hypervolume": "reference" in front, "qd_score": "worst_loss" in archive}
    names = [name for name in has if has[name]]
    tested = [f"test_{name}" for name in names if settings.get("data") is not None]
    return [*tested, *names, *["coverage"] * bool(archive)]


def measures_named(settings: Mapping[str, Any]) -> list[str]:
    """List the measures of the grid of a task's archive, or else the objectives of its front."""
    front, archive = (settings.get(key) or {} for key in KEYS)
    return list(archive.get("grid") or front.get("objectives", ()))


@dataclass(frozen=True)
class Kept:
    """A front or an archive. Its networks have a file of their own, which no report opens.

    Attributes:
        kind, settings: Its class's name, and the arguments for an empty one.
        file: The name of that file, which is a digest of its content.
        measures: The members' numbers by name, each (members,).
        content: The file's bytes, until they are written.
    """

    kind: str
    settings: dict[str, Any]
    file: str
    measures: dict[str, Floats]
    content: bytes = b""

    @classmethod
    def of(cls, members: Members) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            members.save(path := Path(folder, "members.npz"))
            content = path.read_bytes()
        name = f"{hashlib.sha256(content).hexdigest()[:24]}.npz"
        return cls(type(members).__name__, members.settings(), name, members.measures, content)

    def numbers(self) -> Any:
        """Return the front or archive for a figure, with a blank network for each member."""
        losses = self.measures["loss"]
        blanks = [Network([1, 1], weights=np.zeros(2))] * len(losses)
        return _KINDS[self.kind](**self.settings).added(Members(blanks, losses, self.measures))

    def whole(self, study: Path | None, like: Evolvable | None) -> Any:
        """Return the front or archive with its networks, from memory or the study's folder."""
        if self.content or study is None:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, self.file)).write_bytes(self.content)
                return load(path, like)
        if not (path := study / "runs" / FOLDER / self.file).is_file():
            raise InputError(f"{path}, with the members' networks, is gone. Redo the run.")
        return load(path, like)

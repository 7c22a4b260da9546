"""Telling the files that a report wrote from the user's, which are never replaced unasked."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from neuroevo import InputError
from neuroevo_experiments._files import write_file
from neuroevo_experiments._words import listed

_INDEX = ".report.json"
# Releases 0.1.0 and 0.2.0 listed the names of their tables and figures here, without digests.
_FORMER_INDEX = ".report-files"
# Each main file's name, with some text that the file always holds.
_MAIN_FILES = {
    "runs.csv": b"task,strategy,seed,",
    "summary.csv": b"task,strategy,runs,",
    "report.html": b'<h2 id="reproduce">',
}
_SUFFIXES = {"tables": (".md", ".tex", ".csv"), "figures": (".png", ".pdf", ".svg")}


class ReportFiles:
    """The files of a report in a folder, whose index holds a digest of each file that it wrote.

    Any other file is the user's, and so is a file that the user has edited since.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_known = folder, True
        try:
            index = json.loads((folder / _INDEX).read_bytes())
            self._digests = {name: list(index[name]) for name in self._present() if name in index}
        except (OSError, ValueError, TypeError):
            self._is_known = _holds_study(folder) or (folder / _FORMER_INDEX).is_file()
            self._digests = {name: [self._digest(name)] for name in self._unindexed()}

    def _present(self) -> list[str]:
        """List the folder's files whose names a report might use."""
        names = list(_MAIN_FILES)
        for place, suffixes in _SUFFIXES.items():
            files = sorted(self._folder.glob(f"{place}/*"))
            names += [f"{place}/{x.name}" for x in files if x.suffix in suffixes]
        return [name for name in names if (self._folder / name).is_file()]

    def _unindexed(self) -> list[str]:
        """List the report's files in a folder that has no digests, as earlier releases left it."""
        stems = []
        with suppress(OSError):
            stems = (self._folder / _FORMER_INDEX).read_text("utf-8", "replace").splitlines()
        return [
            name
            for name in (self._present() if self._is_known else [])
            if (
                _MAIN_FILES[name] in (self._folder / name).read_bytes()
                if name in _MAIN_FILES
                else Path(name).stem in stems
            )
        ]

    def _digest(self, name: str) -> str:
        return _digest_of((self._folder / name).read_bytes())

    def _theirs(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._digest(name) not in self._digests.get(name, ())]

    def check_before_runs(self) -> None:
        """Refuse a folder in which a study might replace a file of the user's.

        The results decide the names of tables and figures, so in a new folder all such files count.
        """
        present = self._present()
        if self._is_known:
            present = [x for x in present if x in _MAIN_FILES or x in self._digests]
        theirs = self._theirs(present)
        if (self._folder / "study.json").exists() and not _holds_study(self._folder):
            theirs.append("study.json")
        self._refuse(theirs)

    def _refuse(self, theirs: list[str]) -> None:
        if theirs:
            raise InputError(
                f"{self._folder} holds {listed(theirs)}, which you wrote or edited, and which a "
                "study's files could replace. Move what you want to keep, give another folder, or "
                "give --force (force=True in Python)."
            )

    def save_index(self) -> None:
        """Store the digests, and delete the index of an earlier release."""
        write_file(self._folder / _INDEX, json.dumps(self._digests, indent=1).encode())
        (self._folder / _FORMER_INDEX).unlink(missing_ok=True)

    def replace(self, files: Mapping[str, bytes], force: bool) -> None:
        """Write a report's files, given by name, and delete the others of the last report."""
        digests = {name: [_digest_of(content)] for name, content in files.items()}
        outdated = self._digests.keys() - files.keys()
        # A write may be cut short, so until the end a file may hold the old or the new content.
        for name, new in digests.items():
            self._digests[name] = self._digests.get(name, []) + new
        if not force:
            self._refuse(self._theirs(x for x in self._present() if x in self._digests))
        self.save_index()
        for name in outdated:
            (self._folder / name).unlink()
        for name, content in files.items():
            write_file(self._folder / name, content)
        self._digests = digests
        self.save_index()


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _holds_study(folder: Path) -> bool:
    """Say whether the folder is a study's. Its runs show that even if study.json is damaged."""
    with suppress(OSError):
        if b'"neuroevo study"' in (folder / "study.json").read_bytes():
            return True
    return any(folder.glob(f"runs/{'[0-9a-f]' * 24}-*.npz"))

"""The digests that tell whether a checkpoint belongs to a call."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.base.options import option_names
from neuroevo.base.tags import first_options, later_options
from neuroevo.problems.base import Problem
from neuroevo.problems.learning import learns
from neuroevo.storage.digests import IGNORED, fingerprint
from neuroevo.storage.migrations import version_1_fingerprints


class Settings:
    """Digests of a call's strategy, network and problem.

    A user's problem counts by its constructor's arguments, which may only name its data, as a path
    does. So the data that the problem holds counts too. An attribute that changes during the run
    is taken for a tally, and stops counting.
    """

    def __init__(self, strategy: object, network: object, problem: Problem) -> None:
        self._parts = {"strategy": strategy, "network": network, "problem": problem}
        self._digests = {name: fingerprint(part) for name, part in self._parts.items()}
        self._problem, self._held = problem, _held_by(problem)
        self._held_digests = {name: fingerprint(value) for name, value in self._held.items()}

    def current(self) -> dict[str, Any]:
        """Return the digests for the file, without those of attributes that have changed."""
        for name, digest in list(self._held_digests.items()):
            value = getattr(self._problem, name, None)
            frozen = isinstance(value, np.ndarray) and not value.flags.writeable
            if not (frozen and value is self._held[name]) and fingerprint(value) != digest:
                del self._held_digests[name]
        return {**self._digests, "held": self._held_digests}

    def changed_from(self, stored: Mapping[str, Any]) -> list[str]:
        """Return the names of the parts that differ from a file's.

        From now on, an attribute of the problem counts only if the file has a digest of it too.
        """
        changed = [
            name
            for name, digest in self._digests.items()
            if stored[name] != digest
            and stored[name] not in version_1_fingerprints(self._parts[name])
        ]
        if "held" in stored:
            own, theirs = self._held_digests, stored["held"]
            self._held_digests = {name: x for name, x in own.items() if name in theirs}
            differing = [name for name, x in self._held_digests.items() if theirs[name] != x]
            if differing and "problem" not in changed:
                changed.append(f"problem (its {' and '.join(differing)} changed)")
        return changed


def _held_by(problem: Problem) -> dict[str, Any]:
    """Return the attributes that count besides the constructor's arguments.

    They are the options of the problem's base class, any problems within it, and, if one of its
    arguments names a file, its arrays.
    """
    kind = type(problem)
    held = {"learned": problem.learned} if learns(problem) else {}
    inherited, own = {*first_options(kind), *later_options(kind)}, set(option_names(kind)) | IGNORED
    attributes = vars(problem)
    reads = any(_is_file(value) for name, value in attributes.items() if name.lstrip("_") in own)
    for name, value in attributes.items():
        is_array = isinstance(value, np.ndarray) or hasattr(value, "to_numpy")
        is_option = name in inherited and not callable(value)
        if name not in own and (is_option or isinstance(value, Problem) or (is_array and reads)):
            held[name] = value
    return held


def _is_file(value: object) -> bool:
    """Say whether the value names a file or a folder, or is a list of such names."""
    if isinstance(value, list | tuple):
        return bool(value) and _is_file(value[0])
    return isinstance(value, str | os.PathLike) and os.path.exists(value)  # noqa: PTH110

"""What tells one call's checkpoint from another's."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.base.options import option_names
from neuroevo.base.tags import first_options, later_options
from neuroevo.problems.base import Problem
from neuroevo.problems.learning import learns
from neuroevo.storage.fingerprint import IGNORED, fingerprint
from neuroevo.storage.migrations import version_1_fingerprints


class Settings:
    """Digests of a call's strategy, network and problem.

    A user's problem counts by its constructor's arguments, which may only name its data, as a path
    does. So what it holds counts too, unless it proves to be a tally by changing during the run.
    """

    def __init__(self, strategy: object, network: object, problem: Problem) -> None:
        self._parts = {"strategy": strategy, "network": network, "problem": problem}
        self._digests = {name: fingerprint(part) for name, part in self._parts.items()}
        self._problem, self._held = problem, _held_by(problem)
        self._held_digests = {name: fingerprint(value) for name, value in self._held.items()}

    def current(self) -> dict[str, Any]:
        """As plain values, for the file."""
        for name, digest in list(self._held_digests.items()):
            value = getattr(self._problem, name, None)
            frozen = isinstance(value, np.ndarray) and not value.flags.writeable
            if not (frozen and value is self._held[name]) and fingerprint(value) != digest:
                del self._held_digests[name]
        return {**self._digests, "held": self._held_digests}

    def changed_from(self, stored: Mapping[str, Any]) -> list[str]:
        """The parts that differ. Only what the file also holds of the problem counts from now."""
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
    """Its base class's options and any inner problems; and its arrays, if it is given a file."""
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
    """Or a folder, or a list of either."""
    if isinstance(value, list | tuple):
        return bool(value) and _is_file(value[0])
    return isinstance(value, str | os.PathLike) and os.path.exists(value)  # noqa: PTH110

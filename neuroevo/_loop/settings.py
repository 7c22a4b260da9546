"""What tells one call's checkpoint from another's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo._options import option_names
from neuroevo._problems.base import Problem
from neuroevo._problems.learning import LearningProblem
from neuroevo._storage.fingerprint import IGNORED, fingerprint, fingerprint_of_attributes
from neuroevo._stored import declaration, first_options, later_options


class Settings:
    """Digests of a call's strategy, network and problem.

    A user's problem counts by its constructor's arguments, which may only name its data, as a path
    does. So the arrays and problems that it holds count too, unless they prove to be caches or
    tallies by changing during the run.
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
            and stored[name] != fingerprint_of_attributes(self._parts[name])
        ]
        if "held" in stored:
            own, theirs = self._held_digests, stored["held"]
            self._held_digests = {name: x for name, x in own.items() if name in theirs}
            differs = any(theirs[name] != x for name, x in self._held_digests.items())
            if differs and "problem" not in changed:
                changed.append("problem")
        return changed


def _held_by(problem: Problem) -> dict[str, Any]:
    held = {"learned": problem.learned} if isinstance(problem, LearningProblem) else {}
    if declaration(type(problem)):
        return held
    inherited = first_options(type(problem)) | set(later_options(type(problem)))
    own = set(option_names(type(problem))) | IGNORED
    for name, value in vars(problem).items():
        is_data = isinstance(value, np.ndarray | Problem) or hasattr(value, "to_numpy")
        is_option = name in inherited and not callable(value)
        if name not in own and (is_data or is_option):
            held[name] = value
    return held

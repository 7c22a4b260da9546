"""The scores that `AskTell` was told since its checkpoint's last whole generation."""

from typing import Any

import numpy as np

from neuroevo.models.population import Population
from neuroevo.problems.scores import Scores
from neuroevo.storage.digests import fingerprint


class Told:
    """A resumed run asks for the same populations again, and gets their scores from here.

    Attributes:
        entries: For each population that was asked for, its digest and any scores, as JSON.
    """

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self.entries, self._next, self._digest = entries, 0, ""

    @property
    def was_asked(self) -> bool:
        """Whether an earlier process asked for the population that `recall` did not know."""
        return self._next < len(self.entries)

    def recall(self, population: Population) -> Scores | None:
        """Return the scores of the run's next population, or None if none were told."""
        self._digest = fingerprint([x.weights for x in population], population.rng)
        if self.was_asked and self.entries[self._next]["digest"] != self._digest:
            del self.entries[self._next :]  # Other limits, or another processor, lead elsewhere.
        if not (self.was_asked and "losses" in (entry := self.entries[self._next])):
            return None
        self._next += 1
        measures = {name: np.array(x) for name, x in entry["measures"].items()}
        failed = dict(entry["failed"])
        return Scores(np.array(entry["losses"]), entry["work"], measures=measures, failed=failed)

    def note(self, scores: Scores | None) -> None:
        """Keep the scores of the population last given to `recall`, or that it was asked for."""
        entry: dict[str, Any] = {"digest": self._digest}
        self.entries[self._next :] = [entry]
        if scores is not None:
            entry["losses"], entry["failed"] = scores.losses.tolist(), list(scores.failed.items())
            entry["measures"] = {name: x.tolist() for name, x in scores.measures.items()}
            entry["work"] = {name: int(x) for name, x in (scores.work or {}).items()}
            self._next += 1

    def forget_used(self) -> None:
        """Drop the scores that the run has had, once a whole generation is saved with them."""
        del self.entries[: self._next]
        self._next = 0

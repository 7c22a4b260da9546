"""The desk at which a run, in a thread of its own, waits for the caller of `AskTell`."""

import functools
import queue
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.models.population import Population
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.fitness import Fitness
from neuroevo.problems.scores import Scores
from neuroevo.run.checkpoints.file import Checkpoint
from neuroevo.run.progress import Progress


class Closed(BaseException):
    """Raised within the run when its caller has left. No strategy should catch it."""


class Desk:
    """A batched fitness function that hands each population to another thread, and waits.

    Only one of the two threads works at a time, so neither needs a lock.

    Attributes:
        is_callers_turn: Set while the run waits for scores, and once it has ended.
        offered: The population that waits for its scores, or None once the run has ended.
        was_asked: Whether the caller has had that population, maybe in an earlier process.
        errand: A call that the run wants made in the caller's thread, in place of any scores.
        replies: Takes the caller's `Scores`, an errand's future, or None to close the run.
        is_closed: Whether the caller has left.
    """

    so_far: Progress

    def __init__(self) -> None:
        self.is_callers_turn, self.was_asked = threading.Event(), False
        self.offered: Population | None = None
        self.errand: Callable[[], object] | None = None
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.is_closed = False
        self._saved: Checkpoint | None = None

    def serve(
        self,
        so_far: Progress,
        saved: Checkpoint | None,
        holding: ExitStack,
        hold: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        """Serve this run. While the caller works, `holding` is closed, and `hold` then fills it."""
        self.so_far, self._saved, self._holding, self._hold = so_far, saved, holding, hold

    def __call__(self, population: Population) -> Any:
        if self.is_callers_turn.is_set():
            return np.full(len(population), np.nan)  # A result asks for losses that nobody told.
        saved, self.was_asked = self._saved, False
        if saved:
            if known := saved.told.recall(population):
                return known
            self.was_asked = saved.told.was_asked
            if saved.told.entries:
                saved.amend(self.so_far)
        self._holding.close()
        self.offered, paused = population, time.perf_counter()
        scores: Scores = self._reply()
        self.so_far.run.journal.began += time.perf_counter() - paused
        self._holding.enter_context(self._hold())
        if saved:
            saved.told.note(scores)
        return scores

    def _reply(self) -> Any:
        self.is_callers_turn.set()
        if (reply := self.replies.get()) is None:
            raise Closed
        return reply

    def in_callers_thread(self, function: Callable[[Any], object], argument: Any) -> object:
        """Have the caller make a call, since a window or a database may belong to its thread."""
        if self.is_closed:
            return function(argument)
        self.errand = functools.partial(function, argument)
        return self._reply().result()

    def note_asked(self) -> None:
        """Note that the caller has the population, so that a later process may tell its scores."""
        if self._saved and not self.was_asked:
            self._saved.told.note(None)
            self._saved.amend(self.so_far)
        self.was_asked = True


@stored("AskTell")
class ByCaller(Fitness):
    """The problem of an `AskTell`, whose function is a `Desk`."""

    def __init__(self, noisy: bool) -> None:
        self.desk = Desk()
        super().__init__(self.desk, noisy=noisy, batched=True)

    def runs_users_code(self, network: Evolvable) -> bool:
        """Answer no, since each check of the user's code would cost the user a game."""
        return False

    def __repr__(self) -> str:
        return "<AskTell>"

"""`AskTell`: a run whose loop is the user's own."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from os import PathLike
from typing import Any, Generic, Self

from numpy.typing import ArrayLike

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.checks import InputError
from neuroevo.models.population import Population
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.scores import Scores, told_scores
from neuroevo.run.desk import ByCaller, Closed, Desk
from neuroevo.run.evolve import checked_callbacks, evolve
from neuroevo.run.loop import Callback
from neuroevo.run.registry import StrategyLike
from neuroevo.run.result import Result, Status
from neuroevo.run.state import N


class AskTell(Generic[N]):
    """A run inside your own loop: `ask` gives you a population, and you `tell` the run its losses.

    It takes every strategy that needs only losses. The result is the one that `evolve` would give
    with a `Fitness` that returned the same losses. Use it in a `with` block, or call `close`.

    Args:
        strategy: A strategy, an optimizer, or a registered name such as "neat".
        network: The network to evolve, which gives the numbers of inputs and outputs.
        budget: The most evaluations to use. None means what it does for `evolve`.
        seed: The seed that fixes the start weights and the search. None draws one.
        noisy: Whether one network can get different losses, as in a game with random levels. Each
            population then has a generator, `rng`, from which to draw its game. Otherwise `rng` is
            None.
        checkpoint: A file that is written at each `ask` and `tell`, or None for no file. The same
            call in a later process goes on from there, with either an `ask` or the `tell` that was
            still to come.
        max_seconds: As for `evolve`. The time that your own loop takes counts neither here nor in
            `result.seconds`.
        total_steps: Stop after the generation in which the game's steps reach this number. You
            must then tell each network's steps as the measure "steps".
        target_loss, callbacks, progress, start, statistics: As for `evolve`.

    >>> from neuroevo import Network
    >>> with AskTell("cma-es", Network([1, 1]), budget=500, seed=0) as search:
    ...     while not search.done:
    ...         population = search.ask()
    ...         search.tell([abs(network([[1.0]]).item() - 3) for network in population])
    >>> search.result.network([[1.0]]).round(2)
    array([[3.]])
    """

    def __init__(
        self,
        strategy: StrategyLike,
        network: N,
        budget: int | None = None,
        seed: int | None = None,
        *,
        noisy: bool = False,
        checkpoint: str | PathLike[str] | None = None,
        target_loss: float | None = None,
        max_seconds: float | None = None,
        total_steps: int | None = None,
        callbacks: Iterable[Callback] = (),
        progress: bool | str = False,
        start: Evolvable | Iterable[Evolvable] | None = None,
        statistics: bool = False,
    ) -> None:
        problem = ByCaller(noisy)
        self._luck: tuple[object, Any] = None, None  # A population, and its rng's first state.
        run = functools.partial(
            evolve,
            *(strategy, network, problem, budget, seed),
            checkpoint=checkpoint,
            target_loss=target_loss,
            max_seconds=max_seconds,
            total_steps=total_steps,
            callbacks=[_Relayed(problem.desk, x) for x in checked_callbacks(callbacks)],
            progress=progress,
            start=start,
            statistics=statistics,
        )
        self._desk, self._end = problem.desk, Future[Result[N] | None]()
        # The thread must not refer to this object, or dropping it would never end the thread.
        thread = threading.Thread(None, _work, "neuroevo-run", (run, self._desk, self._end))
        thread.daemon = True
        self._close = weakref.finalize(self, _close, self._desk, thread)
        try:
            thread.start()
            self._offered()
        except BaseException:
            self.close()
            raise

    def _wait(self) -> None:
        """Wait until the run needs scores or has ended, and call its callbacks meanwhile."""
        desk = self._desk
        while desk.is_callers_turn.wait() and (errand := desk.errand):
            desk.errand, outcome = None, Future[object]()
            try:
                outcome.set_result(errand())
            except BaseException as error:
                outcome.set_exception(error)
            self._reply(outcome)

    def _reply(self, reply: object) -> None:
        with interrupt_put_off():
            self._desk.is_callers_turn.clear()
            self._desk.replies.put(reply)

    def _offered(self) -> Population | None:
        """Wait for the run, and return its next population; or raise the error that ended it."""
        self._wait()
        if self._desk.offered is None:
            self.close()
            self._end.result()
        return self._desk.offered

    @property
    def done(self) -> bool:
        """Whether the run has ended, or was closed."""
        return self._offered() is None

    def ask(self) -> Population:
        """Return the `Population` to score next.

        Its size can vary, because networks that are only scored again may follow the new ones.

        Until you call `tell`, every call returns the same population. Each call empties the
        members' memories and rewinds the population's `rng`, so you can play a game anew.
        """
        if (population := self._offered()) is None:
            raise InputError("The run has ended, so there is nothing to ask for. Check `done`.")
        if population.rng:
            if population is not self._luck[0]:
                self._luck = population, population.rng.bit_generator.state
            population.rng.bit_generator.state = self._luck[1]
        population.reset()
        self._desk.note_asked()
        return population

    def tell(
        self,
        losses: ArrayLike | Mapping[str, ArrayLike] | Scores,
        measures: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Give the run the losses of the population from the last `ask`.

        A mistake in the arguments raises an `InputError` and changes nothing, so you can tell
        again.

        Args:
            losses: A loss for each network, in the population's order, (members,). Lower is better,
                and a NaN counts as a failed evaluation. You may instead give `Scores`, or one dict
                of arrays that holds the measures, with the losses under "loss".
            measures: Other numbers to report, as a dict from a name to an array, (members,).
        """
        if (population := self._offered()) is None:
            raise InputError("The run has ended, so it takes no more losses. Check `done`.")
        if not self._desk.was_asked:
            raise InputError("No population waits for its losses. Call ask() before each tell().")
        scores = told_scores(losses, len(population), "tell()", measures)
        has_steps = "steps" in {*scores.measures, *(scores.work or ())}
        if self._desk.so_far.run.total_steps and not has_steps:
            raise InputError('total_steps needs the steps, as in tell(losses, {"steps": steps}).')
        self._reply(scores)
        self._offered()

    @property
    def result(self) -> Result[N]:
        """The run's `Result`. Before the run has ended, it is the result so far.

        If you close the run early, it is the result of the last whole generation. There is no
        result until the first generation has been told its losses.
        """
        self._wait()
        if self._end.done() and not self._end.exception() and (final := self._end.result()):
            return final
        if not self._desk.so_far.generations:
            raise InputError("There is no result until the first generation has its losses.")
        result = self._desk.so_far.result()  # The run has paid for a population that is not told.
        evaluations = int(result.history["evaluations"][-1])
        status: Status = "callback" if self._desk.is_closed else "running"
        return dataclasses.replace(result, evaluations=evaluations, status=status)

    def close(self) -> None:
        """End the run where it is. Its checkpoint and its result so far remain."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class _Relayed:
    """A callback that the run's thread has the caller's thread call."""

    def __init__(self, desk: Desk, callback: Callback) -> None:
        self._call = functools.partial(desk.in_callers_thread, callback)
        if ending := getattr(callback, "on_run_end", None):
            self.on_run_end = functools.partial(desk.in_callers_thread, ending)

    def __call__(self, result: Result[Any]) -> object:
        return self._call(result)


def _work(run: Callable[[], Any], desk: Desk, end: Future[Any]) -> None:
    try:
        end.set_result(run())
    except Closed:
        end.set_result(None)
    except BaseException as error:
        end.set_exception(error)
    desk.offered = desk.errand = None
    desk.is_callers_turn.set()


def _close(desk: Desk, thread: threading.Thread) -> None:
    desk.is_closed = True
    desk.replies.put(None)
    if thread.is_alive() and thread is not threading.current_thread():
        thread.join()

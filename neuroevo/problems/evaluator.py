"""`Evaluator`: where a problem's candidates are scored, and what happens to those that fail."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, NamedTuple

import numpy as np

from neuroevo import checks
from neuroevo.base.scope import held
from neuroevo.checks import InputError
from neuroevo.networks.candidates import GeneRows, alone
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.seeds import Seeds
from neuroevo.problems.base import Problem, scores_of
from neuroevo.problems.scores import Scores
from neuroevo.workers.crews import Crew, ExecutorCrew, Failure, PoolCrew, ThreadCrew, Todo
from neuroevo.workers.guest import is_handed_out

# The numbers of failures in a row that end a run: before the first successful call, and after it.
_FIRST_STREAK, _LATER_STREAK = 4, 40
# Outside a run, idle processes wait this many seconds for the next population.
_KEEP_SECONDS = 300


class Evaluator(NamedTuple):
    """A problem's choice of workers. `Fitness` describes the first four fields.

    Attributes:
        needs_process: Whether calls in one process would wait for each other. An executor's threads
            then hand the calls to processes.
        purpose: A name under which failures are counted. If all the calls with one name keep
            failing, the run ends, even if calls with another name succeed. Calls under None are
            only trials, and never end the run.
    """

    n_jobs: int = 1
    executor: Any = None
    timeout: float | None = None
    retries: int | None = None
    needs_process: bool = False
    purpose: str | None = "search"

    @property
    def is_tolerant(self) -> bool:
        """Whether a candidate that fails gets an infinite loss, and does not end the run."""
        return self.timeout is not None or self.retries is not None

    def hands_out(self, count: int) -> bool:
        """Say whether so many candidates go to a crew, and not to one plain call."""
        is_shared = self.executor is not None or (self.n_jobs > 1 and count > 1)
        return (is_shared or self.is_tolerant) and count > 0 and not is_handed_out.get()

    def scores(
        self, work: Callable[..., Scores], candidates: Sequence[Any], *arguments: Any
    ) -> Scores:
        """Return the joined `work(part, *arguments)` of consecutive slices of the candidates.

        A worker is sent `work` only when it has changed, so it should hold all that is large. The
        `arguments` are what belongs to this generation, such as seeds.
        """
        if not self.hands_out(len(candidates)):
            return work(candidates, *arguments)
        if isinstance(candidates, GeneRows):  # The network that they share travels only once.
            shared = candidates.like, candidates.block, *arguments
            parts = self.results(functools.partial(_on_rows, work), candidates.genes, *shared)
        elif isinstance(candidates, Seeds):
            shared = candidates, *arguments
            parts = self.results(
                functools.partial(_on_seeds, work), range(len(candidates)), *shared
            )
        else:
            parts = self.results(work, candidates, *arguments)
        return Scores.joined(list(map(_as_scores, parts)))

    def results(self, work: Callable[..., Any], items: Any, *arguments: Any) -> list[Any]:
        """Return `work(part, *arguments)` for consecutive slices of the items.

        If the evaluator `is_tolerant`, each slice holds one item, and the result of one that has
        failed is a text that says how. A result whose attribute `failed` is true is retried too.
        """
        if not self.hands_out(count := len(items)):
            return [work(items, *arguments)]
        # Small parts keep a slow candidate from holding up others.
        pieces = count if self.executor is not None or self.is_tolerant else 4 * self.n_jobs
        ends = np.unique(np.arange(pieces + 1) * count // pieces).tolist()
        parts = [items[start:stop] for start, stop in itertools.pairwise(ends)]
        key = id(self.executor) if hasattr(self.executor, "submit") else self.executor
        if crew := held(self._replace(executor=key, purpose=None), lambda: self._crew(0)):
            return self._results_of(crew, work, parts, arguments)
        with self._crew(_KEEP_SECONDS) as crew:
            return self._results_of(crew, work, parts, arguments, least_streak=1)

    def _crew(self, keep_seconds: float) -> Crew:
        is_apart = self.needs_process and not isinstance(self.executor, ProcessPoolExecutor)
        if isinstance(self.executor, ThreadPoolExecutor) and not (self.timeout or is_apart):
            return ThreadCrew(self.executor)
        if self.executor is not None:
            return ExecutorCrew(self.executor, self.timeout, self.is_tolerant or is_apart)
        if self.n_jobs > 1 or self.timeout is not None:
            return PoolCrew(self.n_jobs, self.timeout, keep_seconds)
        return Crew()

    def _results_of(
        self,
        crew: Crew,
        work: Any,
        parts: list[Any],
        arguments: Any,
        least_streak: int = _FIRST_STREAK,
    ) -> list[Any]:
        results: list[Any] = [None] * len(parts)
        todo, tries = Todo(range(len(parts))), [1 + (self.retries or 0)] * len(parts)
        with closing(crew.outcomes(work, arguments, parts, todo)) as outcomes:
            for k, outcome in outcomes:
                results[k], tries[k] = outcome, tries[k] - 1
                is_failure = isinstance(outcome, Failure)
                if is_failure and not self.is_tolerant:
                    raise _explained(outcome.error)
                if tries[k] and (is_failure or getattr(outcome, "failed", None)):
                    todo.appendleft(k)
        if self.purpose and all(isinstance(x, Failure) for x in results):
            streak, most = crew.streaks.get(self.purpose, (0, least_streak))
            crew.streaks[self.purpose] = (streak := streak + len(results)), most
            if streak >= most:
                note = f"{streak} evaluation{'s in a row' * (streak > 1)} failed like this."
                raise _explained(results[0].error, note)
        elif self.purpose:
            crew.streaks[self.purpose] = 0, _LATER_STREAK
        return [_cause(x.error) if isinstance(x, Failure) else x for x in results]


def _on_rows(work: Any, genes: Any, like: Evolvable, block: Any, *arguments: Any) -> Any:
    with as_in_a_run(like):
        return work(GeneRows(like, block, genes), *arguments)


def _on_seeds(work: Any, rows: range, seeds: Seeds, *arguments: Any) -> Any:
    with as_in_a_run(seeds.like):
        return work(seeds[rows.start : rows.stop], *arguments)


def _on_a_sample(problem: Problem, changes: list[dict[str, Any]], network: Evolvable) -> Scores:
    sample = copy.copy(problem)
    vars(sample).update(changes[0])
    with as_in_a_run(network):
        return scores_of(sample, alone(network))


def _as_scores(result: Scores | str) -> Scores:
    return Scores(np.array([np.inf]), failed={0: result}) if isinstance(result, str) else result


class _Scored(Problem):
    """Stands in for a sample on which a worker has scored a network already."""

    def __init__(self, sample: Problem, scores: Scores) -> None:
        self.rows, self._scores = sample.rows, scores

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        return self._scores


def as_in_a_run(network: Evolvable) -> AbstractContextManager[None]:
    """Return a context in which a worker computes the network with the bits that a run would."""
    return network.computing_context() if is_handed_out.get() else nullcontext()


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]


def _explained(error: BaseException, note: str = "") -> BaseException:
    """Add to an error where its process was when it died, and the note."""
    for text in filter(None, (getattr(error, "trace", ""), note)):
        error.add_note(str(text))
    return error


class OnWorkers(Problem):
    """The base of problems that take `n_jobs`, `executor`, `timeout` and `retries`.

    The last three are not kept under their own names, which a subclass may have other uses for.
    """

    n_jobs = 1
    uncounted_options = ("executor", "timeout", "retries")
    _evaluator_options: tuple[Any, ...] = ()

    def set_workers(
        self,
        n_jobs: int,
        executor: Executor | str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        """Check the four options, and keep them.

        :meta private:
        """
        self.n_jobs = checks.jobs("n_jobs", n_jobs)
        is_dask = isinstance(executor, str) or hasattr(executor, "scheduler_address")
        is_executor = hasattr(executor, "submit") and not isinstance(executor, type)
        if not (executor is None or is_executor or is_dask):
            raise InputError(
                "executor must be a concurrent.futures executor, or a Dask client, cluster or "
                f"scheduler's address, not {executor!r}. For processes on this machine, use n_jobs."
            )
        if executor is not None and self.n_jobs > 1:
            raise InputError("The executor decides how many workers there are. Leave out n_jobs.")
        self._evaluator_options = (
            executor,
            None if timeout is None else checks.number("timeout", timeout, above=0),
            None if retries is None else checks.integer("retries", retries, at_least=0),
        )

    def own_evaluator(self) -> Evaluator:
        """Return the evaluator that scores this problem's candidates.

        :meta private:
        """
        return Evaluator(self.n_jobs, *self._evaluator_options)

    def may_fail(self) -> bool:
        return self.own_evaluator().is_tolerant

    def scored_ahead(self, network: Evolvable, samples: Iterable[Problem]) -> Iterable[Problem]:
        evaluator = self.own_evaluator()
        if evaluator.executor is None and not (evaluator.is_tolerant and self.n_jobs > 1):
            return samples
        drawn, own = list(samples), vars(self)
        if len(drawn) < 2 or is_handed_out.get() or {*map(type, drawn)} != {type(self)}:
            return drawn
        changes = [{k: x for k, x in vars(y).items() if x is not own.get(k)} for y in drawn]
        parts = evaluator.results(functools.partial(_on_a_sample, self), changes, network)
        return [_Scored(x, _as_scores(part)) for x, part in zip(drawn, parts, strict=True)]

    def scores_one_by_one(self, networks: Sequence[Any]) -> Scores:
        """Score each network through `block_scorer`, which a worker then calls by itself.

        :meta private:
        """
        work = functools.partial(Problem.network_scores, self)
        return self.own_evaluator().scores(work, networks)

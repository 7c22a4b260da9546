"""`Scores`, which is all that a problem reports about candidates, and the checks on it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.problems.early_stopping import Marks, StopsEarly

T = TypeVar("T")

#: Every candidate has these two measures, so a problem cannot report others by their names.
BUILT_IN_MEASURES = ("loss", "links")
NAN_RETURNED = "the loss was NaN"


class Scores(NamedTuple):
    """The losses of a scored population, and whatever else the problem reports about it.

    A problem may return this in place of bare losses, and `Run.score` always returns it.

    Attributes:
        losses: One loss for each candidate, (population,).
        work: Counts to add to `result.counts`, such as {"steps": 500}. None adds nothing.
        seen: Items that a `LearningProblem` gets in `learn` once the generation is over.
        measures: Other numbers by name, such as {"energy": energies}, each (population,).
        again: How many of the last candidates are not new, and were only scored again. The run
            sets this field, and a problem leaves it alone.
        failed: A dict from the index of each candidate whose evaluation failed to a text that gives
            the cause. Such a candidate has an infinite loss.
        lengths: The mean number of steps in each candidate's episodes, (population,). It is None
            unless the scores come from a control problem.
    """

    losses: Floats
    work: Mapping[str, int] | None = None
    seen: Sequence[Any] = ()
    measures: Mapping[str, Floats] = {}
    again: int = 0
    failed: Mapping[int, str] = {}
    lengths: Floats | None = None

    def take(self, rows: Any) -> "Scores":
        """Return `Scores` that hold only the losses and the measures of some candidates.

        Args:
            rows: The candidates to keep, as a slice, an array of indices or a boolean mask.
        """
        return Scores(self.losses[rows], measures={k: x[rows] for k, x in self.measures.items()})

    def placed(self, rows: Indices, count: int) -> "Scores":
        """Spread these scores over the places `rows` among `count` candidates.

        The other candidates were not scored, and get an infinite loss.

        :meta private:
        """
        if len(rows) == count:
            return self
        places = np.full(count, len(rows))
        places[rows] = np.arange(len(rows))
        padded = Scores.joined([self, Scores(np.array([np.inf]))]).take(places)
        return padded._replace(failed={int(rows[k]): cause for k, cause in self.failed.items()})

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Return the scores of several populations as the scores of one.

        The counts of work are added up, and a measure that a part lacks is NaN for its candidates.
        The fields `again` and `lengths` are not kept.

        Args:
            parts: The `Scores` to join, in the order that their candidates should have.
        """
        work: Counter[str] = Counter()
        for part in parts:
            work.update(part.work)
        losses = np.concatenate([np.empty(0), *(part.losses for part in parts)])
        measures = {
            name: np.concatenate([x.measures.get(name, [np.nan] * len(x.losses)) for x in parts])
            for name in dict.fromkeys(name for part in parts for name in part.measures)
        }
        failed, first = dict[int, str](), 0
        for part in parts:
            failed |= {first + k: cause for k, cause in part.failed.items()}
            first += len(part.losses)
        seen = [item for part in parts for item in part.seen]
        return cls(losses, work, seen, measures, failed=failed)


#: A function from candidates' genes, (population, genes), to their losses, (population,).
LossFunction: TypeAlias = Callable[[Floats], Floats]
ScoreFunction: TypeAlias = Callable[[Floats], Floats | Scores]


#: How many of the last candidates of the present call are only scored again.
scored_again = ContextVar("scored again", default=0)


def as_again(count: int, score: Callable[..., T], *arguments: Any) -> T:
    """Make a call whose last `count` candidates a batched function sees as scored again."""
    token = scored_again.set(count)
    try:
        return score(*arguments)
    finally:
        scored_again.reset(token)


class _InnerCall(NamedTuple):
    problem: object
    genes: Floats
    scores: Scores


# While a problem's function runs, this list collects the scorers that it calls for bare losses.
_inner_calls: ContextVar[list[_InnerCall] | None] = ContextVar("inner calls", default=None)


class Scorer:
    """A problem's function for one block of genes, with checks on what goes in and comes out.

    A call returns bare losses, and `scores` returns everything. A problem's function may call
    another scorer, for example to add a penalty to the losses of its base class. The work, the
    observations and the measures of that inner call are then kept.
    """

    def __init__(self, function: ScoreFunction, genes: int, problem: Any) -> None:
        self._function: ScoreFunction = (
            function.scores if isinstance(function, Scorer) else function
        )
        self._early = function if isinstance(function, StopsEarly) else None
        self._genes, self._problem = genes, problem

    def scores(self, genes: Floats, marks: Marks | None = None) -> Scores:
        """Score rows of genes. With `marks`, a loss above its mark may be infinite instead."""
        if marks and self._early:
            losses, unread = self._early.up_to(genes, marks[0], marks[1])
            # A problem that only passes on a table's scorer may count no rows at all.
            work = {"rows": -unread} if unread and self._problem.rows else None
            return tuple.__new__(Scores, (losses, work, (), {}, 0, {}, None))  # Twice as fast.
        rows = np.asarray(genes)
        if rows.ndim != 2 or rows.shape[1] != self._genes:
            raise InputError(
                f"A population for this block must have shape (population, {self._genes}), "
                f"not {rows.shape}."
            )
        inner: list[_InnerCall] = []
        token = _inner_calls.set(inner)
        try:
            scores = checked(self._function(rows), len(rows), self._problem)
        finally:
            _inner_calls.reset(token)
        return self._with_inner(scores, rows, inner) if inner else scores

    def _with_inner(self, scores: Scores, genes: Floats, inner: list[_InnerCall]) -> Scores:
        """Add what the inner calls reported, unless the function has reported the same itself."""
        work = Scores.joined([call.scores for call in inner]).work
        seen = [x for call in inner if call.problem is self._problem for x in call.scores.seen]
        alike = [call.scores for call in inner if call.genes is genes]
        return scores._replace(
            work={**(work or {}), **(scores.work or {})},
            seen=scores.seen or seen,
            measures={**(alike[0].measures if len(alike) == 1 else {}), **scores.measures},
            failed={k: cause for x in (*alike, scores) for k, cause in x.failed.items()},
            lengths=alike[0].lengths if len(alike) == 1 else scores.lengths,
        )

    def __call__(self, genes: Floats) -> Floats:
        scores = self.scores(genes)
        if (inner := _inner_calls.get()) is not None:
            inner.append(_InnerCall(self._problem, genes, scores))
        return scores.losses


def checked(given: Floats | Scores, count: int, problem: object) -> Scores:
    """Make sure that each of `count` candidates has its numbers. A NaN loss becomes infinite."""
    losses: Floats = np.fmin(given.losses if isinstance(given, Scores) else given, np.inf)
    if losses.shape != (count,):
        raise InputError(
            f"{problem!r} must give {count} losses, not an array of shape {losses.shape}."
        )
    if not isinstance(given, Scores):
        return Scores(losses)
    if not isinstance(given.measures, Mapping):
        raise InputError(f"{problem!r} must give its measures as a dict of arrays, by their names.")
    measures = {name: _checked_measure(name, x, count) for name, x in given.measures.items()}
    return Scores(losses, given.work, given.seen, measures, 0, given.failed, given.lengths)


def loss_and_measures(given: Any, source: str) -> tuple[Any, dict[str, Any]]:
    """Take apart what a user's code gave: a loss, or a dict of the loss and some measures."""
    if not isinstance(given, Mapping):
        return given, {}
    if "loss" not in given:
        raise InputError(
            f'{source} that gives a dict must have the key "loss", but this one has '
            f"{list(given)}. The loss is the number to minimise."
        )
    return given["loss"], {name: x for name, x in given.items() if name != "loss"}


def told_scores(given: Any, count: int, source: str, more: Any = None) -> Scores:
    """Check a population's losses, `Scores` or dicts from a user, and add `more` measures."""
    if not isinstance(more, Mapping | None):
        raise InputError(f"measures must be a dict of arrays, by their names, not {more!r}.")
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, list) and given and all(isinstance(x, Mapping) for x in given):
        names = dict.fromkeys(name for x in given for name in x)
        given = {name: [x.get(name, np.nan) for x in given] for name in names}
    if not isinstance(given, Scores):
        losses, measures = loss_and_measures(given, source)
        given = Scores(losses, measures=measures)
    try:
        losses = np.array(given.losses)
    except ValueError:  # The items differ in length.
        losses = np.array(given.losses, object)
    if losses.shape not in ((count,), (count, 1)) or losses.dtype.kind not in "fiub":
        found = f"{losses.dtype} values of shape {losses.shape}"
        raise InputError(
            f"{source} must give one loss for each of the population's {count} networks, in their "
            f"order, not {len(losses) if losses.ndim == 1 and len(losses) != count else found}."
        )
    losses = losses.reshape(count).astype(np.float64)
    failed = dict.fromkeys(np.flatnonzero(np.isnan(losses)).tolist(), NAN_RETURNED)
    measures, failed = {**given.measures, **(more or {})}, {**failed, **given.failed}
    return checked(Scores(losses, given.work, (), measures, 0, failed), count, source)


def _checked_measure(name: object, given: Floats, count: int) -> Floats:
    if not isinstance(name, str) or not name or name in BUILT_IN_MEASURES:
        raise InputError(
            f"A measure cannot be named {name!r}. Give it a name in text, other than 'loss' and "
            "'links', which every candidate has already."
        )
    values = np.asarray(given)
    if values.shape != (count,) or values.dtype.kind not in "fiub":
        raise InputError(
            f"The measure {name!r} must have a number for each of the {count} candidates, not "
            f"{values.dtype} values of shape {values.shape}."
        )
    return values.astype(np.float64)

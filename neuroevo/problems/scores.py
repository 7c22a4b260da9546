"""What a problem reports of a population: the losses, and what it took to find them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.problems.early_stopping import StopsEarly


class Scores(NamedTuple):
    """What a problem may give in place of bare losses.

    Attributes:
        losses: (population,).
        work: Counts that join the result's `counts`, such as {"steps": 500}.
        seen: Items for a `LearningProblem` to learn from once the generation is over.
    """

    losses: Floats
    work: Mapping[str, int] | None = None
    seen: Sequence[Any] = ()
    measures: Mapping[str, Floats] = {}


#: From candidates, (population, genes), to their losses, (population,).
LossFunction: TypeAlias = Callable[[Floats], Floats]
ScoreFunction: TypeAlias = Callable[[Floats], Floats | Scores]


# While a problem's function runs: what the scorers that it calls for bare losses have to report.
_inner: ContextVar[list[tuple[object, Scores]] | None] = ContextVar("inner scores", default=None)


class Scorer:
    """Scores candidates of so many genes. A call gives their losses, and `scores` all there is.

    A problem's function may call another scorer, as to add a penalty to its base class's losses.
    The work of that call then still counts, and the problem still learns from what it saw.
    """

    def __init__(self, function: ScoreFunction, genes: int, problem: object) -> None:
        self._function: ScoreFunction = (
            function.scores if isinstance(function, Scorer) else function
        )
        self._genes, self._problem = genes, problem

    @property
    def _early(self) -> StopsEarly | None:
        """Its function, if that can stop early and nothing else reads the losses."""
        is_plain = type(self) is Scorer
        return self._function if is_plain and isinstance(self._function, StopsEarly) else None

    def scores(self, genes: Floats) -> Floats | Scores:
        """Checked, and as `Scores` only if there is more than the losses."""
        genes = np.asarray(genes)
        if genes.ndim != 2 or genes.shape[1] != self._genes:
            raise InputError(
                f"A population for this block must have shape (population, {self._genes}), "
                f"not {genes.shape}."
            )
        inner: list[tuple[object, Scores]] = []
        token = _inner.set(inner)
        try:
            scores = checked(self._function(genes), len(genes), self._problem)
        finally:
            _inner.reset(token)
        return self._with_inner(as_scores(scores), inner) if inner else scores

    def _with_inner(self, scores: Scores, inner: list[tuple[object, Scores]]) -> Scores:
        """What the function reports itself goes first. Another problem's sightings are not ours."""
        work = {**(joined([x for _, x in inner]).work or {}), **(scores.work or {})}
        seen = [item for problem, x in inner if problem is self._problem for item in x.seen]
        return scores._replace(work=work, seen=scores.seen or seen)

    def __call__(self, genes: Floats) -> Floats:
        scores = self.scores(genes)
        if not isinstance(scores, Scores):
            return scores
        if (inner := _inner.get()) is not None:
            inner.append((self._problem, scores))
        return scores.losses


def as_scores(given: Floats | Scores) -> Scores:
    return given if isinstance(given, Scores) else Scores(given)


def checked(given: Floats | Scores, count: int, problem: object) -> Floats | Scores:
    """With one loss for each candidate, and infinity for NaN."""
    losses: Floats = np.fmin(given.losses if isinstance(given, Scores) else given, np.inf)
    if losses.shape != (count,):
        raise InputError(
            f"{problem!r} must give {count} losses, not an array of shape {losses.shape}."
        )
    return given._replace(losses=losses) if isinstance(given, Scores) else losses


def joined(parts: Sequence[Scores]) -> Scores:
    """The scores of several populations as those of one."""
    work: Counter[str] = Counter()
    for part in parts:
        work.update(part.work)
    losses = np.concatenate([np.empty(0), *(part.losses for part in parts)])
    names = {name: None for part in parts for name in part.measures}
    measures = {
        name: np.concatenate([x.measures.get(name, np.full(len(x.losses), np.nan)) for x in parts])
        for name in names
    }
    return Scores(losses, work, [item for part in parts for item in part.seen], measures)

"""Rankings, which turn a generation's scores into the numbers that a search selects by."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.candidates import link_counts
from neuroevo.problems.scores import Scores
from neuroevo.run.state import State

#: A function `ranking(scores, memory)` that gives each candidate a number, where lower is better.
Ranking: TypeAlias = Callable[[Scores, dict[str, Any]], ArrayLike]


def ranked(
    ranking: Ranking, scores: Scores, candidates: Sequence[Any], state: State[Any]
) -> Floats:
    """Apply a ranking to one generation. A strategy calls this to select by a user's ranking.

    Args:
        ranking: A function `ranking(scores, memory)`. The scores that it gets have "loss" and
            "links" among their measures, and leave out the candidates with an infinite loss.
        scores: The `Scores` that `Run.score` returned for the candidates.
        candidates: The networks that were scored.
        state: The strategy's state. Its `ranking_memory` is the dict that the ranking gets as
            `memory`, which lasts for the whole run and is saved in a checkpoint.

    Returns:
        A number for each candidate, (candidates,), where lower is better. The number is infinite if
        the candidate's loss is, or if the ranking gave it NaN.
    """
    losses, first_again = scores.losses, len(scores.losses) - scores.again
    measures: dict[str, Any] = {"loss": losses, "links": link_counts(candidates), **scores.measures}
    ranks, rows = np.full(len(losses), np.inf), np.flatnonzero(losses < np.inf)
    if not len(rows):
        return ranks
    shown = Scores(losses, measures=measures).take(rows)
    again = len(rows) - int(rows.searchsorted(first_again))
    shown = shown._replace(measures=_Measures(shown.measures), again=again)
    given = np.asarray(ranking(shown, state.ranking_memory))
    if given.shape != rows.shape or given.dtype.kind not in "fiub":
        raise InputError(
            f"The ranking must return a number for each of the {len(rows)} candidates, not "
            f"{given.dtype} values of shape {given.shape}."
        )
    ranks[rows] = np.fmin(given, np.inf)
    return ranks


class _Measures(dict[str, Any]):
    """Measures by name, with an error for an unknown name that lists the known ones."""

    def __missing__(self, name: str) -> Any:
        raise InputError(
            f"The ranking reads the measure {name!r}, but the problem reports only "
            f"{', '.join(map(repr, self))}. If only some networks have it, give the others NaN."
        )

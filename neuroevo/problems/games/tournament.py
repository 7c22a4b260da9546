"""The round robin among past champions, with which a run of self-play ends."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.tags import stored
from neuroevo.base.types import Floats

# The tournament takes this share of a run, or up to the second share to play one whole round.
_SHARE, _LARGEST_SHARE = 0.03, 0.1


@stored("Champion")
class Champion(NamedTuple):
    """A member of the hall of fame of a `Match`, as `result.hall_of_fame` lists it.

    Attributes:
        network: The network that was the run's best at one time.
        generation: The index of the history's entry at which it was the best.
        payoff: Its mean payoff against the other champions, from -1 to 1.
    """

    network: Any
    generation: int
    payoff: float


def allowance(evaluations: int, players: int) -> int:
    """Return the evaluations that the tournament of a run of this length may take."""
    one_round = min(math.comb(players, 2), _LARGEST_SHARE * evaluations)
    return int(max(one_round, _SHARE * evaluations))


def entrants(players: int, evaluations: int) -> list[int]:
    """Choose as many players as can meet each other once, evenly spread and with the last."""
    count = min(players, (1 + math.isqrt(1 + 8 * evaluations)) // 2)
    return sorted(np.linspace(players - 1, 0, count).round().astype(int).tolist())


def round_robin(
    networks: Sequence[Any], payoffs: Callable[[Sequence[Any], Any], Floats], evaluations: int
) -> Floats:
    """Return each row's mean payoff against each column, (networks, networks).

    `payoffs(some, opponent)` costs an evaluation for each of `some`, and is not finite for one
    whose games failed. A pair without any finished game gets NaN.
    """
    count = len(networks)
    totals, meetings = np.zeros((count, count)), np.eye(count)
    for k in itertools.cycle(range(count - 1)):
        if (evaluations := evaluations - (count - 1 - k)) < 0:
            break
        found = payoffs(networks[k + 1 :], networks[k])
        totals[k + 1 :, k] += np.where(np.isfinite(found), found, 0)
        meetings[k + 1 :, k] += np.isfinite(found)
    with np.errstate(invalid="ignore"):
        return np.asarray((totals - totals.T) / (meetings + meetings.T))


def mean_payoffs(table: Floats) -> Floats:
    """Return each player's mean payoff against the others. A failed pair counts as lost by both."""
    return np.asarray(np.nan_to_num(table, nan=-1).sum(axis=1) / max(len(table) - 1, 1))


def winner(table: Floats, games: int) -> int:
    """Return the player that does best against its hardest quarter of the others.

    The mean payoff would favour a player that crushes the weak, however easily it can be beaten.
    The last player has trained longest, so another must lead it by about a standard error, which
    follows from the `games` of the whole tournament.
    """
    if (count := len(table)) == 1:
        return 0
    others = np.nan_to_num(table, nan=-1)[~np.eye(count, dtype=bool)].reshape(count, -1)
    quarter = max(1, count // 4)
    hardest = np.sort(others, axis=1)[:, :quarter].mean(axis=1)
    hardest[-1] += np.nanmax(np.abs(table)) / math.sqrt(quarter * games / math.comb(count, 2))
    return count - 1 - int(hardest[::-1].argmax())

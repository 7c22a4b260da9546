"""Playing candidates against given opponents. This is the part of a `Match` that workers run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo.base.arrays import one_number
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable, check_is_network
from neuroevo.problems.scores import Scores

Play = Callable[[Any, Any, Generator], float]
# A mean of payoffs may pass 1 by rounding, also in float32.
_LARGEST_PAYOFF = 1 + 1e-6


@dataclass(frozen=True)
class FunctionGame:
    """A game that is one function, `play(first, second, rng)`."""

    play: Play
    inputs = outputs = default_baseline = None

    def prepare(self, network: Any) -> Any:
        check_is_network(network)
        return network.with_default_output("identity")

    def opened(self, work: Counter[str]) -> AbstractContextManager[Play]:
        """Return a context manager that gives the function for one candidate's games."""
        return nullcontext(self.play)


@dataclass(frozen=True)
class Referee:
    """Scores candidates by their games. It holds all that stays the same during a run.

    Attributes:
        is_tolerant: Whether a payoff of NaN is a failure to retry, and does not end the run.
    """

    game: Any
    baseline: Any
    is_tolerant: bool

    def __call__(
        self, candidates: Sequence[Any], opponents: Sequence[Any], seeds: Sequence[int]
    ) -> Scores:
        """Play each candidate against each opponent on both sides, with that opponent's seed.

        An opponent of None stands for the baseline. A candidate whose weights have overflowed gets
        an infinite loss without a game.
        """
        rivals = [_seat(self.baseline if x is None else x) for x in opponents]
        lucks = [_Luck(seed) for seed in seeds]
        payoffs = np.full((len(candidates), 2 * len(rivals)), np.nan)
        work = Counter[str]()
        for row, candidate in enumerate(candidates):
            if not np.isfinite(candidate.weights).all():
                continue
            own, found = _seat(candidate), []
            with self.game.opened(work) as play:
                for rival, luck in zip(rivals, lucks, strict=True):
                    found.append(self._checked(play(own(), rival(), luck.rewound())))
                    found.append(-self._checked(play(rival(), own(), luck.rewound())))
            payoffs[row] = found
        played = ~np.isnan(payoffs)
        shares = {"wins": payoffs > 0, "draws": payoffs == 0}
        return Scores(
            np.where(played[:, 0], 0.0 - payoffs.mean(axis=1), np.inf),
            work={"games": int(played.sum()), **work},
            measures={k: np.where(played, x, np.nan).mean(axis=1) for k, x in shares.items()},
        )

    def against_themselves(self, pairs: Sequence[tuple[Any, int]]) -> Scores:
        """Let each network play itself with its seed, to find out if such games can be played."""
        return Scores.joined([self([network], [network], [seed]) for network, seed in pairs])

    def _checked(self, returned: Any) -> float:
        payoff = returned if type(returned) in (float, int) else one_number("A game", returned)
        if abs(payoff) <= _LARGEST_PAYOFF:
            return float(payoff)
        if self.is_tolerant and math.isnan(payoff):
            raise FloatingPointError("A game gave the payoff nan.")
        raise InputError(
            f"A game gave the payoff {payoff!r}, but a payoff must be from -1 to 1: 1 if the first "
            "player wins, 0 for a draw, and -1 if the second wins. Divide a score by the largest "
            "that it can be, or take its sign."
        )


def _seat(player: Any) -> Callable[[], Any]:
    """Return a function that gives the player for a game. A network that may change is copied."""
    if isinstance(player, Evolvable) and not player.has_link_list() and player.may_carry_memory():
        return player.copy_for_episode
    return lambda: player


class _Luck:
    """A generator that many games begin with. Rewinding it is far quicker than making another."""

    def __init__(self, seed: int) -> None:
        self._seed, self._rng = seed, np.random.default_rng(seed)
        self._bits: Any = self._rng.bit_generator
        self._state = self._bits.state

    def rewound(self) -> Generator:
        if self._bits.seed_seq.n_children_spawned:  # No state undoes a call of `spawn`.
            return np.random.default_rng(self._seed)
        self._bits.state = self._state
        return self._rng

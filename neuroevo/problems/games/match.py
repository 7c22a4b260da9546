"""`Match`: a game for two players as the problem, learnt by self-play."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.candidates import GeneRows, finite_among
from neuroevo.networks.evolvable import Evolvable, check_is_wrapped
from neuroevo.problems.base import Problem, is_scored_as
from neuroevo.problems.control.simulation_checks import check_call
from neuroevo.problems.evaluator import OnWorkers
from neuroevo.problems.games import tournament
from neuroevo.problems.games.hall_of_fame import HallOfFame, mutated
from neuroevo.problems.games.pettingzoo_game import PettingZooGame, Player, is_environment
from neuroevo.problems.games.referee import FunctionGame, Referee
from neuroevo.problems.learning import Closing, LearningProblem, PaidScores
from neuroevo.problems.scores import Scorer, Scores

_DEFAULT_STEPS = 10_000
# From this loss down, so few games are lost that a better player would hardly show.
_SATURATED = -0.95


@stored("Match", options="all")
class Match(OnWorkers, LearningProblem):
    """Learn a game for two players by self-play, with a hall of fame of past champions.

    All candidates of a generation play the same opponents with the same luck, once on each side.
    Half of the opponents are past champions, and half are candidates of the last generation.

    Those opponents keep changing, so the history and the result report another loss: minus the mean
    payoff against a fixed yardstick. The yardstick is the `baseline`, or else untrained networks
    like the one that the run was given. The measures "wins" and "draws" are shares of the games
    against it. The yardstick has no part in the search, or in the choice of the result.

    Self-play can get worse over time, so a run ends with a tournament among its champions, and
    returns the winner. `result.hall_of_fame` lists each `Champion` that took part, and ends with
    the run's last network. `result.tournament` holds each one's mean payoff against each other one,
    (champions, champions). `result.counts["games"]` counts all games.

    Args:
        play: A function `play(first, second, rng)` that plays one game between two networks, and
            returns the first one's payoff, from -1 to 1. It may instead be a PettingZoo environment
            for two players, turn-based or parallel, or a function without arguments that makes one.
        baseline: The player that progress is measured against. It is a network, or a function that
            `play` gets in a network's place. For PettingZoo, a function is called as
            `baseline(observation, legal, rng)` and returns an action, where `legal` is the action
            mask or None. The default for PettingZoo makes random legal moves.
        opponents: The number of opponents in each generation. An evaluation is two games against
            each of them.
        champions: The most champions that the hall of fame holds. They span the whole run evenly.
        mutation: The standard deviation of the noise that mutates an opponent, relative to that of
            the opponent's weights. Each opponent is mutated with a chance of one half, so that
            candidates also learn to punish mistakes. 0 turns this off.
        payoff: For PettingZoo, a function from the two players' total rewards to the first one's
            payoff. With None, the player with the larger total wins.
        random_moves: For PettingZoo, the number of random moves that open a game between two
            networks. Without chance, two networks would otherwise always play the same game.
        max_steps: For PettingZoo, the number of steps after which a game is scored as it stands.
        n_jobs, executor, timeout, retries: As for `Fitness`, where one call is all the games of one
            evaluation. With `timeout` or `retries`, each opponent first plays itself, and is left
            out if that game fails.

    Attributes:
        inputs, outputs: The sizes that a network's first and last layers need for a PettingZoo
            game. They are None if the game is a function.

    >>> from neuroevo import Network, evolve
    >>> def guess(first, second, rng):  # The guess that is nearer to twice the number wins.
    ...     x = rng.uniform(-1, 1)
    ...     return np.sign(abs(second([[x]]) - 2 * x) - abs(first([[x]]) - 2 * x))
    >>> result = evolve("cma-es", Network([1, 1]), Match(guess), 400, seed=0)
    >>> result.loss < -0.8
    True
    """

    loss_is_relative = True
    final_evaluations = 32
    learned: HallOfFame | None = None

    def __init__(
        self,
        play: Any,
        *,
        baseline: Evolvable | Callable[..., Any] | None = None,
        opponents: int = 8,
        champions: int = 32,
        mutation: float = 1.0,
        payoff: Callable[[float, float], float] | None = None,
        random_moves: int = 0,
        max_steps: int = _DEFAULT_STEPS,
        n_jobs: int = 1,
        executor: Executor | str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        self.play, self.baseline, self.payoff = play, baseline, payoff
        self.opponents = checks.integer("opponents", opponents, at_least=1, at_most=10_000)
        self.champions = checks.integer("champions", champions, at_least=2, at_most=1000)
        self.mutation = checks.number("mutation", mutation, at_least=0, at_most=1e6)
        self.random_moves = checks.integer("random_moves", random_moves, at_least=0)
        self.max_steps = checks.integer("max_steps", max_steps, at_least=1)
        self.set_workers(n_jobs, executor, timeout, retries)
        self._game = self._checked_game()
        self.inputs, self.outputs = self._game.inputs, self._game.outputs
        given = None if baseline is None else self._player("baseline", baseline)
        rival = self._game.default_baseline if given is None else given
        self._referee = Referee(self._game, rival, self.may_fail())
        # A sample has a seed of its own, and may be for the search or against one rival.
        self._seed, self._is_search = 0, False
        self._rival: Evolvable | None = None

    def _checked_game(self) -> FunctionGame | PettingZooGame:
        play = self.play
        if is_environment(play) or (callable(play) and _makes_an_environment(play)):
            if self.payoff is not None:
                check_call("payoff", self.payoff, ["first_total", "second_total"])
            return PettingZooGame(play, self.payoff, self.random_moves, self.max_steps)
        if not callable(play):
            raise InputError(
                "Match needs a function play(first, second, rng), or a PettingZoo environment, or "
                f"a function that makes one; not {play!r}."
            )
        check_call("play", play, ["first", "second", "rng"])
        if self.payoff is not None or self.random_moves or self.max_steps != _DEFAULT_STEPS:
            raise InputError(
                "payoff, random_moves and max_steps are for a PettingZoo environment. Leave them "
                "out, since the function play decides how a game begins and ends."
            )
        return FunctionGame(play)

    def _player(self, name: str, given: Any) -> Any:
        """Return a user's network prepared, or their function checked."""
        check_is_wrapped(given)
        if isinstance(given, Evolvable):
            if not (given.has_weights and np.isfinite(given.weights).all()):
                raise InputError(f"The {name} needs finite weights, as a run's result.network has.")
            return self.prepare(given)
        if not callable(given):
            raise InputError(f"The {name} must be a network or a function, not {given!r}.")
        if isinstance(self._game, PettingZooGame):
            check_call(name, given, ["observation", "legal", "rng"])
        return given

    def prepare(self, network: Any) -> Any:
        return self._game.prepare(network)

    def sample(self, rng: Generator) -> Self:
        return self._drawn(rng, is_search=True)

    def final_sample(self, rng: Generator) -> Self:
        return self._drawn(rng)

    def _drawn(self, rng: Generator, is_search: bool = False, rival: Any = None) -> Self:
        """Every sample takes one number, so a run's generator does not depend on the baseline."""
        sample = copy.copy(self)
        vars(sample).update(_seed=int(rng.integers(1, 2**63)), _is_search=is_search, _rival=rival)
        if self.learned and not is_search:  # It may be sent to a worker, and needs no champions.
            sample.learned = HallOfFame(self.learned.founder)
        return sample

    def scored_ahead(self, network: Evolvable, samples: Iterable[Problem]) -> Iterable[Problem]:
        # Without what it has learned, the problem stays the same, and is sent only once.
        return OnWorkers.scored_ahead(self.with_learned(None), network, samples)

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        # A subclass that adds a penalty gets bare losses from a call, and keeps all the rest.
        return Scorer(lambda genes: self._scores(GeneRows(network, block, genes)), len(block), self)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        is_plain = is_scored_as(Match, self) and len(networks)
        return self._scores(networks) if is_plain else super().network_scores(networks)

    def _scores(self, candidates: Sequence[Any]) -> Scores:
        """Fix the sample's opponents and seeds, and only then hand the candidates to workers."""
        rng, evaluator = np.random.default_rng(self._seed), self.own_evaluator()
        seeds = rng.integers(2**63, size=self.opponents).tolist()
        opponents = self._opponents_of(candidates, rng)
        if not self._is_search:
            evaluator = evaluator._replace(purpose="yardstick" if self._rival is None else None)
            scores = evaluator.scores(self._referee, candidates, opponents, seeds)
            return scores if self._rival is None else scores._replace(measures={})
        tried = Scores(np.empty(0))
        if evaluator.is_tolerant:  # One bad opponent or seed would fail every candidate.
            pairs = list(zip(opponents, seeds, strict=True))
            tried = evaluator._replace(purpose=None).scores(self._referee.against_themselves, pairs)
            sound = [x for k, x in enumerate(pairs) if k not in tried.failed] or pairs
            kept = [sound[k % len(sound)] for k in range(len(pairs))]
            opponents, seeds = [x for x, _ in kept], [seed for _, seed in kept]
        scores = evaluator.scores(self._referee, candidates, opponents, seeds)
        peers = rng.permutation(np.flatnonzero(np.isfinite(scores.losses)))[: self.opponents]
        work = Scores.joined([tried, scores]).work
        return scores._replace(work=work, seen=[candidates[k] for k in peers.tolist()])

    def _opponents_of(self, candidates: Sequence[Any], rng: Generator) -> list[Any]:
        """Return the sample's opponents, in which None stands for the baseline."""
        count, hall = self.opponents, self.learned
        if self._is_search and hall:
            # The first generation has only itself to play.
            peers = hall.peers or finite_among(candidates)[1] or [hall.founder]
            drawn = hall.opponents(peers, count, rng)
            return [mutated(x, self.mutation, rng) if rng.random() < 0.5 else x for x in drawn]
        if self._is_search or (self._rival is None and self._referee.baseline is None):
            like = hall.founder if hall else candidates[0]
            return [like.initialized(rng) for _ in range(count)]
        return [self._rival] * count

    def begin(self, network: Evolvable) -> HallOfFame:
        return self.learned or HallOfFame(network.initialized(np.random.default_rng(0)))

    def learn(self, seen: list[Any], network: Evolvable) -> HallOfFame:
        return self.begin(network).after(self.prepare(network), seen, self.champions)

    def closing_evaluations(self, evaluations: int) -> int:
        return tournament.allowance(evaluations, self.champions + 1)

    def close(self, network: Any, score: PaidScores, evaluations: int, rng: Generator) -> Closing:
        """Play the tournament among the champions and the run's last network."""
        hall = self.begin(network)
        players = {k * hall.interval: x for k, x in enumerate(hall.champions)}
        players[max(hall.generations - 1, 0)] = network
        listed = list(players.items())
        entered = [listed[k] for k in tournament.entrants(len(listed), evaluations)]
        networks = [x for _, x in entered]

        def payoffs(some: Sequence[Any], rival: Evolvable) -> Floats:
            return -score(some, self._drawn(rng, rival=rival)).losses

        table = tournament.round_robin(networks, payoffs, evaluations)
        means = tournament.mean_payoffs(table).tolist()
        champions = (tournament.Champion(x, k, p) for (k, x), p in zip(entered, means, strict=True))
        extras = {"hall_of_fame": tuple(champions), "tournament": table}
        best = tournament.winner(table, 2 * self.opponents * evaluations)
        return Closing(networks[best], extras)

    def remark_on(self, loss: float) -> str:
        if loss > _SATURATED:
            return ""
        beaten = "untrained networks" if self._referee.baseline is None else "the baseline"
        return (
            f"The network wins nearly every game against {beaten}, so the loss cannot show further "
            "progress. The tournament can, and so can a stronger baseline, such as this network."
        )

    def score(self, network: Evolvable, opponent: Any = None, games: int = 1000) -> float:
        """Return a network's mean payoff against one opponent, from -1 to 1. Higher is better.

        The network plays half of the games on each side. Their seeds are fixed, and new to it.

        Args:
            network: The network to test.
            opponent: A network or a function, in the forms that `baseline` takes. None stands for
                the baseline, and is refused if the game is a function that has no baseline.
            games: The number of games. An odd number is rounded up.
        """
        pairs = (checks.integer("games", games, at_least=1, at_most=10**7) + 1) // 2
        rival = self._referee.baseline if opponent is None else self._player("opponent", opponent)
        if rival is None:
            raise InputError("This Match has no baseline, so score needs an opponent.")
        network = self._player("network", self.prepare(network))
        return 0.0 - float(self._referee([network], [rival] * pairs, range(pairs)).losses[0])

    def player(self, network: Evolvable) -> Player:
        """Return a function `player(observation, info)` that gives a network's next action.

        This needs a PettingZoo game. The function keeps the network's memory, so make a new one for
        each game. Its argument `info` is needed only if that holds the action mask.

        Args:
            network: The network that plays.
        """
        if not isinstance(self._game, PettingZooGame):
            raise InputError("Only a PettingZoo game has players. Give the network to your play.")
        return self._game.player(self._player("network", self.prepare(network)).copy_for_episode())

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Count only the game's bound arguments, as `Fitness` does. A replay checks the rest."""
        if "play" not in settings:
            return settings
        bound = (self.play.args, self.play.keywords) if hasattr(self.play, "keywords") else ((), {})
        return {**settings, "play": bound}


def _makes_an_environment(function: Callable[..., Any]) -> bool:
    """Say whether a function needs no argument, and so is not one that plays a game."""
    with suppress(ValueError):  # A function from a C extension may have no signature.
        parameters = checks.signature(function).parameters.values()
        return all(x.kind is x.VAR_KEYWORD or x.default is not x.empty for x in parameters)
    return False

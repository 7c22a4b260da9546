"""Self-play in PettingZoo's environments, turn-based and parallel."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.utils import parallel_to_aec

from neuroevo import Evolvable, InputError, Match, Network, Recurrent, evolve
from neuroevo_strategies import NEAT, PGPE


class Bidding(ParallelEnv):
    """In each of three rounds both bid from 1 to 3, and earn their bid. A mask forbids one bid."""

    metadata, render_mode = {"name": "bidding"}, None
    possible_agents = ("a", "b")

    def __init__(self, rounds=3, actions=None):
        self.rounds, self.bids = rounds, []
        self.actions = actions or spaces.Discrete(3, start=1)

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        self.agents, self.round = list(self.possible_agents), 0
        return self.seen()

    def seen(self):
        masked = isinstance(self.actions, spaces.Discrete)
        info = {"action_mask": np.array([1, 1, self.round != 1], np.int8)} if masked else {}
        return {"a": 0, "b": 1}, {"a": info, "b": info}

    def step(self, actions):
        assert all(self.actions.contains(x) for x in actions.values())
        assert self.round != 1 or 3 not in actions.values()
        self.round += 1
        ends = dict.fromkeys(self.agents, self.round == self.rounds)
        self.agents = [] if self.round == self.rounds else self.agents
        observations, infos = self.seen()
        rewards = {agent: float(np.sum(bid)) for agent, bid in actions.items()}
        return observations, rewards, ends, dict.fromkeys(ends, False), infos


def preferring(outputs, inputs=2):
    weights = np.column_stack([np.zeros((len(outputs), inputs)), outputs])
    return Network([inputs, len(outputs)], weights=weights.ravel())


def difference(first, second):
    return (first - second) / 10


HIGH, LOW = preferring([0, 1, 2]), preferring([2, 1, 0])


@pytest.mark.parametrize("source", [Bidding, Bidding(), lambda: parallel_to_aec(Bidding())])
def test_both_interfaces_add_up_the_rewards_and_obey_a_mask_in_the_info(source):
    match = Match(source, payoff=difference)
    assert (match.inputs, match.outputs) == (2, 3)
    assert match.score(HIGH, LOW, 2) == pytest.approx((3 + 2 + 3 - 3) / 10)
    assert match.score(HIGH, games=200) == pytest.approx((8 - 2 - 1.5 - 2) / 10, abs=0.04)
    assert Match(source).score(LOW, HIGH, 2) == -1


def by_hand(first, second):
    """Play tic-tac-toe with two orders of preference, without PettingZoo."""
    board = np.zeros(9)
    for turn in range(9):
        mark = (-1) ** turn
        board[np.where(board, -np.inf, second if turn % 2 else first).argmax()] = mark
        grid = board.reshape(3, 3)
        if 3 * mark in (*grid.sum(0), *grid.sum(1), grid.trace(), grid[::-1].trace()):
            return mark
    return 0


def test_tic_tac_toe_ends_as_it_does_by_hand():
    match, rng, found = Match(tictactoe.env), np.random.default_rng(0), set()
    assert (match.inputs, match.outputs) == (18, 9)
    for one, other in rng.random((15, 2, 9)):
        payoff = match.score(preferring(one, 18), preferring(other, 18), 2)
        assert payoff == (by_hand(one, other) - by_hand(other, one)) / 2
        found.add(payoff)
    assert len(found) > 2


class Rising(Evolvable):
    """Bids 1, then 2 and then 3, which takes a memory."""

    n_inputs, n_outputs, weights = 2, 3, np.zeros(1)

    def with_genes(self, block, genes):
        return Rising()

    def step(self, X, memory=None):
        return np.eye(3)[[memory or 0]], (memory or 0) + 1


def test_each_player_has_a_memory_of_its_own_for_one_game():
    match = Match(Bidding, payoff=difference)
    assert match.score(Rising(), LOW, 6) == pytest.approx((6 - 3) / 10)
    assert match.score(*[Rising()] * 2, 6) == 0
    player = match.player(Rising())
    assert [player(0), player(0), player(0, {"action_mask": [0, 1, 0]})] == [1, 2, 2]


def test_random_moves_open_only_games_between_networks():
    match = Match(Bidding, payoff=difference, random_moves=2)
    assert match.score(HIGH, LOW, 20) == pytest.approx((2 + 3 - 2) / 10)
    assert match.score(HIGH, lambda observation, legal, rng: 1, 2) == pytest.approx(0.5)


def test_continuous_actions_are_stretched_to_their_range():
    match = Match(lambda: Bidding(actions=spaces.Box(0, 2, (1,))), payoff=difference)
    assert match.score(preferring([50]), preferring([0]), 2) == pytest.approx(0.3)
    assert match.score(preferring([50]), games=100) == pytest.approx(0.3, abs=0.05)
    assert match.score(preferring([50]), games=4) == match.score(preferring([50]), games=4)


def test_an_endless_game_is_scored_as_it_stands():
    match = Match(lambda: Bidding(rounds=None), payoff=difference, max_steps=4)
    assert match.score(HIGH, LOW, 2) == pytest.approx((11 - 4) / 10)


def test_a_network_whose_outputs_overflow_loses():
    assert Match(Bidding).score(Network([2, 3], weights=np.full(9, 1e308)), LOW, 2) == -1


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [PGPE(8, sigma=1), NEAT(population=10)], ids=repr)
def test_a_recurrent_network_learns_and_resumes_to_the_same_bits(strategy, tmp_path):
    def run(source=Bidding, **options):
        match = Match(source, opponents=1, payoff=difference)
        return evolve(strategy, Recurrent([2, 2, 3]), match, 250, 0, **options)

    expected = run()
    assert -0.33 < expected.loss < -0.1  # The best bids earn 8, and random ones 5.5.
    assert expected.counts["steps"] == 6 * expected.counts["games"]
    pause = [lambda so_far: so_far.history.generations == 3]
    for _ in range(2):
        result = run(Bidding(), callbacks=pause, checkpoint=tmp_path / "c")
    assert (result.network, result.loss) == (expected.network, expected.loss)


class Crowded(Bidding):
    possible_agents = ("a", "b", "c")


class Uneven(Bidding):
    def action_space(self, agent):
        return spaces.Discrete(3 + (agent == "a"))


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: Match(Crowded), "two players, but this environment has 3"),
        (lambda: Match(Uneven), "One network plays both sides"),
        (lambda: evolve("ga", Network([3, 3]), Match(Bidding)), "needs 2 inputs and 3 outputs"),
        (lambda: Match(Bidding, baseline=preferring([1, 2])), "needs 2 inputs and 3 outputs"),
        (lambda: Match(Bidding, baseline=lambda seen: 1), r"\(observation, legal, rng\)"),
        (lambda: Match(Bidding, payoff=lambda total: 1), r"\(first_total, second_total\)"),
        (lambda: Match(Bidding, payoff=max).score(HIGH), "must be from -1 to 1"),
        (lambda: Match(Bidding).player(HIGH)(0, {"action_mask": [0, 0, 0]}), "allow the player"),
    ],
)
def test_a_mistake_is_named(attempt, words):
    with pytest.raises(InputError, match=words):
        attempt()

"""Self-play on tic-tac-toe, and on two games whose strategies beat each other in cycles.

    python experiments/benchmarks/self_play.py [GAME ...] [--first-seed N] [--mutation X]

No run has a baseline, and its games include those of its history and its tournament. Afterwards the
network that it returned is tested, and so is its last one. The games read the networks' weights in
Numba, only to save time. Nothing is timed.
"""

import argparse
import itertools

import numba
import numpy as np
from scipy.special import expit

from neuroevo import Match, Network, evolve
from neuroevo_strategies import PGPE

CELLS = np.arange(9).reshape(3, 3)
LINES = np.array([*CELLS, *CELLS.T, CELLS.diagonal(), CELLS[::-1].diagonal()])
VIEWS = np.array([np.rot90(x, k).ravel() for x in (CELLS, CELLS.T) for k in range(4)])
RANDOM = np.empty(0)  # The weights that stand for a random player, in the test.
RANDOM.setflags(write=False)


@numba.njit(fastmath=True)
def forward(weights, x, hidden, outputs):
    """Fill in the outputs of a network with one layer of ReLU units. A unit's bias comes last."""
    k = 0
    for unit in range(len(hidden)):
        total = weights[k + len(x)]
        for i in range(len(x)):
            total += weights[k + i] * x[i]
        hidden[unit], k = max(total, 0.0), k + len(x) + 1
    for unit in range(len(outputs)):
        total = weights[k + len(hidden)]
        for i in range(len(hidden)):
            total += weights[k + i] * hidden[i]
        outputs[unit], k = total, k + len(hidden) + 1


@numba.njit
def tic_tac_toe(first, second, luck, opening, is_turned):
    """Return the first player's payoff. The mover's marks are 1, and the other's are -1."""
    board, seen, hidden, outputs = np.zeros(9), np.empty(9), np.empty(24), np.empty(9)
    for turn in range(9):
        weights = second if turn % 2 else first
        if turn < opening or not len(weights):
            move = np.flatnonzero(board == 0)[int(luck[turn] * (9 - turn))]
        else:
            view = VIEWS[int(8 * luck[10 + turn % 2]) if is_turned else 0]
            for cell in range(9):
                seen[cell] = board[view[cell]]
            forward(weights, seen, hidden, outputs)
            for cell in range(9):
                if seen[cell]:
                    outputs[cell] = -np.inf
            move = view[outputs.argmax()]
        board[move] = 1
        for k in range(8):
            if board[LINES[k, 0]] + board[LINES[k, 1]] + board[LINES[k, 2]] == 3:
                return -1.0 if turn % 2 else 1.0
        board *= -1
    return 0.0


class TicTacToe:
    """The network takes the free cell with the largest output.

    Args:
        openings: How many random moves may open a game of training. The test has none.
        is_turned: Whether each player sees the board turned or mirrored, at random for each game.
    """

    network, games = Network([9, 24, 9], "relu"), 1_000_000

    def __init__(self, openings, is_turned):
        self.openings, self.is_turned = openings, is_turned

    def play(self, first, second, rng):
        luck = rng.random(12)
        opening = self.openings[int(luck[9] * len(self.openings))]
        return tic_tac_toe(first.weights, second.weights, luck, opening, self.is_turned)

    def test(self, network):
        """Play 10,000 games against a random player, half on each side."""
        own, lucks = network.weights, np.random.default_rng(0).random((2, 5000, 12))
        payoffs = [tic_tac_toe(own, RANDOM, x, 0, self.is_turned) for x in lucks[0]]
        payoffs += [-tic_tac_toe(RANDOM, own, x, 0, self.is_turned) for x in lucks[1]]
        outcomes = {"won": 1, "drawn": 0, "lost": -1}
        return {name: np.equal(payoffs, x).mean() for name, x in outcomes.items()}


@numba.njit
def troops(weights, luck):
    """Share an army among three fields, by a softmax of the outputs for three random inputs."""
    outputs = np.empty(3)
    forward(weights, luck, np.empty(8), outputs)
    shares = np.exp(outputs - outputs.max())
    return shares / shares.sum()


class Blotto:
    """Whoever has more troops on two of three fields wins. Every fixed plan can be beaten."""

    network, games = Network([3, 8, 3], "relu"), 100_000

    def play(self, first, second, rng):
        one, other = rng.standard_normal((2, 3))
        return np.sign(np.sign(troops(first.weights, one) - troops(second.weights, other)).sum())

    def test(self, network):
        """Return the payoff of the best of 500 fixed plans: 0 at best, and 1 at worst."""
        rng = np.random.default_rng(0)
        own = np.array([troops(network.weights, x) for x in rng.standard_normal((1000, 3))])
        plans = rng.dirichlet(np.ones(3), 500)
        return {"exploited": np.sign(np.sign(plans[:, None] - own).sum(axis=2)).mean(axis=1).max()}


@numba.njit
def kuhn(first, second, own, other):
    """Return the first player's expected chips, from each one's chances to bet or call, (3, 4)."""
    win = 1 if own > other else -1
    bets, calls, raises, answers = first[own, 0], second[other, 1], second[other, 2], first[own, 3]
    after_bet = calls * 2 * win + 1 - calls
    after_check = raises * (answers * 2 * win + answers - 1) + (1 - raises) * win
    return bets * after_bet + (1 - bets) * after_check


@numba.njit
def kuhn_hand(first, second, luck):
    own = int(3 * luck[0])
    other = (own + 1 + int(2 * luck[1])) % 3
    one = (luck[2:14] < 1 / (1 + np.exp(-first[:12]))).reshape(3, 4) * 1.0
    two = (luck[14:] < 1 / (1 + np.exp(-second[:12]))).reshape(3, 4) * 1.0
    return kuhn(one, two, own, other) / 2


class Kuhn:
    """Kuhn's poker with three cards. The network has an input for each card in each situation."""

    network, games = Network([12, 1], bias=False), 100_000

    def play(self, first, second, rng):
        return kuhn_hand(first.weights, second.weights, rng.random(26))

    def test(self, network):
        """Return the chips that the best reply wins in a hand: 0 at best, and 0.46 from a coin."""
        own, total = expit(network.weights[:12]).reshape(3, 4), 0.0
        replies = [np.tile(x, (3, 1)) for x in itertools.product([0.0, 1.0], repeat=4)]
        for card in range(3):
            others = {0, 1, 2} - {card}
            total += max(
                sum(kuhn(x, own, card, k) - kuhn(own, x, k, card) for k in others) for x in replies
            )
        return {"exploited": total / 12}


# Each game with its strategy, and the options of its Match.
CASES = {
    "tic-tac-toe": (TicTacToe([2], False), PGPE(), {}),
    "turned": (TicTacToe([0, 1, 2], True), PGPE(200, sigma=0.3, max_speed=0.5), {"opponents": 4}),
    "kuhn": (Kuhn(), PGPE(), {}),
    "blotto": (Blotto(), PGPE(), {}),
}


def report(name, seeds, **changes):
    (game, strategy, options), rows = CASES[name], []
    match = Match(game.play, **options, **changes)
    for seed in seeds:
        print(f"{name}, seed {seed}, untrained: {shown(game.test(game.network.initialized(seed)))}")
        result = evolve(strategy, game.network, match, game.games // (2 * match.opponents), seed)
        last = {f"last {k}": x for k, x in game.test(result.hall_of_fame[-1].network).items()}
        rows.append({**game.test(result.network), **last, "loss": result.loss})
        print(f"{name}, seed {seed}, {result.counts['games']:,} games: {shown(rows[-1])}")
    print(f"{name}, median: {shown({k: np.median([x[k] for x in rows]) for k in rows[0]})}")


def shown(row):
    return ", ".join(f"{name} {value:.3f}" for name, value in row.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["tic-tac-toe"], help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--mutation", type=float, default=1.0)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for name in given.names:
        report(name, seeds, mutation=given.mutation)

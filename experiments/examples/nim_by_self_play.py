"""Nim by self-play: take one to three sticks, and whoever takes the last one wins."""

import matplotlib.pyplot as plt
import numpy as np

from neuroevo import Match, Network, evolve
from neuroevo_experiments import plot_tournament
from neuroevo_strategies import PGPE

HEAPS = np.eye(16)  # A network has an input for each size of the heap, from 1 to 16.


def play(first, second, rng):
    sticks, payoff = rng.integers(1, 17), 1
    while (sticks := sticks - 1 - first(HEAPS[sticks - 1 : sticks]).argmax()) > 0:
        first, second, payoff = second, first, -payoff
    return payoff


def expert(heap):
    """Leave a multiple of four, which is the perfect play. It only measures the progress."""
    return np.arange(1, 4) == (heap.argmax() + 1) % 4


game = Match(play, baseline=expert)
result = evolve(PGPE(sigma=1, sigma_rate=0), Network([16, 3], bias=False), game, 4000, seed=0)
print(f"After {result.counts['games']:,} games, its loss against the expert is {result.loss:.2f}.")
takes = np.minimum(result.network(HEAPS).argmax(axis=1) + 1, np.arange(1, 17))
print("From 1 to 16 sticks it takes", *takes)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(result.history["loss"])
left.set(xlabel="Generation", ylabel="Loss: 0 is level, and 1 loses every game")
left.set_title("Against a perfect player", fontsize="medium")
plot_tournament(result, right)
plt.savefig("nim_by_self_play.png")

"""A game whose loop is your own: NEAT's whole population flies through the same pipes at once."""

import matplotlib.pyplot as plt
import numpy as np

from neuroevo import AskTell, Network, Population

SPACING, WIDTH, GAP, PIPES = 40, 6, 0.15, 12


def fly(birds, rng):
    """Return the gaps' centres, and each bird's height in each frame, which is NaN once it dies."""
    gaps = rng.uniform(0.3, 0.7, PIPES)
    height, speed = np.full(len(birds), 0.5), np.zeros(len(birds))
    alive, flights = np.ones(len(birds), bool), np.full((PIPES * SPACING, len(birds)), np.nan)
    for frame, row in enumerate(flights):
        gap, distance = gaps[frame // SPACING], SPACING - frame % SPACING
        seen = np.column_stack([height - 0.5, np.full(len(birds), gap - 0.5), speed])
        flaps = birds.step(seen)[:, 0] > 0
        speed = np.where(flaps, 0.025, speed - 0.003)
        height += speed
        alive &= abs(height - gap) < GAP if distance <= WIDTH else abs(height - 0.5) < 0.5
        row[alive] = height[alive]
        if not alive.any():
            break
    return gaps, flights


with AskTell("neat", Network([3, 1]), budget=2000, seed=0, noisy=True) as search:
    games = []
    while not search.done:
        birds = search.ask()
        games.append(fly(birds, birds.rng))
        search.tell(-np.isfinite(games[-1][1]).sum(axis=0))  # Minus the frames that each survived.

print(f"The best bird flies {-search.result.loss:.0f} of {PIPES * SPACING} frames.")
early = next(k for k, (_, flights) in enumerate(games) if np.isfinite(flights[2 * SPACING]).any())
shown = {
    f"Generation {early + 1}, the first to pass two pipes": games[early],
    "The best bird, on new pipes": fly(
        Population([search.result.network]), np.random.default_rng(1)
    ),
}
_, rows = plt.subplots(2, figsize=(9, 4.4), sharex=True, layout="constrained")
for axes, (title, (gaps, flights)) in zip(rows, shown.items(), strict=True):
    middles = SPACING * np.arange(1, PIPES + 1) - WIDTH / 2
    axes.bar(middles, gaps - GAP, WIDTH, color="seagreen")
    axes.bar(middles, 1, WIDTH, bottom=gaps + GAP, color="seagreen")
    axes.plot(flights, color="darkorange", linewidth=0.8)
    axes.set(title=title, ylabel="Height", ylim=(0, 1), xlim=(0, PIPES * SPACING))
axes.set_xlabel("Frame")
plt.savefig("bird_game.png")

"""Differential evolution's built-in operators as one compiled pass. `de.py` has the formulas."""

import numpy as np

from neuroevo import Floats, Indices, compiled
from neuroevo_strategies.optimizers.draws import LEVELS, fill_levels, seed_of_levels
from neuroevo_strategies.optimizers.population import Breeder


def trials(de: Breeder, others: Indices) -> Floats:
    """Return the trial vectors that the `donors` and `mate` slots would give, (population, genes).

    `others` holds the members that make each donor: (3, population) for `rand_1`, and
    (2, population) for `current_to_best_1`.
    """
    (size, genes), filled = de.members.shape, np.empty(de.members.shape, np.float32)
    donating = others, de.losses.argmin(), de.donors.keywords["weight"]
    seed, level = seed_of_levels(de.rng), round(de.mate.keywords["rate"] * LEVELS)
    crossing = seed, level, de.rng.integers(genes, size=size)
    de.in_threads(_fill_trials, filled.shape, filled, de.members, *donating, *crossing)
    return filled


@compiled
def _fill_trials(
    start: int,
    stop: int,
    trials: Floats,
    members: Floats,
    others: Indices,
    best: int,
    weight: float,
    seed: int,
    level: int,
    forced: Indices,
) -> None:
    """Write the trials of the members from `start` to `stop`.

    A gene comes from the donor where that seed's `levels` are below `level`, and at `forced`.
    """
    genes, scale, real = members.shape[1], members.dtype.type(weight), members.dtype.type
    words, donor = np.empty(genes // 4 + 2, np.uint64), np.empty(genes, members.dtype)
    for i in range(start, stop):
        x, a, b = members[i], members[others[0, i]], members[others[1, i]]
        if len(others) == 3:
            c = members[others[2, i]]
            for j in range(genes):
                donor[j] = a[j] + scale * (b[j] - c[j])
        else:
            leader = members[best]
            for j in range(genes):
                donor[j] = x[j] + scale * (leader[j] - x[j] + a[j] - b[j])
        fill_levels(seed, i * genes, words)
        draws, trial, always = words.view(np.uint16)[i * genes % 4 :], trials[i], forced[i]
        for j in range(genes):
            taken = real((draws[j] < level) | (j == always))
            trial[j] = donor[j] * taken + x[j] * (real(1) - taken)

"""Differential evolution's compiled loop. `de.py` has the formulas that it follows."""

import numpy as np

from neuroevo import Floats, Indices, compiled
from neuroevo_strategies.optimizers.draws import fill_levels

__all__: list[str] = []


@compiled
def fill_trials(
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
    """`binomial_crossover` with the donors of `current_to_best_1`; with three others, of `rand_1`.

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

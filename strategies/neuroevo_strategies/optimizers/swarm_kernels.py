"""The swarm's compiled loops. `pso.py` has the formula that they follow.

Each fills an array that it is given: making one in compiled code costs more than a small loop.
"""

import numpy as np

from neuroevo import Floats, compiled
from neuroevo_strategies.optimizers.draws import LEVELS, fill_levels

__all__: list[str] = []

_LOOP = 8192


@compiled
def fly(
    start: int,
    stop: int,
    moved: Floats,
    new: Floats,
    positions: Floats,
    velocities: Floats,
    bests: Floats,
    leaders: Floats,
    seed: int,
    inertia: float,
    cognitive: float,
    social: float,
    limit: float,
) -> None:
    """`pso.plain_velocity` within a limit, and the move, for the particles from start to stop.

    The pulls are the `levels` of that seed, of shape (2, particles, genes).
    """
    real = positions.dtype.type
    keep, to_own, to_leader = real(inertia), real(cognitive / LEVELS), real(social / LEVELS)
    (particles, genes), most = positions.shape, real(limit)
    # Short rows go through one loop together, since its ends would take longer than its middle.
    group = min(stop - start, max(1, _LOOP // genes))
    ahead, words = np.empty((group, genes), real), np.empty((2, group * genes // 4 + 2), np.uint64)
    leader, pulls = ahead.reshape(-1), words.view(np.uint16)
    for i in range(start, stop, group):
        end = min(i + group, stop)
        if i == start or len(leaders) > 1:
            for row in range(end - i):
                source = leaders[(i + row) % len(leaders)]
                for j in range(genes):
                    ahead[row, j] = source[j]
        first, second = i * genes, (particles + i) * genes
        fill_levels(seed, first, words[0])
        fill_levels(seed, second, words[1])
        own_pulls, shared_pulls = pulls[0, first % 4 :], pulls[1, second % 4 :]
        x, v, own = positions[i:end].ravel(), velocities[i:end].ravel(), bests[i:end].ravel()
        next_x, next_v = moved.reshape(-1)[first:], new.reshape(-1)[first:]
        for j in range(len(x)):
            velocity = real(
                keep * v[j]
                + to_own * own_pulls[j] * (own[j] - x[j])
                + to_leader * shared_pulls[j] * (leader[j] - x[j])
            )
            velocity = most if velocity > most else velocity
            velocity = -most if velocity < -most else velocity
            next_v[j], next_x[j] = velocity, x[j] + velocity


@compiled
def move(new: Floats, positions: Floats, velocities: Floats) -> None:
    """Without NumPy's warnings: a swarm may fly off to infinity, where it scores as the worst."""
    for i in range(len(positions)):
        for j in range(positions.shape[1]):
            new[i, j] = positions[i, j] + velocities[i, j]


@compiled
def keep_better(bests: Floats, lowest: Floats, genes: Floats, losses: Floats) -> None:
    for i in range(len(bests)):
        if losses[i] < lowest[i]:
            lowest[i] = losses[i]
            for j in range(bests.shape[1]):
                bests[i, j] = genes[i, j]

"""The swarm's compiled loops. `pso.py` has the formula that they follow.

Each fills an array that it is given: making one in compiled code costs more than a small loop.
"""

import numpy as np
from numpy.typing import NDArray

from neuroevo import Floats, compiled
from neuroevo_strategies.optimizers.draws import LEVELS

__all__: list[str] = []


@compiled
def accelerate(
    new: Floats,
    positions: Floats,
    velocities: Floats,
    bests: Floats,
    leaders: Floats,
    pulls: NDArray[np.uint16],
    inertia: float,
    cognitive: float,
    social: float,
) -> None:
    """`pso.plain_velocity` in one pass, with `pulls` as whole numbers below `LEVELS`."""
    real = positions.dtype.type
    keep, to_own, to_leader = real(inertia), real(cognitive / LEVELS), real(social / LEVELS)
    for i in range(len(positions)):
        leader = leaders[i % len(leaders)]
        for j in range(positions.shape[1]):
            new[i, j] = (
                keep * velocities[i, j]
                + to_own * pulls[0, i, j] * (bests[i, j] - positions[i, j])
                + to_leader * pulls[1, i, j] * (leader[j] - positions[i, j])
            )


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

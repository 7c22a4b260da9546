"""The swarm's built-in operators as one compiled pass, in float32. `pso.py` has the formula."""

import math

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, compiled
from neuroevo_strategies.optimizers.draws import LEVELS, fill_levels, seed_of_levels
from neuroevo_strategies.optimizers.population import Breeder, Swarm

_LOOP, _SINGLE, _NO_LOSSES = 8192, np.dtype(np.float32), np.empty(0)


def fly(pso: Breeder, swarm: Swarm) -> None:
    """Give the swarm the positions and velocities that the `select` and `velocity` slots would."""
    x, bests, pulls = swarm.positions, swarm.personal_bests, pso.velocity.keywords
    leaders, losses = bests, swarm.personal_losses
    if pso.neighbourhood == "ring":
        leaders, losses = bests.take(pso.select(losses, len(x), rng=pso.rng), axis=0), _NO_LOSSES
    # One array holds both. Two would be freed to the system in every generation.
    moved = np.empty((2, len(x), x.shape[1]), _SINGLE)
    seed, limit = seed_of_levels(pso.rng), pso.max_velocity or math.inf
    flat = moved.ravel(), x.ravel(), swarm.velocities.ravel(), bests.ravel()
    w, c1, c2 = pulls["inertia"], pulls["cognitive"], pulls["social"]
    if pso.run_threads == 1:  # This call costs a small swarm less than the other.
        _move(0, len(x), *flat, leaders, losses, seed, w, c1, c2, limit)
    else:
        pso.in_threads(_move, x.shape, *flat, leaders, losses, seed, w, c1, c2, limit)
    swarm.positions, swarm.velocities = moved[0], moved[1]


def velocities(
    swarm: Swarm, leaders: Floats, rng: Generator, weights: tuple[float, float, float]
) -> Floats:
    """Return the next velocities, (particles, genes).

    `weights` holds the inertia, the cognitive weight and the social weight.
    """
    x, v, bests = swarm.positions, swarm.velocities, swarm.personal_bests
    moved, seed = np.empty((2, *x.shape), x.dtype), seed_of_levels(rng)
    flat = moved.ravel(), x.ravel(), v.ravel(), bests.ravel()
    _move(0, len(x), *flat, leaders, _NO_LOSSES, seed, *weights, math.inf)
    return np.asarray(moved[1])


@compiled
def _move(
    start: int,
    stop: int,
    moved: Floats,
    positions: Floats,
    velocities: Floats,
    bests: Floats,
    leaders: Floats,
    losses: Floats,
    seed: int,
    inertia: float,
    cognitive: float,
    social: float,
    limit: float,
) -> None:
    """Write the next positions and velocities of the particles from `start` to `stop` to `moved`.

    `moved` is (2, particles, genes), and so are the random pulls, which are that seed's `levels`.
    The first four arrays come flattened, since reshaping them here would be slow to compile.
    If `losses` are given, all follow the leader with the lowest one. No velocity exceeds `limit`.
    """
    real, genes, half = positions.dtype.type, leaders.shape[1], len(positions)
    keep, to_own, to_leader = real(inertia), real(cognitive / LEVELS), real(social / LEVELS)
    best, most = 0, real(limit)
    for k in range(len(losses)):
        best = k if losses[k] < losses[best] else best
    has_one_leader = len(losses) > 0 or len(leaders) == 1
    # Short rows go through one loop together, since its ends would take longer than its middle.
    group = min(stop - start, max(1, _LOOP // genes))
    ahead, size = np.empty(group * genes, real), group * genes // 4 + 2
    own_words, shared_words = np.empty(size, np.uint64), np.empty(size, np.uint64)
    own_pulls, shared_pulls = own_words.view(np.uint16), shared_words.view(np.uint16)
    for i in range(start, stop, group):
        rows = min(group, stop - i)
        if i == start or not has_one_leader:
            for row in range(rows):
                leader = np.uintp(best if has_one_leader else (i + row) % len(leaders))
                for j in range(genes):
                    ahead[np.uintp(row * genes + j)] = leaders[leader, j]
        first, second = i * genes, half + i * genes
        fill_levels(seed, first, own_words)
        fill_levels(seed, second, shared_words)
        # Unsigned indices let the loop vectorise.
        at, speed_at = np.uintp(first), np.uintp(second)
        own, shared = np.uintp(first % 4), np.uintp(second % 4)
        for j in range(np.uintp(rows * genes)):
            x = positions[at + j]
            velocity = real(
                keep * velocities[at + j]
                + to_own * own_pulls[own + j] * (bests[at + j] - x)
                + to_leader * shared_pulls[shared + j] * (ahead[j] - x)
            )
            velocity = most if velocity > most else velocity
            velocity = -most if velocity < -most else velocity
            moved[speed_at + j], moved[at + j] = velocity, x + velocity

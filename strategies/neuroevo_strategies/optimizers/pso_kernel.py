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
    seed, limit, v = seed_of_levels(pso.rng), pso.max_velocity or math.inf, swarm.velocities
    w, c1, c2 = pulls["inertia"], pulls["cognitive"], pulls["social"]
    if pso.run_threads == 1:  # This call costs a small swarm less than the other.
        _move(0, len(x), moved, x, v, bests, leaders, losses, seed, w, c1, c2, limit)
    else:
        pso.in_threads(_move, x.shape, moved, x, v, bests, leaders, losses, seed, w, c1, c2, limit)
    swarm.positions, swarm.velocities = moved[0], moved[1]


def velocities(
    swarm: Swarm, leaders: Floats, rng: Generator, weights: tuple[float, float, float]
) -> Floats:
    """Return the next velocities, (particles, genes).

    `weights` holds the inertia, the cognitive weight and the social weight.
    """
    x, v, bests = swarm.positions, swarm.velocities, swarm.personal_bests
    moved, seed = np.empty((2, *x.shape), x.dtype), seed_of_levels(rng)
    _move(0, len(x), moved, x, v, bests, leaders, _NO_LOSSES, seed, *weights, math.inf)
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
    If `losses` are given, all follow the leader with the lowest one. No velocity exceeds `limit`.
    """
    real = positions.dtype.type
    if len(losses):
        leaders = leaders[losses.argmin() :][:1]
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
                source, target = leaders[(i + row) % len(leaders)], ahead[row]
                for j in range(genes):
                    target[j] = source[j]
        first, second = i * genes, (particles + i) * genes
        fill_levels(seed, first, words[0])
        fill_levels(seed, second, words[1])
        own_pulls, shared_pulls = pulls[0, first % 4 :], pulls[1, second % 4 :]
        x, v, own = positions[i:end].ravel(), velocities[i:end].ravel(), bests[i:end].ravel()
        next_x, next_v = moved[0].reshape(-1)[first:], moved[1].reshape(-1)[first:]
        for j in range(len(x)):
            velocity = real(
                keep * v[j]
                + to_own * own_pulls[j] * (own[j] - x[j])
                + to_leader * shared_pulls[j] * (leader[j] - x[j])
            )
            velocity = most if velocity > most else velocity
            velocity = -most if velocity < -most else velocity
            next_v[j], next_x[j] = velocity, x[j] + velocity

"""Particle swarm optimization with an inertia weight."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, InputError, Optimizer, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.draws import LEVELS, levels, seed_of_levels
from neuroevo_strategies.optimizers.population import carried_over, uniform_population
from neuroevo_strategies.optimizers.swarm_kernels import fly, keep_better, move

__all__ = ["PSO", "Swarm", "inertia_velocity", "ring_leaders", "select_best"]

_SINGLE = np.dtype(np.float32)


@stored("Swarm")
@dataclass
class Swarm:
    """Arrays of shape (particles, genes); losses are (particles,)."""

    positions: Floats
    velocities: Floats
    personal_bests: Floats
    personal_losses: Floats


def select_best(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """The rows of the k lowest losses."""
    return losses.argsort(kind="stable")[:k]


def ring_leaders(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """For each of the k particles, the best of itself and its two neighbours on a ring."""
    near: Indices = np.add.outer(np.arange(k), [0, -1, 1]) % k
    leaders: Indices = near[np.arange(k), losses[near].argmin(axis=1)]
    return leaders


def inertia_velocity(
    swarm: Swarm, leader: Floats, *, rng: Generator, inertia: float, cognitive: float, social: float
) -> Floats:
    """Next velocities, (particles, genes), with a fresh random pull for every gene.

    With one pull for each particle, n particles would never leave an n-dimensional subspace.
    `leader` has one row for the swarm, or one for each particle.
    """
    x, leaders = swarm.positions, leader.reshape(-1, swarm.positions.shape[1])
    if x.dtype == np.float32:  # As in a run.
        new, v, own = np.empty(x.shape, x.dtype), swarm.velocities, swarm.personal_bests
        coefficients = inertia, cognitive, social, math.inf
        fly(
            0,
            len(x),
            np.empty_like(new),
            new,
            x,
            v,
            own,
            leaders,
            seed_of_levels(rng),
            *coefficients,
        )
        return new
    pulls = levels(rng, (2, *x.shape)) / LEVELS
    return plain_velocity(swarm, np.resize(leaders, x.shape), pulls, inertia, cognitive, social)


@np.errstate(over="ignore", invalid="ignore")
def plain_velocity(
    swarm: Swarm, leader: Floats, pulls: Floats, inertia: float, cognitive: float, social: float
) -> Floats:
    """v = w v + c1 r1 (own best - x) + c2 r2 (leader - x), for `pulls` r1 and r2 from 0 to 1."""
    own, shared = pulls
    velocities: Floats = (
        inertia * swarm.velocities
        + cognitive * own * (swarm.personal_bests - swarm.positions)
        + social * shared * (leader - swarm.positions)
    )
    return velocities


@stored(
    "PSO",
    options=(
        "population",
        "inertia",
        "cognitive",
        "social",
        "spread",
        "neighbourhood",
        "max_velocity",
    ),
)
class PSO(Optimizer):
    """Particle swarm optimization. The defaults are those of the GILT paper.

    Shi and Eberhart (1998), doi:10.1109/ICEC.1998.699146.

    Args:
        population: Particles.
        inertia: The share of its velocity that a particle keeps.
        cognitive: The pull towards a particle's own best position.
        social: The pull towards the leader.
        spread: How far from the start vector the first particles lie, in each gene.
        neighbourhood: "global", where all follow the best particle, or "ring".
        max_velocity: The largest move of a gene in one generation.

    Slots:
        populate(x0, size, rng): The first positions.
        select: Chooses the leader among the personal bests; on a ring, one for each particle.
        velocity(swarm, leader, rng): The next velocities.
        mate: Empty at first. Crosses each new position with the particle's personal best.
        mutate: Empty at first. Disturbs each new position.

    >>> swarm = PSO().start([3.0, -2.0], rng=0)
    >>> for _ in range(100):
    ...     genes = swarm.ask()
    ...     swarm.tell(genes, (genes**2).sum(axis=1))
    >>> bool(swarm.swarm.personal_losses.min() < 1e-6)
    True
    """

    # The state of a running copy.
    swarm: Swarm
    _scored: bool

    slot_names = ("populate", "select", "velocity", "mate", "mutate")

    def __init__(
        self,
        population: int = 15,
        *,
        inertia: float = 0.73,
        cognitive: float = 1.5,
        social: float = 1.5,
        spread: float = 0.25,
        neighbourhood: str = "global",
        max_velocity: float | None = None,
    ) -> None:
        self.population = checks.integer("population", population, at_least=2)
        self.inertia = checks.number("inertia", inertia)
        self.cognitive = checks.number("cognitive", cognitive, at_least=0)
        self.social = checks.number("social", social, at_least=0)
        self.spread = checks.number("spread", spread, above=0)
        self.neighbourhood = checks.choice("neighbourhood", neighbourhood, ("global", "ring"))
        if max_velocity is not None:
            max_velocity = checks.number("max_velocity", max_velocity, above=0)
        self.max_velocity = max_velocity
        pulls = {"inertia": self.inertia, "cognitive": self.cognitive, "social": self.social}
        self.register("populate", uniform_population, spread=self.spread)
        self.register("select", ring_leaders if neighbourhood == "ring" else select_best)
        self.register("velocity", inertia_velocity, **pulls)

    def setup(self, x0: Floats) -> None:
        self._release(self.populate(x0, self.population, rng=self.rng))

    def resume(self, x0: Floats, keep: float) -> None:
        """Carry positions over, but forget velocities and personal bests."""
        fresh = self.populate(x0, self.population, rng=self.rng)
        self._release(carried_over(fresh, self.swarm.positions, self.swarm.personal_losses, keep))

    def _release(self, positions: Floats) -> None:
        unscored = np.full(len(positions), np.inf)
        self.swarm = Swarm(positions, np.zeros_like(positions), positions.copy(), unscored)
        self._scored = False

    def ask(self) -> Floats:
        self.check_started()
        swarm = self.swarm
        if not self._scored:
            return swarm.positions
        is_stock = getattr(self.velocity, "func", None) is inertia_velocity
        if is_stock and swarm.positions.dtype == _SINGLE:
            self._fly(swarm, self._leaders(swarm), self.velocity.keywords)
        else:
            self._move(swarm, self.velocity(swarm, self._leaders(swarm).copy(), rng=self.rng))
        if hasattr(self, "mate"):
            swarm.positions, _ = self.apply_mate(swarm.positions, swarm.personal_bests.copy())
        if hasattr(self, "mutate"):
            swarm.positions = self.apply_mutate(swarm.positions)
        return swarm.positions

    def _leaders(self, swarm: Swarm) -> Floats:
        count = self.population if self.neighbourhood == "ring" else 1
        is_stock = getattr(self.select, "func", None) is select_best
        if is_stock and count == 1 and type(self).apply_select is Optimizer.apply_select:
            return swarm.personal_bests[swarm.personal_losses.argmin(), None]
        rows = self.apply_select(swarm.personal_bests, swarm.personal_losses, count)
        return swarm.personal_bests.take(rows, axis=0)

    def _move(self, swarm: Swarm, velocities: Floats) -> None:
        if self.max_velocity:
            velocities = velocities.clip(-self.max_velocity, self.max_velocity)
        if velocities.shape != swarm.positions.shape:
            shapes = f"{swarm.positions.shape}, not {velocities.shape}"
            raise InputError(f"The velocity operator must return the shape {shapes}.")
        moved = np.empty_like(swarm.positions)
        move(moved, swarm.positions, velocities)
        swarm.positions, swarm.velocities = moved, velocities

    def _fly(self, swarm: Swarm, leaders: Floats, options: dict[str, float]) -> None:
        """`_move` by `inertia_velocity` with those options, to the same bits in one pass."""
        shape = swarm.positions.shape
        # Freed as two arrays, the memory would go back to the system in every generation.
        both = np.empty((2, *shape), _SINGLE)
        positions, velocities = both[0], both[1]
        self.in_threads(
            fly,
            shape,
            positions,
            velocities,
            swarm.positions,
            swarm.velocities,
            swarm.personal_bests,
            leaders,
            seed_of_levels(self.rng),
            options["inertia"],
            options["cognitive"],
            options["social"],
            self.max_velocity or math.inf,
        )
        swarm.positions, swarm.velocities = positions, velocities

    def losses_to_beat(self) -> Floats:
        return self.swarm.personal_losses

    def remembered(self) -> Floats:
        return self.swarm.personal_bests[: self.population * self._scored]

    def rescored(self, losses: Floats) -> None:
        self.swarm.personal_losses = losses.copy()

    def tell(self, genes: Floats, losses: Floats) -> None:
        swarm = self.swarm
        if genes.shape != swarm.positions.shape or losses.shape != swarm.personal_losses.shape:
            raise InputError(f"tell() needs all {self.population} particles, and a loss for each.")
        keep_better(swarm.personal_bests, swarm.personal_losses, genes, losses)
        self._scored = True

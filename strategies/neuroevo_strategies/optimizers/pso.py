"""Particle swarm optimization with an inertia weight."""

from __future__ import annotations

import copy

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, InputError, Optimizer, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers import pso_kernel
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import LEVELS, levels
from neuroevo_strategies.optimizers.population import (
    Breeder,
    Swarm,
    keep_better,
    uniform_population,
)

__all__ = ["PSO", "Swarm", "inertia_velocity", "ring_leaders", "select_best"]

_SINGLE = np.dtype(np.float32)


def select_best(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """Return the indices of the k lowest losses, best first.

    Args:
        losses: Each member's loss, (members,).
        k: The number of members to choose.
        rng: Not used. Every selection operator is given a generator.
    """
    return losses.argsort(kind="stable")[:k]


def ring_leaders(losses: Floats, k: int, *, rng: Generator) -> Indices:
    """Choose each particle's leader: the best of itself and its two neighbours on a ring.

    Args:
        losses: The loss of each particle's personal best, (particles,).
        k: The number of particles.
        rng: Not used. Every selection operator is given a generator.

    Returns:
        The index of each particle's leader, (k,).
    """
    near: Indices = np.add.outer(np.arange(k), [0, -1, 1]) % k
    leaders: Indices = near[np.arange(k), losses[near].argmin(axis=1)]
    return leaders


def inertia_velocity(
    swarm: Swarm, leader: Floats, *, rng: Generator, inertia: float, cognitive: float, social: float
) -> Floats:
    """Return the next velocities, v = w v + c1 r1 (own best - x) + c2 r2 (leader - x).

    The pulls r1 and r2 are drawn from 0 to 1 for every gene. With one pull for each particle, n
    particles would never leave an n-dimensional subspace.

    Args:
        swarm: The particles, with their positions x, velocities v and personal bests.
        leader: The position that all follow, (1, genes), or one for each, (particles, genes).
        rng: The generator that supplies the random numbers.
        inertia, cognitive, social: The coefficients w, c1 and c2.

    Returns:
        A new array, (particles, genes).
    """
    x, leaders = swarm.positions, leader.reshape(-1, swarm.positions.shape[1])
    if x.dtype == _SINGLE:  # The kernel follows the formula below, and rounds as it does in a run.
        return pso_kernel.velocities(swarm, leaders, rng, (inertia, cognitive, social))
    own, shared = levels(rng, (2, *x.shape)) / LEVELS
    with np.errstate(over="ignore", invalid="ignore"):
        velocities: Floats = (
            inertia * swarm.velocities
            + cognitive * own * (swarm.personal_bests - x)
            + social * shared * (np.resize(leaders, x.shape) - x)
        )
    return velocities


_LEADERS = {"global": select_best, "ring": ring_leaders}


@stored("PSO", options="all")
class PSO(Breeder):
    """Particle swarm optimization. The defaults are those of the GILT paper.

    Each particle flies through the space of genes, pulled towards the best position that it has
    found and towards a leader's. See Shi and Eberhart (1998), doi:10.1109/ICEC.1998.699146.

    Args:
        population: The number of particles.
        inertia: The share of its velocity that a particle keeps.
        cognitive: The strength of the pull towards a particle's own best position.
        social: The strength of the pull towards the leader.
        spread: The greatest distance, in each gene, between a first particle and the start vector.
        neighbourhood: With "global", all follow the best particle. With "ring", each follows the
            best of itself and its two neighbours.
        max_velocity: The largest move of a gene in one generation, or None for no limit.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A particle that
            crosses a limit is mirrored back, and loses its velocity in that gene.

    Slots:
        populate(x0, size, rng): Draws the first positions around the start vector.
        select: Chooses the leader among the personal bests, or on a ring one for each particle.
        velocity(swarm, leader, rng): Returns the next velocities.
        mate: Crosses each new position with the particle's personal best. This slot is empty until
            you fill it.
        mutate: Disturbs each new position. This slot is empty too.

    >>> swarm = PSO().start([3.0, -2.0], rng=0)
    >>> for _ in range(100):
    ...     genes = swarm.ask()
    ...     swarm.tell(genes, (genes**2).sum(axis=1))
    >>> bool(swarm.swarm.personal_losses.min() < 1e-6)
    True
    """

    # The state of a running copy.
    swarm: Swarm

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
        bounds: Bounds | None = None,
    ) -> None:
        self.population = checks.integer("population", population, at_least=2)
        self.inertia = checks.number("inertia", inertia)
        self.cognitive = checks.number("cognitive", cognitive, at_least=0)
        self.social = checks.number("social", social, at_least=0)
        self.spread = checks.number("spread", spread, above=0)
        self.neighbourhood = checks.choice("neighbourhood", neighbourhood, _LEADERS)
        if max_velocity is not None:
            max_velocity = checks.number("max_velocity", max_velocity, above=0)
        self.max_velocity = max_velocity
        self.keep_within(bounds)
        pulls = {"inertia": self.inertia, "cognitive": self.cognitive, "social": self.social}
        self.register("populate", uniform_population, spread=self.spread)
        self.register("select", _LEADERS[neighbourhood])
        self.register("velocity", inertia_velocity, **pulls)

    def _members_and_losses(self) -> tuple[Floats, Floats]:
        return self.swarm.positions, self.swarm.personal_losses

    def _begin_with(self, members: Floats) -> None:
        unscored = np.full(len(members), np.inf)
        self.swarm = Swarm(members, np.zeros_like(members), members.copy(), unscored)
        self._scored = False

    def _replace(self, member: int, genes: Floats, loss: float) -> None:
        swarm = self.swarm = copy.deepcopy(self.swarm)
        swarm.positions[member] = swarm.personal_bests[member] = genes
        swarm.personal_losses[member] = loss

    def ask(self) -> Floats:
        if not self._scored:
            self.check_started()
            return self.swarm.positions
        swarm = self.swarm
        if self._has_built_in_operators():  # The kernel gives the same bits in one pass.
            pso_kernel.fly(self, swarm)
        else:
            self._fly(swarm)
        if hasattr(self, "mate"):
            swarm.positions, _ = self.apply_mate(swarm.positions, swarm.personal_bests.copy())
        if hasattr(self, "mutate"):
            swarm.positions = self.apply_mutate(swarm.positions)
        if self._box is not None:
            # A particle that kept its velocity would hit the same wall again and again.
            inside = self._box.reflect(swarm.positions)
            swarm.velocities = np.where(inside == swarm.positions, swarm.velocities, 0)
            swarm.positions = inside
        return swarm.positions

    def _fly(self, swarm: Swarm) -> None:
        """Choose the leaders, update the velocities, and move the particles by them."""
        count = self.population if self.neighbourhood == "ring" else 1
        rows = self.apply_select(swarm.personal_bests, swarm.personal_losses, count)
        velocities = self.velocity(swarm, swarm.personal_bests[rows], rng=self.rng)
        if self.max_velocity:
            velocities = velocities.clip(-self.max_velocity, self.max_velocity)
        if velocities.shape != swarm.positions.shape:
            shapes = f"{swarm.positions.shape}, not {velocities.shape}"
            raise InputError(f"The velocity operator must return the shape {shapes}.")
        # A swarm may fly off to infinity, where it scores as the worst.
        with np.errstate(over="ignore", invalid="ignore"):
            swarm.positions = (swarm.positions + velocities).astype(swarm.positions.dtype)
        swarm.velocities = velocities

    def _has_built_in_operators(self) -> bool:
        return (
            getattr(self.velocity, "func", None) is inertia_velocity
            and getattr(self.select, "func", None) is _LEADERS.get(self.neighbourhood)
            and type(self).apply_select is Optimizer.apply_select
            and self.swarm.positions.dtype == _SINGLE
        )

    def losses_to_beat(self) -> Floats:
        return self.swarm.personal_losses

    def remembered(self) -> Floats:
        return self.swarm.personal_bests[: self.population * self._scored]

    def rescored(self, losses: Floats) -> None:
        self.swarm.personal_losses = losses.copy()

    def tell(self, genes: Floats, losses: Floats) -> None:
        keep_better(self.swarm.personal_bests, self.swarm.personal_losses, genes, losses, False)
        self._scored = True

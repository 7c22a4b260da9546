"""Particle swarm optimization with an inertia weight."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Optimizer, checks
from neuroevo_strategies.optimizers.population import carried_over, uniform_population

__all__ = ["PSO", "Swarm", "inertia_velocity", "select_best"]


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


def inertia_velocity(
    swarm: Swarm, leader: Floats, *, rng: Generator, inertia: float, cognitive: float, social: float
) -> Floats:
    """Next velocities, (particles, genes), with a fresh random pull for every gene.

    With one pull for each particle, n particles would never leave an n-dimensional subspace.
    """
    own, shared = rng.random((2, *swarm.positions.shape), dtype=swarm.positions.dtype)
    velocities: Floats = (
        inertia * swarm.velocities
        + cognitive * own * (swarm.personal_bests - swarm.positions)
        + social * shared * (leader - swarm.positions)
    )
    return velocities


class PSO(Optimizer):
    """Particle swarm optimization. The defaults are those of the GILT paper.

    Args:
        population: Particles.
        inertia: The share of its velocity that a particle keeps.
        cognitive: The pull towards a particle's own best position.
        social: The pull towards the leader.
        spread: How far from the start vector the first particles lie, in each gene.

    Slots:
        populate(x0, size, rng): The first positions.
        select: Chooses the leader among the personal bests.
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

    def __init__(
        self,
        population: int = 15,
        *,
        inertia: float = 0.73,
        cognitive: float = 1.5,
        social: float = 1.5,
        spread: float = 0.25,
    ) -> None:
        self.population = checks.integer("population", population, at_least=2)
        self.inertia = checks.number("inertia", inertia)
        self.cognitive = checks.number("cognitive", cognitive, at_least=0)
        self.social = checks.number("social", social, at_least=0)
        self.spread = checks.number("spread", spread, above=0)
        pulls = {"inertia": self.inertia, "cognitive": self.cognitive, "social": self.social}
        self.register("populate", uniform_population, spread=self.spread)
        self.register("select", select_best)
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
        swarm = self.swarm
        if self._scored:
            leader = swarm.personal_bests[
                self.apply_select(swarm.personal_bests, swarm.personal_losses, 1)
            ]
            # A swarm with too much inertia flies off to infinity, where it scores as the worst.
            with np.errstate(over="ignore", invalid="ignore"):
                swarm.velocities = self.velocity(swarm, leader, rng=self.rng)
                swarm.positions = swarm.positions + swarm.velocities
            if hasattr(self, "mate"):
                swarm.positions, _ = self.apply_mate(swarm.positions, swarm.personal_bests.copy())
            if hasattr(self, "mutate"):
                swarm.positions = self.apply_mutate(swarm.positions)
        return swarm.positions

    def tell(self, genes: Floats, losses: Floats) -> None:
        swarm = self.swarm
        better = losses < swarm.personal_losses
        np.copyto(swarm.personal_bests, genes, where=better[:, None])
        np.copyto(swarm.personal_losses, losses, where=better)
        self._scored = True

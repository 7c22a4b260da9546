"""Differential evolution (Storn and Price)."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Optimizer, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers import de_kernel
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import LEVELS, levels
from neuroevo_strategies.optimizers.population import Challenged, keep_better, uniform_population

__all__ = ["DE", "binomial_crossover", "current_to_best_1", "rand_1"]


def _others(size: int, count: int, rng: Generator) -> Indices:
    """Draw `count` distinct other members for each member, as indices (count, size)."""
    order, offsets = rng.permutation(size), 1 + rng.choice(size - 1, count, replace=False)
    others: Indices = order[(order.argsort() + offsets[:, None]) % size]
    return others


def rand_1(members: Floats, losses: Floats, *, rng: Generator, weight: float) -> Floats:
    """Give each member the donor a + F (b - c), where a, b and c are three other members.

    Args:
        members: The population, (members, genes).
        losses: Not used. Every operator in the slot `donors` is given the members' losses.
        rng: The generator that supplies the random numbers.
        weight: The differential weight, F.

    Returns:
        The donors, (members, genes).
    """
    a, b, c = members[_others(len(members), 3, rng)]
    donors: Floats = a + weight * (b - c)
    return donors


def current_to_best_1(members: Floats, losses: Floats, *, rng: Generator, weight: float) -> Floats:
    """Give each member x the donor x + F (best - x) + F (a - b), with two other members a and b.

    Args:
        members: The population, (members, genes).
        losses: Each member's loss, (members,). The lowest marks the best member.
        rng: The generator that supplies the random numbers.
        weight: The differential weight, F.

    Returns:
        The donors, (members, genes).
    """
    a, b = members[_others(len(members), 2, rng)]
    donors: Floats = members + weight * (members[losses.argmin()] - members + a - b)
    return donors


def binomial_crossover(
    members: Floats, donors: Floats, *, rng: Generator, rate: float
) -> tuple[Floats, Floats]:
    """Mix each member with its donor, gene by gene, into a trial vector.

    Args:
        members, donors: The population and each member's donor, (members, genes).
        rng: The generator that supplies the random numbers.
        rate: The probability that a gene comes from the donor. At least one gene always does.

    Returns:
        The trials, (members, genes), and the unchanged donors, since a crossover returns a pair.
    """
    taken = levels(rng, members.shape) < round(rate * LEVELS)
    taken[np.arange(len(taken)), rng.integers(taken.shape[1], size=len(taken))] = True
    # Products by 0 and 1 are exact, and much faster than a choice that cannot be predicted.
    return donors * taken + members * ~taken, donors


_VARIANTS = {"rand/1/bin": rand_1, "current-to-best/1/bin": current_to_best_1}


@stored("DE", options="all")
class DE(Challenged):
    """Differential evolution: each member gives way to its trial vector if that is no worse.

    A member's trial mixes its own genes with those of a donor, which is built from the differences
    between other members. See Storn and Price (1997), doi:10.1023/A:1008202821328.

    Args:
        population: The number of members.
        variant: How donors are built: "rand/1/bin", or "current-to-best/1/bin", which is faster but
            can stall. The part before the first slash is enough.
        weight: The differential weight, F, which scales the differences.
        crossover_rate: The chance that a gene comes from the donor, CR.
        spread: The greatest distance, in each gene, between a first member and the start vector.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A trial is
            mirrored back inside.

    Slots:
        populate(x0, size, rng): Draws the first members around the start vector.
        donors(members, losses, rng): Returns a donor vector for each member.
        mate: Crosses members with their donors. The first child is the trial.
        mutate: Disturbs each trial. This slot is empty until you fill it.

    >>> DE(variant="current-to-best").start(np.zeros(8), rng=0).ask().shape
    (30, 8)
    """

    slot_names = ("populate", "donors", "mate", "mutate")

    def __init__(
        self,
        population: int = 30,
        *,
        variant: str = "current-to-best/1/bin",
        weight: float = 0.7,
        crossover_rate: float = 0.9,
        spread: float = 0.5,
        bounds: Bounds | None = None,
    ) -> None:
        self.population = checks.integer("population", population, at_least=4)
        short = {name.partition("/")[0]: name for name in _VARIANTS}
        self.variant = checks.choice("variant", short.get(str(variant), variant), _VARIANTS)
        self.weight = checks.number("weight", weight, above=0, at_most=2)
        self.crossover_rate = checks.share("crossover_rate", crossover_rate)
        self.spread = checks.number("spread", spread, above=0)
        self.keep_within(bounds)
        self.register("populate", uniform_population, spread=self.spread)
        self.register("donors", _VARIANTS[self.variant], weight=self.weight)
        self.register("mate", binomial_crossover, rate=self.crossover_rate)

    def ask(self) -> Floats:
        self.check_started()
        if not self._scored:
            return self.members.copy()
        if self._has_built_in_operators():  # The kernel gives the same bits in one pass.
            others = _others(len(self.members), 3 if self.donors.func is rand_1 else 2, self.rng)
            trials = de_kernel.trials(self, others)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                donors = self.donors(self.members, self.losses, rng=self.rng)
                trials, _ = self.apply_mate(self.members.copy(), donors)
        return self._reflected(self.apply_mutate(trials) if hasattr(self, "mutate") else trials)

    def _has_built_in_operators(self) -> bool:
        return (
            getattr(self.donors, "func", None) in (rand_1, current_to_best_1)
            # A NumPy scalar would widen the sums to float64.
            and type(self.donors.keywords.get("weight")) is float
            and getattr(self.mate, "func", None) is binomial_crossover
            and type(self).apply_mate is Optimizer.apply_mate
            and self.members.dtype == np.float32
        )

    def losses_to_beat(self) -> Floats:
        return self.losses

    def tell(self, genes: Floats, losses: Floats) -> None:
        keep_better(self.members, self.losses, genes, losses, ties=True)
        self._scored = True

"""Differential evolution that adapts its rates and shrinks its population (Tanabe and Fukunaga)."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounds
from neuroevo_strategies.optimizers.draws import uniform
from neuroevo_strategies.optimizers.population import Challenged, keep_better, uniform_population

__all__ = ["LSHADE", "current_to_pbest_1"]

_LAST_SIZE, _MEMORY, _ARCHIVE_RATE = 4, 6, 2.6  # These are the paper's.
# By default it begins with `_FIRST` members, and then takes one for so many planned evaluations.
_FIRST, _EVALUATIONS_EACH, _MAX_VALUES = 30, 200, 2_000_000


def current_to_pbest_1(
    members: Floats, losses: Floats, archive: Floats, weights: Floats, *, rng: Generator, p: float
) -> Floats:
    """Give each member x the donor x + F (pbest - x) + F (a - b), by the paper's equation 3.

    Here pbest is one of the best members, a is a member, and b is a member or comes from the
    archive. The vectors x, a and b all differ.

    Args:
        members: The population, (members, genes).
        losses: Each member's loss, (members,).
        archive: Former members that have lost their places, (count, genes). It may be empty.
        weights: Each member's differential weight F, (members,).
        rng: The generator that supplies the random numbers.
        p: The share of the members, and at least two, that count as the best.

    Returns:
        The donors, (members, genes).
    """
    size, own = len(members), np.arange(len(members))
    best = losses.argsort(kind="stable")[rng.integers(max(2, round(p * size)), size=size)]
    a, b = rng.integers(size - 1, size=size), rng.integers(size + len(archive) - 2, size=size)
    a += a >= own
    b += b >= np.minimum(a, own)
    b += b >= np.maximum(a, own)
    others = archive[(b - size).clip(0)] if len(archive) else members.copy()
    others[b < size] = members[b[b < size]]
    return np.asarray(members + weights[:, None] * (members[best] - members + members[a] - others))


@stored("LSHADE", options="all")
class LSHADE(Challenged):
    """Differential evolution that adapts its own rates, and whose population shrinks.

    The weight F and the crossover rate CR follow the values that have worked. See Tanabe and
    Fukunaga (2014), doi:10.1109/CEC.2014.6900380. The population falls linearly to four as the
    budget or `total_steps` is spent. Under `max_seconds` alone, it keeps its size. The history
    gains the column "members".

    Unlike in the paper, the first members lie around the start vector and not in all of a box, and
    a crossover rate that has fallen to zero can recover.

    Args:
        population: The number of members at the start. None gives the paper's 18 x genes only if
            the budget has 200 evaluations for each member. The search then scores up to 30 members
            first, sees what part of the budget or of `total_steps` they took, and adds as many as
            that rule allows. So 10,000 evaluations give at most 50 members.
        spread: The greatest distance, in each gene, between a first member and the start vector.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. A gene that would
            cross a limit goes halfway to it.

    Slots:
        populate(x0, size, rng): Draws the first members around the start vector.
        donors(members, losses, archive, weights, rng): Returns a donor for each member, with that
            member's own F.

    >>> search = LSHADE().start([3.0, -2.0], rng=0)
    >>> for generation in range(100):
    ...     search.budget_share = generation / 100  # A run sets this itself.
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> len(genes), bool(np.abs(genes).max() < 1e-3)
    (4, True)
    """

    # The state of a running copy.
    archive: Floats  # Members that have lost their place, (count, genes).
    memory: Floats  # The rows M_F and M_CR, oldest first. An M_CR of -inf is the terminal value.
    _drawn: Floats  # Each trial's F and CR, (2, members).
    _began: float | None = None  # The `budget_share` of the first generation.
    _first_size: int | None = None  # N_init, once it is known.

    slot_names = ("populate", "donors")

    def __init__(
        self, population: int | None = None, *, spread: float = 0.5, bounds: Bounds | None = None
    ) -> None:
        if population is not None:
            population = checks.integer("population", population, at_least=_LAST_SIZE)
        self.population = population  # type: ignore[assignment]
        self.spread = checks.number("spread", spread, above=0)
        self.keep_within(bounds)
        self.register("populate", uniform_population, spread=self.spread)
        self.register("donors", current_to_pbest_1, p=0.11)

    def setup(self, x0: Floats) -> None:
        self.memory, self._began, self._first_size = np.full((2, _MEMORY), 0.5), None, None
        self._begin_with(self._drawn_around(x0, self.population or min(18 * len(x0), _FIRST)))

    def _begin_with(self, members: Floats) -> None:
        super()._begin_with(members.astype(float))
        self.archive = self.members[:0].copy()

    def _size(self) -> int:
        return len(self.members)

    def _resize(self, began: float) -> None:
        """Drop the worst members by equation 10, once the first generation has shown its cost."""
        (size, genes), spent = self.members.shape, (self.budget_share - began) / (1 - began or 1)
        if self._first_size is None:
            allowed = int(size / spent / _EVALUATIONS_EACH) if spent > 0 else 0
            most = min(18 * genes, _MAX_VALUES // genes)
            self._first_size = self.population or max(size, min(most, allowed))
            new = self._drawn_around(self.members[0], max(0, self._first_size - size) + 1)[1:]
            self.members = np.concatenate([self.members, new])
            self.losses = np.append(self.losses, np.full(len(new), np.inf))
        size = round(self._first_size + (_LAST_SIZE - self._first_size) * min(spent, 1))
        if size < len(self.members):
            kept = self.losses.argsort(kind="stable")[:size]
            self.members, self.losses = self.members[kept], self.losses[kept]
        if len(self.archive) > (room := round(_ARCHIVE_RATE * len(self.members))):
            self.archive = self.archive[self.rng.permutation(len(self.archive))[:room]]

    def ask(self) -> Floats:
        self.check_started()
        self._began = self.budget_share if self._began is None else self._began
        if not self._scored:
            return self.members.copy()
        self._resize(self._began)
        x, rng, size = self.members, self.rng, len(self.members)
        f, cr = self.memory[:, rng.integers(_MEMORY, size=size)]
        # Equations 1 and 2. F comes from the part of a Cauchy distribution that lies above 0.
        f = (f + 0.1 * np.tan(rng.uniform(np.arctan(-f / 0.1), np.pi / 2))).clip(1e-9, 1)
        self._drawn = np.array([f, cr := (cr + rng.normal(0, 0.1, size)).clip(0, 1)])
        donors = self.donors(x, self.losses, self.archive, f, rng=rng).clip(-1e30, 1e30)
        if (inside := self.within_bounds(donors)) is not donors:  # Equation 4.
            donors = np.where(inside == donors, donors, (inside + x) / 2)
        taken = uniform(rng, x.shape) < cr[:, None]  # Equation 5.
        taken[np.arange(size), rng.integers(x.shape[1], size=size)] = True
        return np.where(taken, donors, x)

    def losses_to_beat(self) -> Floats:
        return self.losses

    def tell(self, genes: Floats, losses: Floats) -> None:
        parents, before = self.members.copy(), self.losses.copy()
        keep_better(self.members, self.losses, genes, losses, ties=True)  # Equation 6.
        won = (self.losses < before) & np.isfinite(before) & np.isfinite(self.losses)
        if self._scored and won.any():
            self.archive = np.concatenate([self.archive, parents[won]])
            # Equations 7 to 9: Lehmer means of what worked, weighted by the gain in loss.
            gains, drawn = before[won] / 2 - self.losses[won] / 2 + 5e-324, self._drawn[:, won]
            above, below = np.array([drawn**2, drawn]) @ (gains / gains.max())
            means = np.divide(above, below, out=np.array([0.5, -np.inf]), where=below > 0)
            self.memory = np.column_stack([self.memory[:, 1:], means])
        self._scored = True

    def history_row(self) -> dict[str, float]:
        return {"members": len(self.members)}

"""The base class of optimizers."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.arrays import as_floats
from neuroevo.base.scope import held
from neuroevo.base.seeding import borrowed_globals
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.kernels.threads import in_own_ranges
from neuroevo.optimizers import deap_operators
from neuroevo.optimizers.deap_operators import Individual, Operator
from neuroevo.optimizers.selection import checked_rows
from neuroevo.optimizers.toolbox import Toolbox

# Below this many genes in a population, handing work to a thread costs more than it saves.
_MIN_THREADED = 500_000


class Optimizer(Toolbox, ABC):
    """The base class of optimizers, which minimise a function of a vector by ask and tell.

    A subclass writes `setup`, `ask` and `tell`, and draws random numbers only from `self.rng`. All
    other methods are optional. An optimizer knows nothing of networks. The instance that you build
    is a template, which never changes: `start` returns a running copy of it.

    An optimizer is also a DEAP toolbox, so its steps can be operators that users replace. Register
    them in `__init__`, list their slots in `slot_names`, and call them through `apply_select`,
    `apply_mate` and `apply_mutate`. An operator with an `rng` parameter is batched: it takes the
    whole population as an array. Any other is called with individuals, as DEAP's own operators are.
    In a run, an operator in the slot "ranking" decides which numbers `tell` gets in place of the
    losses.

    Attributes:
        rng: The NumPy generator of a running copy. It is set before `setup` is called.

    >>> class RandomSearch(Optimizer):
    ...     def setup(self, x0):
    ...         self.best, self.lowest = x0, np.inf
    ...     def ask(self):
    ...         return self.best + self.rng.normal(0, 0.1, (20, len(self.best)))
    ...     def tell(self, genes, losses):
    ...         if losses.min() < self.lowest:
    ...             self.best, self.lowest = genes[losses.argmin()], losses.min()
    >>> RandomSearch().start([1.0, 2.0], rng=0).ask().shape
    (20, 2)
    """

    rng: Generator
    #: The fraction of the run's budget that was spent before this generation, from 0 to 1. Use it
    #: for schedules. It follows `total_steps` too, and stays 0 if the run has neither limit.
    budget_share: float = 0.0
    #: Whether the run's problem is noisy, so that each generation is scored on a new sample.
    on_samples: bool = False
    # In a run, the threads that `in_threads` may use.
    run_threads: int = 1
    #: The evaluations that the optimizer may still plan for, or None if the run has no budget.
    budget_left: int | None = None
    _takes_rng: dict[str, tuple[Operator, bool]]

    def __new__(cls, *args: Any, **options: Any) -> Self:
        self = super().__new__(cls, *args, **options)
        self._takes_rng = {}
        return self

    @abstractmethod
    def setup(self, x0: Floats) -> None:
        """Begin a search. Set all the attributes that change during the search here.

        Args:
            x0: The vector to search around, (genes,). In a run it is float32.
        """

    @abstractmethod
    def ask(self) -> Floats:
        """Return the next generation's candidates, (population, genes)."""

    @abstractmethod
    def tell(self, genes: Floats, losses: Floats) -> None:
        """Learn from the losses of the candidates that `ask` returned last.

        Args:
            genes: Those candidates, (population, genes).
            losses: Their losses, (population,), where lower is better. A loss may be infinite, but
                is never NaN.
        """

    def resume(self, x0: Floats, keep: float) -> None:
        """Go on after the function has changed, so that no earlier loss holds.

        `Layered` calls this when it comes back to a block. By default it calls `setup` again.

        Args:
            x0: The vector that is now in use, (genes,).
            keep: The fraction of the population to carry over, from 0 to 1.
        """
        self.setup(x0)

    def adopt(self, genes: Floats) -> None:
        """Take the networks of `evolve(start=...)` into the search.

        A run calls this once, right after `start`. By default it does nothing, so only the best
        network counts, as `x0`.

        Args:
            genes: The networks' genes, (count, genes). They come best first, and the first is `x0`.
        """

    def immigrate(self, genes: Floats, losses: Floats) -> bool:
        """Take migrants from another search into this one. `Islands` calls this.

        Args:
            genes: The migrants, (count, genes), best first.
            losses: Their losses, (count,). On a noisy problem, they come from another sample than
                the losses that `tell` got.

        Returns:
            True if the optimizer has taken the migrants in. The default is False, and the run then
            calls `resume(genes[0], keep=1)` if that migrant beats the search's own best.
        """
        return False

    def within_bounds(self, genes: Floats) -> Floats:
        """Return the nearest genes that this optimizer allows. By default it allows any.

        A run calls this on the start network, which no `ask` has proposed. It must also work on a
        template that has not been started.

        Args:
            genes: One vector or several, (..., genes).
        """
        return genes

    def recommend(self) -> Floats | None:
        """Return a vector that is likely to beat the candidates, such as their mean, or None.

        A run scores this vector beside the candidates, for one more evaluation in each generation,
        and may return it. With None, the default, the run returns its best candidate.
        """
        return None

    def remembered(self) -> Floats | None:
        """Return the vectors, (count, genes), whose old losses the next `tell` will use, or None.

        When the function changes between generations, as with minibatches, the run scores these
        vectors again and passes their losses to `rescored`. With None, the default, the run scores
        only the best vector again. It then shifts all new losses, so that this vector keeps the
        loss that `tell` once got for it. That is enough if you compare new losses only with your
        best vector's.
        """
        return None

    def rescored(self, losses: Floats) -> None:
        """Replace the old losses of the `remembered` vectors. A run calls this before `tell`.

        Args:
            losses: The vectors' losses on the present function, (count,).
        """

    def losses_to_beat(self) -> Floats | None:
        """Return, for each candidate of the last `ask`, the loss above which `tell` ignores it.

        Scoring may then stop early once a candidate is past its mark, and `tell` gets infinity for
        it. With None, the default, every loss is computed in full. A subclass that overrides `tell`
        also gets every loss in full, unless it overrides this method too.
        """
        return None

    def in_threads(self, work: Callable[..., None], shape: Sequence[int], *arguments: Any) -> None:
        """Share the update of a large population among the problem's `n_jobs` threads.

        Args:
            work: A function `work(start, stop, *arguments)` that updates the candidates from
                `start` up to `stop`, and writes to no others. It should be `compiled`.
            shape: The population's shape, (population, genes). A small population, or one outside a
                run, is updated in a single call.
            *arguments: The arrays and numbers to pass on to `work`.
        """
        rows, threads = shape[0], self.run_threads
        if threads == 1 or math.prod(shape) < _MIN_THREADED:
            work(0, rows, *arguments)
        else:
            in_own_ranges(lambda part: work(part.start, part.stop, *arguments), rows, rows, threads)

    def asks_per_generation(self) -> int:
        """Return how often to ask and tell, each time on a new sample, in one noisy generation.

        A run scores the recommendation once in each generation. With more asks, an optimizer that
        proposes one candidate at a time does not lose half of its budget to that.
        """
        return 1

    def borrow_globals(self) -> AbstractContextManager[None]:
        """Let a `with` block seed `random` and `numpy.random`, and restore them afterwards.

        :meta private:
        """
        return borrowed_globals()

    def close_with_run(self, close: Callable[[], object]) -> None:
        """Have a function called when the run ends, even by an error. Outside a run, do nothing.

        :meta private:
        """
        if stack := held(Optimizer, ExitStack[bool | None]):
            stack.callback(close)

    def starts_from_zeros(self) -> bool:
        """Say whether a network without hidden units or given weights should start from zeros.

        The default is False, and the run's seed then draws the weights.
        """
        return False

    def history_row(self) -> dict[str, float]:
        """Return numbers to add to the history after each `tell`, such as {"sigma": self.sigma}."""
        return {}

    def for_block(self, block: Indices, mask: Mask) -> Self:
        """Return a template in which each list of values for single genes is cut to one block.

        Such a list, like `low` of DEAP's operators, has a value for each of a network's genes or
        for each live one. `block` holds the indices of the block's genes, and `mask` says which of
        the network's genes are live.

        :meta private:
        """
        slots = {x: getattr(self, x) for x in ("mate", "mutate") if hasattr(self, x)}
        cut = {x: deap_operators.for_block(slot, block, mask) for x, slot in slots.items()}
        fitted = self if cut == slots else self._copy()
        for name, operator in cut.items():
            if operator is not slots[name]:
                setattr(fitted, name, operator)
        return fitted

    def start(self, x0: ArrayLike, rng: Generator | int | None = None) -> Self:
        """Return a running copy of this optimizer, on which `setup` has been called.

        Args:
            x0: The vector to search around, (genes,).
            rng: A NumPy generator, or a seed for one. None takes a fresh seed.
        """
        self.check_unchanged()
        self.check_slots(also=("map", "evaluate"))  # DEAP's own loops call these.
        vector = as_floats("x0", x0)
        if vector.ndim != 1 or vector.size == 0:
            raise InputError(f"x0 must be a vector of genes, but has shape {vector.shape}.")
        started = self._copy()
        started.forget_options()
        started.rng = np.random.default_rng(rng)
        started.setup(vector.copy())
        return started

    def _copy(self) -> Self:
        # Operators are shared, as their arguments may be large. Our own methods must be rebound.
        shared = {
            id(slot): slot
            for slot in vars(self).values()
            if isinstance(slot, partial) and getattr(slot.func, "__self__", None) is not self
        }
        return copy.deepcopy(self, shared)

    def check_slots(self, also: Collection[str] = ()) -> None:
        """Refuse an operator that nothing would call. A run calls any optimizer's `ranking`.

        :meta private:
        """
        super().check_slots(("ranking", *also))

    def generate(self) -> list[Individual]:
        """Call `ask` and return individuals, as `deap.algorithms.eaGenerateUpdate` expects."""
        self.check_started()
        return Individual.rows(self.ask())

    def check_started(self) -> None:
        """Raise an `InputError` if this optimizer is a template, and not a copy from `start`."""
        if not hasattr(self, "rng"):
            name = type(self).__name__
            raise InputError(f"This {name} is not started. Use the copy that start(x0) returns.")

    def update(self, population: list[Individual]) -> None:
        """Call `tell` with scored individuals, as `deap.algorithms.eaGenerateUpdate` expects.

        Args:
            population: The individuals from `generate`, each with its loss as its fitness value.
        """
        losses = np.array([individual.fitness.values[0] for individual in population])
        self.tell(np.array(population), np.where(np.isnan(losses), np.inf, losses))

    def apply_select(self, genes: Floats, losses: Floats, k: int) -> Indices:
        """Choose candidates with the operator in the slot "select".

        The operator is one like DEAP's, or has the batched form `select(losses, k, rng)`.

        Args:
            genes: The population, (population, genes).
            losses: The loss of each candidate, (population,).
            k: The number of candidates to choose.

        Returns:
            The indices of the chosen candidates, (k,).
        """
        if self._is_batched("select"):
            rows = np.asarray(self.select(losses, k, rng=self.rng))
        else:
            rows = deap_operators.select(self.select, genes, losses, k, self.rng)
        return checked_rows(rows, k, len(losses))

    def apply_mate(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Cross pairs of parents with the operator in the slot "mate".

        The operator is one like DEAP's, or has the batched form `mate(first, second, rng)`.

        Args:
            first, second: The two parents of each pair, each of shape (pairs, genes).

        Returns:
            Two arrays of children, each of shape (pairs, genes).
        """
        if self._is_batched("mate"):
            one, other = self.mate(first, second, rng=self.rng)
        else:
            one, other = deap_operators.mate(self.mate, first, second, self.rng)
        return _like(first, one, "mate"), _like(second, other, "mate")

    def apply_mutate(self, genes: Floats) -> Floats:
        """Return a mutant of each candidate, made by the operator in the slot "mutate".

        The operator is one like DEAP's, or has the batched form `mutate(genes, rng)`.

        Args:
            genes: The candidates, (population, genes).
        """
        if self._is_batched("mutate"):
            return _like(genes, self.mutate(genes, rng=self.rng), "mutate")
        return _like(genes, deap_operators.mutate(self.mutate, genes, self.rng), "mutate")

    def _is_batched(self, slot: str) -> bool:
        operator = getattr(self, slot)
        if self._takes_rng.get(slot, (None,))[0] is not operator:
            self._takes_rng[slot] = operator, "rng" in checks.signature(operator).parameters
        return self._takes_rng[slot][1]


def ignores_losers(optimizer: Optimizer) -> bool:
    """Say whether the optimizer has a `losses_to_beat`, and no subclass has replaced `tell` since.

    A `tell` that was written later may read every loss, so scoring must not stop early for it.
    """
    scopes = vars(optimizer), *map(vars, type(optimizer).__mro__)
    nearest = next(scope for scope in scopes if "tell" in scope or "losses_to_beat" in scope)
    return nearest.get("losses_to_beat") not in (None, Optimizer.losses_to_beat)


def _like(given: Floats, returned: ArrayLike, slot: str) -> Floats:
    """Convert what an operator returned to the type of what it was given, and check its shape."""
    genes = np.asarray(returned, dtype=given.dtype)
    if genes.shape != given.shape:
        raise InputError(
            f"The {slot} operator must return genes of the shape that it got, {given.shape}, "
            f"not {genes.shape}."
        )
    return genes

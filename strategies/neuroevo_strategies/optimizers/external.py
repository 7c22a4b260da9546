"""Another library's ask-and-tell optimizer as one of ours."""

from __future__ import annotations

import copy
import importlib
import math
import random
import warnings
import weakref
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from neuroevo import Floats, InputError, Optimizer, strategy_factory
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounded, Bounds, Folding

__all__ = ["External"]

# On a noisy problem, the run scores the recommendation once for at least this many candidates.
_NOISY_GENERATION = 50


def asks_for(size: int) -> int:
    """Return how many asks of this size make a generation on a noisy problem."""
    return math.ceil(_NOISY_GENERATION / size)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence a library's warnings."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def library(module: str, extra: str, user: Optimizer) -> Any:
    """Import an optional package, or name the extra that installs it."""
    try:
        with user.borrow_globals(), quiet():  # Importing Nevergrad draws random numbers.
            return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{type(user).__name__} needs the package {module}, which cannot be imported "
            f"({error}). Install it: pip install '.[{extra}]'."
        ) from error


class _Live:
    """The outside optimizer at work, with global generators of its own. No file holds this.

    It is asked for its next candidates as soon as it is told. So a thread of the library, which
    may draw from those generators, has come to rest before the caller gets them back.
    """

    def __init__(self, owner: Replayed, x0: Floats, seed: int) -> None:
        self._genes, self._name = len(x0), repr(owner)
        self._states: Any = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()
        self.centre = x0
        with self._own_globals(owner):
            self._search = owner.made(x0.copy(), seed)
            self.close = weakref.finalize(self, getattr(self._search, "close", lambda: None))
            owner.close_with_run(self.close)
            if not all(callable(getattr(self._search, x, None)) for x in ("ask", "tell")):
                raise InputError(
                    f"{self._name} needs an object with ask() and tell(candidates, losses), but "
                    f"make(x0, seed) returned {self._search!r}."
                )
            self.recommends = owner.on_samples and hasattr(self._search, "recommend")
            self.checksum = 0
            self._ask()

    @contextmanager
    def _own_globals(self, owner: Replayed) -> Iterator[None]:
        with owner.borrow_globals():
            random.setstate(self._states[0])
            np.random.set_state(self._states[1])  # noqa: NPY002
            yield
            self._states = random.getstate(), np.random.get_state()  # noqa: NPY002

    def _ask(self) -> None:
        self._candidates = self._search.ask()
        try:
            self.points = np.array(self._candidates, float)
        except (TypeError, ValueError):
            self.points = np.empty(0)
        if self.points.shape[1:] != (self._genes,) or not len(self.points):
            raise InputError(
                f"The ask() of {self._name} must return a list of candidates, each a vector of "
                f"{self._genes} numbers, not {self._candidates!r:.200}."
            )
        self.checksum = zlib.crc32(self.points.tobytes(), self.checksum)

    def tell(self, owner: Replayed, losses: list[float]) -> None:
        with self._own_globals(owner):
            self._search.tell(self._candidates, losses)
            if self.recommends:
                self.centre = np.array(self._search.recommend(), float)
            self._ask()


class Replayed(Bounded):
    """The base of the optimizers that another library runs. A subclass writes `made`.

    Its state is the start, the seed and every loss that it was told. A copy, such as the one that
    a checkpoint gives, makes the outside optimizer anew and tells it those losses again.

    Attributes:
        seed: In a running copy, the seed that the library gets. It is never 0.
        planned: In a running copy, the `budget_left` at its first `ask`.
    """

    #: The first step size, which tells how finely to fold the search space into the bounds.
    sigma = 1.0
    slot_names = ()
    _live: _Live | None = None

    @abstractmethod
    def made(self, x0: Floats, seed: int) -> Any:
        """Return the outside optimizer. See `External` for what it needs."""

    def setup(self, x0: Floats) -> None:
        self.close()
        start = x0 if self._box is None else Folding(self._box, self.sigma).points(x0)
        self._x0, self.seed = start.astype(float), int(self.rng.integers(1, 2**31))
        self._losses: list[float] = []
        self._checksum: int | None = None
        self._scored = 0  # Of the candidates that the library is waiting for.
        self._earlier: Floats | None = None
        self._asked: Floats | None = None

    def adopt(self, genes: Floats) -> None:
        """Have the best earlier solution scored, so that the result is no worse than that."""
        self._earlier = genes[0]

    def close(self) -> None:
        """End the library's threads, if it has any. A run does this itself."""
        if self._live:
            self._live.close()
        self._live = None

    def _running(self) -> _Live:
        if self._live and self._live.close.alive:
            return self._live
        self.check_started()
        if self._checksum is None:  # Only now has the run said what it has to spend.
            self.planned = self.budget_left
        live, told = _Live(self, self._x0, self.seed), 0
        while told + len(live.points) <= len(self._losses):
            losses = self._losses[told : told + len(live.points)]
            live.tell(self, losses)
            told += len(losses)
        if self._checksum not in (None, live.checksum):
            live.close()
            raise InputError(
                f"{self!r} cannot go on: given its seed and its {told:,} losses again, it proposed "
                "other candidates. So its code, a library's version or the processor has changed, "
                "or the seed does not fix it. Undo the change, or delete the checkpoint."
            )
        self._live, self._checksum = live, live.checksum
        return live

    def _genes(self, points: Floats) -> Floats:
        return points.copy() if self._box is None else Folding(self._box, self.sigma).genes(points)

    def ask(self) -> Floats:
        points = self._running().points[self._scored :]
        if self.budget_left and self._losses and not self.on_samples:
            points = points[: self.budget_left]  # The last generation takes what is left.
        self._asked = self._genes(points)
        return self._asked.copy()

    def tell(self, genes: Floats, losses: Floats) -> None:
        live, asked, self._asked = self._running(), self._asked, None
        if asked is None or not np.array_equal(genes, asked, equal_nan=True):
            raise InputError(f"{self!r} must be told the candidates of its last ask, in order.")
        self._losses += np.asarray(losses, float).tolist()
        self._scored += len(losses)
        if self._scored == len(live.points):
            live.tell(self, self._losses[-self._scored :])
            self._scored, self._checksum = 0, live.checksum

    def asks_per_generation(self) -> int:
        size = len(self._running().points)
        affordable = math.inf if self.budget_left is None else (self.budget_left - 1) // size
        return int(max(1, min(asks_for(size), affordable)))

    def recommend(self) -> Floats | None:
        """Return the library's choice on a noisy problem, and otherwise only an adopted start."""
        if not self.on_samples:
            return None if self._losses else self._earlier
        return self._genes(self._running().centre) if self._running().recommends else None

    def remembered(self) -> Floats | None:
        """Have nothing scored again on a noisy problem, where the library copes in its own way."""
        return np.empty((0, len(self._x0))) if self.on_samples else None

    def __getstate__(self) -> dict[str, Any]:
        state = {name: x for name, x in vars(self).items() if name != "_live"}
        return state | ({"_losses": np.array(self._losses)} if "_losses" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = {**vars(self), **state}
        if "_losses" in state:
            self._losses = state["_losses"].tolist()


@stored("External", options="all")
class External(Replayed):
    """Run any ask-and-tell optimizer under neuroevo's budgets, partitions, checkpoints and studies.

    These rules also hold for `PyCMA` and `Nevergrad`.

    On an exact problem the outside optimizer gets every evaluation, since its last generation is
    cut to fit the budget. On a noisy problem, at most one evaluation in 51 scores its
    recommendation, and some are kept back for the reported loss, as for every strategy. The
    candidates of one `ask` share a minibatch, or their episodes' seeds.

    The optimizer's seed is drawn from the run's. It gets `random` and `numpy.random` to itself, and
    the caller's are left alone.

    A checkpoint holds the seed and the losses. A resumed run tells the optimizer those losses
    again, which takes the optimizer's time but no evaluation. If the optimizer then proposes other
    candidates, as another version of its library may, the checkpoint is refused.

    In `Layered`, the optimizer starts afresh at each visit to a block. In `Cooperative`, each block
    keeps its optimizer.

    Args:
        make: A function or class `make(x0, seed)`, or its name as "my_module:make". It takes the
            start vector, (genes,), and a whole number, and returns an object with two methods.
            `ask()` gives a list of vectors, and `tell(candidates, losses)` takes that list and its
            losses, which may be infinite. If the object has a `recommend()`, that chooses the
            result on a noisy problem. If it has a `close()`, the run calls that at its end.
        bounds: The limits (low, high) of the genes, as for `CMAES`. The library does not see them.

    >>> class Climber:
    ...     def __init__(self, x0, seed):
    ...         self.best, self.rng = x0, np.random.default_rng(seed)
    ...     def ask(self):
    ...         return self.best + self.rng.normal(0, 0.1, (20, len(self.best)))
    ...     def tell(self, candidates, losses):
    ...         self.best = candidates[np.argmin(losses)]
    >>> External(Climber).start([1.0, 2.0], rng=0).ask().shape
    (20, 2)
    """

    slot_names = ()

    def __init__(
        self, make: Callable[[Floats, int], Any] | str, *, bounds: Bounds | None = None
    ) -> None:
        found = strategy_factory(make) if isinstance(make, str) and ":" in make else make
        if not callable(found):
            raise InputError(
                "make must be a function make(x0, seed) that returns a new optimizer, or its name "
                f"as 'my_module:make'; not {make!r}."
            )
        self.make = found
        self.keep_within(bounds)

    def made(self, x0: Floats, seed: int) -> Any:
        return self.make(x0, seed)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # A checkpoint finds `make` in the call, so every copy must hold that very object.
        memo[id(self.make)] = self.make
        twin = memo[id(self)] = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

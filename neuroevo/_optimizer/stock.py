"""Running DEAP's own operators, which work on individuals, on a population held as an array."""

import inspect
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from deap import base
from numpy.random import Generator

from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError

Operator: TypeAlias = Callable[..., Any]


class Loss(base.Fitness):  # type: ignore[misc]
    weights = (-1.0,)


class Individual(list[float]):
    """A list, because DEAP's slice-swapping crossovers lose genes on arrays."""

    def __init__(self, genes: Iterable[float] = ()) -> None:
        super().__init__(genes)
        self.fitness = Loss()
        self.row = -1

    @classmethod
    def rows(cls, genes: Floats) -> list[Self]:
        return [cls(row) for row in genes.tolist()]


_PROPORTIONAL = "favours the worse individual when minimising. Use selTournament"
_PERMUTATION = "is for permutations, not weights. Use cxTwoPoint, cxUniform or cxBlend"
_SELF_ADAPTIVE = "needs a `strategy` list on each individual. Use cxBlend or mutGaussian"
_REFUSED = {
    "selRoulette": _PROPORTIONAL,
    "selStochasticUniversalSampling": _PROPORTIONAL,
    "selTournamentDCD": "needs crowding distances from several objectives. Use selTournament",
    "cxMessyOnePoint": "changes the genome's length. Use cxOnePoint",
    "cxOrdered": _PERMUTATION,
    "cxPartialyMatched": _PERMUTATION,
    "cxUniformPartialyMatched": _PERMUTATION,
    "cxESBlend": _SELF_ADAPTIVE,
    "cxESTwoPoint": _SELF_ADAPTIVE,
    "cxESTwoPoints": _SELF_ADAPTIVE,
    "mutESLogNormal": _SELF_ADAPTIVE,
}
_ARGUMENTS = {"select": 2, "mate": 2, "mutate": 1}
_TRUNCATING = ("selBest", "selNSGA2", "selSPEA2")
_CUTTING = ("cxOnePoint", "cxTwoPoint", "cxTwoPoints")

_lock = threading.RLock()


def _deap_name(operator: Operator) -> str | None:
    while isinstance(operator, partial):
        operator = operator.func
    from_deap = str(getattr(operator, "__module__", "")).startswith("deap.")
    return getattr(operator, "__name__", None) if from_deap else None


def check(slot: str, operator: Operator) -> None:
    """Refuse one of DEAP's operators that cannot work on weights, or that lacks an argument."""
    name = _deap_name(operator)
    if name in _REFUSED:
        raise InputError(f"DEAP's {name} {_REFUSED[name]}.")
    if name and slot in _ARGUMENTS:
        try:
            inspect.signature(operator).bind(*range(_ARGUMENTS[slot]))
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot register {name} as {slot!r}: {error}.") from None


def _individuals(operator: Operator, genes: Floats) -> list[Individual]:
    """DEAP's bounded operators go into complex numbers on genes outside their bounds."""
    bounds = getattr(operator, "keywords", {})
    if _deap_name(operator) and {"low", "up"} <= bounds.keys():
        genes = np.clip(genes.astype(float), bounds["low"], bounds["up"])
    return Individual.rows(genes)


@contextmanager
def seeded_globals(rng: Generator) -> Iterator[None]:
    """Seed the global generators that DEAP draws from out of `rng`, and put them back after."""
    with _lock:
        saved = random.getstate(), np.random.get_state()
        seed = int(rng.integers(2**32))
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(saved[0])
            np.random.set_state(saved[1])


def select(operator: Operator, genes: Floats, losses: Floats, k: int, rng: Generator) -> Indices:
    individuals = Individual.rows(genes)
    # The lexicase selectors subtract losses, and infinity minus infinity is NaN.
    finite = np.minimum(losses, 1e300).tolist()
    for row, (individual, loss) in enumerate(zip(individuals, finite, strict=True)):
        individual.fitness.values, individual.row = (loss,), row
    # Asked for everyone, these would select nothing. The better half stands in twice.
    halved = k == len(genes) and _deap_name(operator) in _TRUNCATING
    with seeded_globals(rng):
        chosen = operator(individuals, max(1, k // 2) if halved else k)
    rows = np.array([individual.row for individual in chosen], dtype=np.intp)
    return np.resize(rows, k) if halved else rows


def mate(operator: Operator, first: Floats, second: Floats, rng: Generator) -> tuple[Any, Any]:
    if first.shape[1] == 1 and _deap_name(operator) in _CUTTING:
        return first, second  # One gene has nowhere to be cut.
    with seeded_globals(rng):
        pairs = list(map(operator, _individuals(operator, first), _individuals(operator, second)))
    _check_returned("mate", pairs, 2)
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def mutate(operator: Operator, genes: Floats, rng: Generator) -> Any:
    with seeded_globals(rng):
        mutants = list(map(operator, _individuals(operator, genes)))
    _check_returned("mutate", mutants, 1)
    return [mutant[0] for mutant in mutants]


def _check_returned(slot: str, results: list[Any], count: int) -> None:
    if not all(isinstance(result, tuple | list) and len(result) == count for result in results):
        raise InputError(
            f"The {slot} operator must return a tuple of {count} individual(s), as DEAP's do. "
            "To get the whole population as an array instead, give it an `rng` parameter."
        )

"""Running DEAP's own operators, which work on individuals, on a population held as an array."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from deap import base
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError

Operator: TypeAlias = Callable[..., Any]


class Loss(base.Fitness):  # type: ignore[misc]
    """A DEAP fitness with one objective, which is minimised."""

    weights: tuple[float, ...] = (-1.0,)


class Individual(list[float]):
    """One row of a population, as DEAP's operators expect it.

    It is a list, because DEAP's crossovers that swap slices lose genes on arrays.
    """

    def __init__(self, genes: Iterable[float] = ()) -> None:
        super().__init__(genes)
        self.fitness = Loss()
        self.row = -1

    @classmethod
    def rows(cls, genes: Floats) -> list[Self]:
        """Make an individual of each row of `genes`, (population, genes)."""
        return [cls(row) for row in genes.tolist()]


_PROPORTIONAL = "favours the worse individual when minimising. Use selTournament"
_PERMUTATION = "is for permutations, not weights. Use cxTwoPoint, cxUniform or cxBlend"
_SELF_ADAPTIVE = "needs a `strategy` list on each individual. Use cxBlend or mutGaussian"
_REFERENCE_POINTS = "spreads a population over several objectives. Use selTournament"
_REFUSED = {
    "selRoulette": _PROPORTIONAL,
    "selStochasticUniversalSampling": _PROPORTIONAL,
    "selTournamentDCD": "needs crowding distances from several objectives. Use selTournament",
    "selNSGA3": _REFERENCE_POINTS,
    "selNSGA3WithMemory": _REFERENCE_POINTS,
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
_PER_GENE = ("low", "up", "mu", "sigma")
_CUTTING = ("cxOnePoint", "cxTwoPoint", "cxTwoPoints")


def deap_name(operator: Operator) -> str | None:
    """Return the name of DEAP's own operator, even under arguments and decorators, or None."""
    while isinstance(operator, partial):
        operator = operator.func
    if str(getattr(operator, "__module__", "")).startswith("deap."):
        return str(getattr(operator, "__name__", type(operator).__name__))
    return getattr(operator, "deap_name", None)  # `Toolbox.decorate` sets this attribute.


def keywords_of(operator: Operator) -> dict[str, Any]:
    """Return the keyword arguments that were registered with the operator."""
    if not isinstance(operator, partial):
        return {}
    return {**keywords_of(operator.func), **operator.keywords}


def check(slot: str, operator: partial[Any]) -> None:
    """Refuse one of DEAP's operators that cannot work on weights, or that lacks an argument."""
    name = deap_name(operator)
    if name in _REFUSED and not (slot == "survive" and name == "selNSGA3"):
        raise InputError(f"DEAP's {name} {_REFUSED[name]}.")
    if name and slot in _ARGUMENTS:
        if operator.args:
            raise InputError(f"Give {name} its arguments by name: the individuals come first.")
        try:
            checks.signature(operator).bind(*range(_ARGUMENTS[slot]))
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot register {name} as {slot!r}: {error}.") from None


def for_block(operator: partial[Any], block: Indices, mask: Mask) -> partial[Any]:
    """Return DEAP's operator, with each list of values for single genes cut down to the block."""
    given = keywords_of(operator) if deap_name(operator) else {}
    cut = {}
    for name in _PER_GENE:
        if np.ndim(given.get(name, 0)) == 1:
            values = np.asarray(given[name])
            if len(values) == len(mask):
                values = values[block]
            elif len(values) == np.count_nonzero(mask):
                values = values[np.searchsorted(np.flatnonzero(mask), block)]
            cut[name] = values.tolist()
    return partial(operator.func, **{**operator.keywords, **cut}) if cut else operator


def _individuals(operator: Operator, genes: Floats) -> list[Individual]:
    """Make individuals of the rows, clipped to the operator's `low` and `up` if it has those.

    DEAP's bounded operators go into complex numbers on genes outside their bounds.
    """
    bounds = keywords_of(operator)
    if deap_name(operator) and {"low", "up"} <= bounds.keys():
        genes = np.clip(genes.astype(float), bounds["low"], bounds["up"])
    return Individual.rows(genes)


@contextmanager
def _calling(operator: Operator, rng: Generator) -> Iterator[None]:
    """Seed the global generators for an operator, and explain an error in one of DEAP's own."""
    try:
        with borrowed_globals():  # DEAP draws from the global generators.
            seed_globals(int(rng.integers(2**32)))
            yield
    except Exception as error:
        if not (name := deap_name(operator)):
            raise
        raise InputError(
            f"DEAP's {name} failed with the arguments {keywords_of(operator)} "
            f"({type(error).__name__}: {error}). Check those, or use another operator."
        ) from error


def select(operator: Operator, genes: Floats, losses: Floats, k: int, rng: Generator) -> Indices:
    """Return the k rows that a selection of individuals chooses."""
    individuals = Individual.rows(genes)
    # The lexicase selectors subtract losses, and infinity minus infinity is NaN.
    finite = np.minimum(losses, 1e300).reshape(len(losses), -1).tolist()
    for row, (individual, values) in enumerate(zip(individuals, finite, strict=True)):
        if len(values) > 1:
            individual.fitness.weights = (-1.0,) * len(values)
        individual.fitness.values, individual.row = values, row
    # Asked for the whole population, a truncating selector would drop nobody. So it chooses the
    # better half, which then counts twice.
    halved = k == len(genes) and losses.ndim == 1 and deap_name(operator) in _TRUNCATING
    with _calling(operator, rng):
        chosen = operator(individuals, max(1, k // 2) if halved else k)
    rows = np.array([individual.row for individual in chosen], dtype=np.intp)
    return np.resize(rows, k) if halved else rows


def mate(operator: Operator, first: Floats, second: Floats, rng: Generator) -> tuple[Any, Any]:
    """Return the first and second children of each pair of rows, by a crossover of individuals."""
    if first.shape[1] == 1 and deap_name(operator) in _CUTTING:
        return first, second  # One gene has nowhere to be cut.
    with _calling(operator, rng):
        pairs = list(map(operator, _individuals(operator, first), _individuals(operator, second)))
    _check_returned("mate", pairs, 2)
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def mutate(operator: Operator, genes: Floats, rng: Generator) -> Any:
    """Return a mutant of each row, by a mutation of individuals."""
    with _calling(operator, rng):
        mutants = list(map(operator, _individuals(operator, genes)))
    _check_returned("mutate", mutants, 1)
    return [mutant[0] for mutant in mutants]


def _check_returned(slot: str, results: list[Any], count: int) -> None:
    if not all(isinstance(result, tuple | list) and len(result) == count for result in results):
        raise InputError(
            f"The {slot} operator must return a tuple of {count} individual(s), as DEAP's do. "
            "To get the whole population as an array instead, give it an `rng` parameter."
        )

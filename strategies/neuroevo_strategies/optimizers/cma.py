"""The covariance matrix adaptation evolution strategy (Hansen), on the `cmaes` package."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, InputError, checks
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.bounds import Bounded, Bounds, Folding
from neuroevo_strategies.optimizers.cma_attempts import Attempts
from neuroevo_strategies.optimizers.draws import normal
from neuroevo_strategies.optimizers.population import check_size

__all__ = ["CMAES", "SepCMAES"]

_MAX_GENES, _MAX_UPDATE_VALUES = 1_500, 100_000_000
_MAX_DOUBLINGS = 6
_ADDED: dict[str, Any] = {"min_sigma": 0.0, "restarts": False, "patience": None, "growth": 2.0}


def _state() -> Any:
    """Import the distributions on first use, since the `cmaes` package imports much of SciPy."""
    from neuroevo_strategies.optimizers import cma_state

    return cma_state


def standard_normal(size: int, genes: int, *, rng: Generator) -> Floats:
    """Draw independent standard normal numbers, (size, genes)."""
    return normal(rng, (size, genes))


@stored("CMAES", options="all", added=_ADDED)
class CMAES(Bounded):
    """CMA-ES with a full covariance matrix, for blocks of up to some hundred genes.

    The covariance matrix adaptation evolution strategy draws samples from a normal distribution,
    and learns that distribution's mean, step size and shape. See Hansen (2016), arXiv:1604.00772,
    whose equation numbers the comments give. The `cmaes` package does the update. More than 1,500
    genes are refused.

    A run scores the mean beside the samples, for one more evaluation. If the distribution collapses
    or explodes, the search begins again at its mean. The history gains the column "sigma", the step
    size.

    Args:
        population: The number of samples in each generation. None gives 4 + 3 ln(genes).
        sigma: The first step size.
        min_sigma: A floor on the step size, which keeps the search from settling too soon.
        restarts: Whether to begin again from the start vector when the distribution collapses or
            the search stalls. On a noisy problem, the result is then the best attempt's mean. The
            history gains the column "restarts".
        patience: The number of generations without a lower loss after which the search has stalled.
            None gives 10 + 30 genes / population. This option needs `restarts`.
        growth: The factor by which each restart multiplies the population, up to 64 times the
            first. 2 gives the IPOP-CMA-ES of Auger and Hansen (2005). This option needs `restarts`.
        bounds: The limits (low, high) of the genes, or None for no limits. Each limit is a number,
            or a list with a value for each of the network's genes or live genes. The search itself
            has no walls: a smooth map folds its samples into the box, so that the step size adapts
            as usual.

    Slots:
        sample(size, genes, rng): Draws numbers with mean 0 and variance 1, which the covariance
            then shapes.

    >>> search = CMAES(sigma=1.0).start([3.0, -2.0], rng=0)
    >>> for _ in range(60):
    ...     genes = search.ask()
    ...     search.tell(genes, (genes**2).sum(axis=1))
    >>> bool(np.abs(search.recommend()).max() < 1e-3)
    True
    """

    min_sigma: float = 0.0
    restarts: bool = False
    patience: int | None = None
    growth: float = 2.0
    # The state of a running copy: `_model` is the distribution, a `Full` or a `Separable`.
    _model: Any
    _attempts: Attempts | None = None
    # With bounds, between `ask` and `tell`: the model's samples, and the genes that they became.
    _asked: tuple[Floats, Floats] | None = None

    slot_names = ("sample",)

    def __init__(
        self,
        population: int | None = None,
        *,
        sigma: float = 0.2,
        min_sigma: float = 0.0,
        restarts: bool = False,
        patience: int | None = None,
        growth: float = 2.0,
        bounds: Bounds | None = None,
    ) -> None:
        if population is not None:
            population = checks.integer("population", population, at_least=4)
        self.population = population
        self.sigma = checks.number("sigma", sigma, above=0, at_most=1e6)
        self.min_sigma = checks.number("min_sigma", min_sigma, at_least=0, at_most=self.sigma)
        self.restarts = checks.flag("restarts", restarts)
        if patience is not None:
            patience = checks.integer("patience", patience, at_least=1)
        self.patience = patience
        self.growth = checks.number("growth", growth, at_least=1)
        if not restarts and (patience, growth) != (None, _ADDED["growth"]):
            raise InputError("patience and growth are for restarts. Give restarts=True as well.")
        self.keep_within(bounds)
        self.register("sample", standard_normal)
        _state()  # Importing it now keeps that time out of a run's seconds.

    def _new_model(self, mean: Floats, size: int) -> Any:
        genes = len(mean)
        if genes > _MAX_GENES or size * genes**2 > _MAX_UPDATE_VALUES:
            raise InputError(
                f"CMA-ES would decompose a {genes:,} x {genes:,} matrix in every generation of "
                f"{size:,}; the limits are {_MAX_GENES:,} genes, and {_MAX_UPDATE_VALUES:,} for "
                "population x genes^2. Use 'sep-cma-es', or Layered with smaller blocks."
            )
        return _state().Full(mean, self.sigma, size)

    def setup(self, x0: Floats) -> None:
        size = self.population or 4 + math.floor(3 * math.log(len(x0)))  # Equation 48.
        self._start_model(x0, size)
        if self.restarts is True:  # A subclass may count restarts of its own under this name.
            self._attempts = Attempts(x0.copy(), size)

    def _start_model(self, x0: Floats, size: int) -> None:
        self._model = self._new_model(self._points(x0).astype(float).clip(-1e30, 1e30), size)

    def _genes(self, points: Floats) -> Floats:
        """Return the genes that points of the model's space stand for.

        Only bounds make them differ.
        """
        return points if self._box is None else Folding(self._box, self.sigma).genes(points)

    def _points(self, genes: Floats, near: Floats | None = None) -> Floats:
        """Return the points of the model's space that stand for these genes."""
        return genes if self._box is None else Folding(self._box, self.sigma).points(genes, near)

    def _next_attempt(self, attempts: Attempts) -> None:
        may_grow = (attempts.restarts + 1) * math.log2(self.growth) <= _MAX_DOUBLINGS
        attempts.end(self._genes(self._model.mean), self.growth if may_grow else 1.0)
        try:
            self._start_model(attempts.origin, round(attempts.size))
        except InputError:  # That population would be too large.
            self._start_model(attempts.origin, self._model.population_size)

    def resume(self, x0: Floats, keep: float) -> None:
        """Unless `keep` is 0, keep the covariance, and that share of the change in step size."""
        if not keep:
            self.setup(x0)
            return
        self._model.mean[:] = self._points(x0, self._model.mean)
        if self._attempts:  # No earlier loss holds.
            self._attempts = Attempts(x0.copy(), self._attempts.size, self._attempts.restarts)
        self._model.sigma = self._model.sigma**keep * self.sigma ** (1 - keep)

    def _factor(self) -> Floats:
        """Return the square root of the covariance, times the step size: a matrix, or its diagonal.

        If the distribution has collapsed or exploded, the search first starts again.
        """
        axes, lengths = self._model.axes_and_lengths()
        steps = self._model.sigma * lengths
        floor = 1e-14 * max(1e-10, np.abs(self._model.mean).max())
        if not max(floor, 1e-7 * steps.max()) < steps.min() <= steps.max() < 1e6 * self.sigma:
            if self._attempts:
                self._next_attempt(self._attempts)
            else:
                self.setup(self._genes(self._model.mean))
            return np.full(self._model.dim, self.sigma)
        return np.asarray(steps if axes is None else (axes * steps).T)

    def ask(self) -> Floats:
        self.check_started()
        factor, model = self._factor(), self._model
        draws = self.sample(model.population_size, model.dim, rng=self.rng)
        # Equations 38 to 40: x = m + sigma B D z.
        genes: Floats = draws @ factor if factor.ndim == 2 else draws * factor
        genes += model.mean
        if self._box is not None:
            self._asked = genes, self._genes(genes)
            return self._asked[1].copy()
        return genes

    def tell(self, genes: Floats, losses: Floats) -> None:
        if self._asked is not None:
            (samples, asked), self._asked = self._asked, None
            # The caller may have changed or reordered the candidates.
            genes = (
                samples if np.array_equal(genes, asked) else self._points(genes, self._model.mean)
            )
        # Equations 41 to 47 move the mean, the two paths, the step size and the covariance.
        with np.errstate(over="ignore"):
            self._model.update(genes, losses)
        model, attempts = self._model, self._attempts
        model.sigma = max(model.sigma, self.min_sigma)
        if attempts:
            attempts.note(losses)
            if attempts.idle >= (self.patience or 10 + 30 * model.dim / model.population_size):
                self._next_attempt(attempts)

    def history_row(self) -> dict[str, float]:
        restarts = {"restarts": self._attempts.restarts} if self._attempts else {}
        return {"sigma": self._model.sigma, **restarts}

    def recommend(self) -> Floats:
        tried = self._attempts
        if self.on_samples and tried and tried.best is not None and tried.best_level < tried.level:
            return tried.best.copy()
        return self._genes(np.array(self._model.mean))

    def remembered(self) -> Floats:
        return np.empty((0, self._model.dim))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_model" in state:
            fields = _state().FIELDS
            state["_model"] = {name: getattr(self._model, x, None) for name, x in fields.items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = {**vars(self), **state}
        if "_model" not in state:
            return
        saved = state["_model"]
        if isinstance(saved, tuple):  # Version 1 of checkpoints held all the package's attributes.
            saved = {name: saved[1].get(field) for name, field in _state().FIELDS.items()}
        self._model = self._new_model(np.zeros(len(saved["mean"])), saved["population"])
        for name, field in _state().FIELDS.items():
            setattr(self._model, field, saved[name])


@stored("SepCMAES")
class SepCMAES(CMAES):
    """CMA-ES with a diagonal covariance, for blocks of any size.

    Separable CMA-ES learns a scale for each gene but no correlations, so its time and memory are
    linear in the genes. See Ros and Hansen (2008), doi:10.1007/978-3-540-87700-4_30.

    Args:
        population, sigma, min_sigma, restarts, patience, growth, bounds: These are as for `CMAES`,
            and so is the slot `sample`.
    """

    slot_names = CMAES.slot_names

    def _new_model(self, mean: Floats, size: int) -> Any:
        check_size(size, len(mean))
        # For one gene the two are the same, and the package's separable one refuses.
        return (_state().Separable if len(mean) > 1 else _state().Full)(mean, self.sigma, size)

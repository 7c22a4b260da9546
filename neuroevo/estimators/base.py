"""What the classifier and the regressor share."""

from __future__ import annotations

import functools
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from neuroevo import checks
from neuroevo.base.arrays import off_device
from neuroevo.base.options import options_of
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.estimators.preprocessing import Scales, merged, standardized, unscaled
from neuroevo.estimators.training import BY_ROW, FOR_ANY_LOSS, Plan, trained
from neuroevo.members.members import Members
from neuroevo.models.data.columns import Column
from neuroevo.models.data.model import Model
from neuroevo.networks.graph import Graph
from neuroevo.networks.network import Network, bits_of
from neuroevo.optimizers.base import Optimizer
from neuroevo.problems.data.classification import Classification
from neuroevo.problems.data.supervised import Supervised
from neuroevo.run.registry import StrategyLike, as_strategy, make_strategy
from neuroevo.run.result import Result
from neuroevo.run.strategy import Strategy


@dataclass(repr=False, eq=False)
class NeuroevoEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of both estimators. `NeuroevoClassifier` describes the options and attributes."""

    _LOSS: ClassVar[str]

    strategy: StrategyLike | None = None
    hidden_layer_sizes: Any = None
    _: KW_ONLY
    max_weights: int | None = None
    tolerance: float | None = None
    bits: int | None = None
    budget: int | None = None
    activation: Any = None
    shortcuts: bool = False
    loss: Any = None
    batch_size: int | None = None
    early_stopping: bool | None = None
    standardize: bool = True
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's options by name.

        Args:
            deep: Whether to add the strategy's options, under names such as "strategy__sigma".
        """
        own: dict[str, Any] = super().get_params(deep)
        return {**own, **_nested("strategy", self.strategy)} if deep else own

    def set_params(self, **params: Any) -> Self:
        """Change some options, and return the estimator.

        Args:
            **params: The new values. A name such as `strategy__sigma` sets a strategy's option.
        """
        prefixed = [name for name in params if name.startswith("strategy__")]
        options = {name.removeprefix("strategy__"): params.pop(name) for name in prefixed}
        super().set_params(**params)
        if options and self.strategy is None:
            raise InputError("Name a strategy, such as 'unit-es', before you set its options.")
        if options and self.strategy is not None:
            self.strategy = make_strategy(self.strategy, **options)
        return self

    def _problem(self, X: Floats, y: NDArray[Any], weights: Floats, **options: Any) -> Supervised:
        """Build the problem for these prepared rows."""
        raise NotImplementedError

    def _default_plan(self) -> Plan:
        return FOR_ANY_LOSS if self.loss == "f1" or callable(self.loss) else BY_ROW

    def _plan(self) -> Plan:
        given = {"max_weights": self.max_weights, "tolerance": self.tolerance}
        sizing = {name: value for name, value in given.items() if value is not None}
        if not sizing:
            return self._default_plan() if self.strategy is None else Plan(self.strategy)
        method = as_strategy(self.strategy or "shrink")
        if not _takes_a_size(method):
            raise InputError(
                f"{next(iter(sizing))} is for the strategy 'shrink'. Name that one, or none."
            )
        return Plan(make_strategy(method, **sizing))

    def _fit(self, X: Floats, y: NDArray[Any], weights: Floats, outputs: int) -> Self:
        """Train on checked rows, and set the fitted attributes."""
        plan = self._plan()
        method = as_strategy(plan.strategy)
        # A user's own loss takes no weights, so repeated rows are not merged for it.
        X, y, weights = (X, y, weights) if callable(self.loss) else merged(X, y, weights)
        self._medians = np.median(X, axis=0).tolist()
        self._scales: tuple[Scales, Scales | None] | None = None
        if self.standardize:
            X, of_inputs = standardized(X, weights, are_inputs=True, is_whole=bool(self.bits))
            of_targets = None
            if y.dtype.kind == "f":
                y, of_targets = standardized(y, weights, are_inputs=False)
            self._scales = of_inputs, of_targets
        batch_size = plan.batch_size if self.batch_size is None else self.batch_size
        problem_for = functools.partial(
            self._problem, X, y, weights, batch_size=batch_size, n_jobs=self.n_jobs or 1
        )
        problem = problem_for(loss=self.loss or ("mse" if _has_error_bound(method) else self._LOSS))
        hidden = self.hidden_layer_sizes
        hidden = _usual_layers(method) if hidden is None else np.ravel(hidden).tolist()
        shortcuts = self.shortcuts or _takes_a_size(method)
        sizes = [X.shape[1], *hidden, outputs]
        usual = "relu" if plan is BY_ROW and isinstance(problem, Classification) else "tanh"
        activation = usual if self.activation is None else self.activation
        network = Network(sizes, activation, shortcuts=shortcuts, bits=self.bits)
        if plan is BY_ROW and self.loss == "accuracy":  # Accuracy is too flat to start from.
            network = self._trained(plan, network, problem_for(loss=self._LOSS)).network
        in_floats = bool(self.bits) and _takes_a_size(method)
        result = self._trained(plan, network.replace(bits=None) if in_floats else network, problem)
        curve, self.message_ = result.curve, result.message
        if in_floats:
            rounded = result.network.replace(bits=self.bits)
            result = self._trained(self._default_plan(), rounded, problem)

        def raw(found: Network) -> Network | Graph:
            return unscaled(found, *self._scales) if self._scales else found

        self.network_ = result.network if self.bits else raw(result.network)
        self.curve_ = tuple(
            rung._replace(network=cast(Network, raw(rung.network))) for rung in curve
        )
        self.members_ = members = _members_of(result)
        if members and not self.bits:
            self.members_ = members.with_networks([raw(x) for x in members.networks])
        self.history_, self.n_iter_ = result.history, result.evaluations
        return self

    def _trained(self, plan: Plan, network: Network, problem: Supervised) -> Result:
        method, seed = as_strategy(plan.strategy), self.random_state
        if not isinstance(seed, Integral):
            seed = None if seed is None else check_random_state(seed).randint(2**31)
        stops = bool(plan.epochs_a_row) if self.early_stopping is None else self.early_stopping
        if checks.flag("early_stopping", stops) and _has_error_bound(method):
            raise InputError("A topology search stops at its error bound. Drop early_stopping.")
        if stops and _takes_a_size(method):
            raise InputError("'shrink' holds rows out by itself. Drop early_stopping.")
        return trained(plan, network, problem, self.budget, stops, seed, bool(self.verbose))

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, off_device(X), reset=False, dtype=np.float64)
        if not bits_of(self.network_):
            return self.network_(rows)
        outputs = self._model().outputs(rows)  # The model scales them as its C export does.
        targets = self._scales and self._scales[1]
        return outputs * targets.scale + targets.mean if targets else outputs

    def to_model(self) -> Model:
        """Return the fitted network as a `Model`, to save without pickle or to export.

        The model takes raw rows. Its columns hold the scaling of the inputs.
        """
        check_is_fitted(self)
        if not (bits_of(self.network_) and self._scales and (targets := self._scales[1])):
            return self._model()
        if len(targets.mean) > 1:
            raise InputError(
                "A model in whole numbers has one scale for all its targets. Bring them near 1 "
                "yourself, and the inputs too, and fit with standardize=False."
            )
        mean, scale = targets.mean.item(), targets.scale.item()
        return replace(self._model(), target_mean=mean, target_scale=scale)

    def _model(self) -> Model:
        names = getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)])
        network, scales = self.network_, Scales(np.zeros(len(names)), np.ones(len(names)))
        if self._scales:  # The columns do the scaling, and so tell an export how far they vary.
            scales = self._scales[0]
            network = network if bits_of(network) else unscaled(network, scales.inverse, None)
        columns = tuple(
            Column(str(name), fill=fill, mean=float(mean), scale=float(scale))
            for name, fill, mean, scale in zip(names, self._medians, *scales, strict=True)
        )
        return Model(network, columns, tuple(np.asarray(getattr(self, "classes_", ())).tolist()))


def _members_of(result: Result) -> Members | None:
    kept = result.archive or result.front
    return Members.of(kept) if kept else None


def _usual_layers(method: Strategy[Any]) -> list[int]:
    if method.grows_units:
        return []
    return [10] if method.changes_topology and not _takes_a_size(method) else [32]


def _has_error_bound(method: Strategy[Any]) -> bool:
    return method.changes_topology and not method.returns_graph and not _takes_a_size(method)


def _takes_a_size(method: Strategy[Any]) -> bool:
    return {"max_weights", "tolerance"} <= options_of(method).keys()


def _nested(prefix: str, strategy: object) -> dict[str, Any]:
    """List a strategy's options under the names by which `set_params` reaches them."""
    found: dict[str, Any] = {}
    if isinstance(strategy, Strategy | Optimizer):
        for name, value in options_of(strategy).items():
            found[f"{prefix}__{name}"] = value
            found.update(_nested(f"{prefix}__{name}", value))
    return found

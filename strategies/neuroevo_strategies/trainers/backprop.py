"""The backpropagation baseline of the GILT paper, which trained scikit-learn's perceptrons.

The arithmetic here keeps scikit-learn's order and precision, so that the weights have the bits that
its `MLPClassifier` and `MLPRegressor` give. On unscaled inputs this descent is chaotic, and the
rounding of `Derivatives` would lead to other networks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuroevo import Floats, InputError, Network, Run, State, Strategy, Supervised, checks
from neuroevo.storage import stored

__all__ = ["Backprop"]

# A step takes fewer epochs if they would read more than this many numbers of the data.
_STEP_VALUES = 1_000_000


def _logistic(sums: Floats) -> Floats:
    from scipy.special import expit

    return np.asarray(expit(sums))


def _softmax(sums: Floats) -> Floats:
    powers = np.exp(sums - sums.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


# Each activation, and the step that carries errors back through it, given the units' values.
_ACTIVATIONS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats, Floats], Floats]]] = {
    "identity": (lambda sums: sums, lambda errors, values: errors),
    "logistic": (_logistic, lambda errors, values: errors * values * (1 - values)),
    "relu": (lambda sums: np.maximum(sums, 0), lambda errors, values: errors * (values != 0)),
    "tanh": (np.tanh, lambda errors, values: errors * (1 - values**2)),
}


@stored("Backprop.state")
@dataclass(kw_only=True)
class _Descent(State):
    """The state of a descent.

    `current` is the network that it has reached, and `velocities` match its `_parameters`.
    """

    current: Network
    first_loss: float = np.inf
    velocities: list[Floats] | None = None


@stored("Backprop", options="all", added={"default_budget": 1_000})
class Backprop(Strategy[_Descent]):
    """Full-batch gradient descent with momentum, as scikit-learn's perceptrons do it.

    See Rumelhart, Hinton and Williams (1985). The defaults are the GILT paper's. The descent starts
    from the run's start weights and never stops early. One epoch is one evaluation. A network with
    a mask or shortcuts is refused; use `Rprop` for that.

    It descends the log loss for classes and the squared error for numbers, but the history and the
    choice of the best network use the problem's loss.

    Args:
        learning_rate: The factor by which the gradient is multiplied to give a step.
        momentum: The share of the last step that is repeated.
        nesterov: Whether to use Nesterov's momentum, as scikit-learn does by default.
        alpha: The L2 penalty on the links, as in scikit-learn.
        epochs_per_step: The number of epochs between two entries of the history, which is lowered
            on large data. It does not change the descent.
    """

    default_budget = 1_000

    def __init__(
        self,
        learning_rate: float = 0.03,
        *,
        momentum: float = 0.9,
        nesterov: bool = True,
        alpha: float = 0.0,
        epochs_per_step: int = 15,
    ) -> None:
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.momentum = checks.number("momentum", momentum, at_least=0, at_most=1)
        self.nesterov = checks.flag("nesterov", nesterov)
        self.alpha = checks.number("alpha", alpha, at_least=0)
        self.epochs_per_step = checks.integer("epochs_per_step", epochs_per_step, at_least=1)

    def start(self, network: Network, run: Run) -> _Descent:
        problem = run.problem
        if not isinstance(problem, Supervised):
            raise InputError(f"Backprop needs rows with targets, unlike {problem!r}. Use 'pso'.")
        if network.bits:
            raise InputError("A network with bits has no gradient for Backprop. Use 'unit-es'.")
        if network.shortcuts or not network.mask.all():
            raise InputError("Backprop takes no shortcuts or masks. Use 'rprop'.")
        output = problem.prepare(network.replace(output=None)).output
        if network.activation not in _ACTIVATIONS or network.output != output:
            raise InputError(
                f"Backprop needs a built-in activation and {output} outputs on this problem. Use "
                f"those with one of {', '.join(_ACTIVATIONS)}; or use 'rprop' or 'pso'."
            )
        return _Descent(network=network, current=network)

    def step(self, state: _Descent, run: Run) -> None:
        problem = run.problem
        assert isinstance(problem, Supervised)
        epochs = max(1, min(self.epochs_per_step, run.remaining, _STEP_VALUES // problem.X.size))
        run.charge(epochs, gradients=epochs)
        if state.velocities is None:
            state.loss = state.first_loss = _loss_of(state.network, problem)
        self._descend(state, problem, epochs)
        # This is not charged: it is the forward pass that the next epoch pays for.
        loss = _loss_of(state.current, problem)
        state.offer(state.current, loss)
        state.finished = not np.isfinite(state.current.weights).all()
        advice = "The descent diverged. Scale the data or lower learning_rate."
        state.message = advice if loss > 2 * state.first_loss else ""

    @np.errstate(all="ignore")
    def _descend(self, state: _Descent, problem: Supervised, epochs: int) -> None:
        network, real = state.current, problem.precision
        parameters = _parameters(network, real)
        X: Floats = problem.X.astype(real)
        targets: Floats = problem.targets(network)[:, -len(parameters[-1]) :].astype(real)
        velocities = state.velocities or [np.zeros_like(x) for x in parameters]
        for _ in range(epochs):
            gradients = self._gradients(network, parameters, X, targets, problem.sample_weight)
            for k, gradient in enumerate(gradients):
                step = self.learning_rate * gradient
                velocities[k] = velocity = self.momentum * velocities[k] - step
                parameters[k] += self.momentum * velocity - step if self.nesterov else velocity
        state.current, state.velocities = _with_parameters(network, parameters), velocities

    def _gradients(
        self, network: Network, parameters: list[Floats], X: Floats, targets: Floats, shares: Floats
    ) -> list[Floats]:
        """Return the gradient of the mean error for each parameter. `shares` weigh the rows."""
        depth, values = len(network.layers), [X]
        activate, carry_back = _ACTIVATIONS[str(network.activation)]
        for k in range(depth):
            sums = values[k] @ parameters[k] + parameters[depth + k]
            values.append(activate(sums) if k < depth - 1 else sums)
        if network.output != "identity":
            values[-1] = (_logistic if targets.shape[1] == 1 else _softmax)(values[-1])
        errors: Floats = values[-1] - targets
        gradients = list(parameters)
        errors *= shares[:, None]
        total = shares.sum() if np.any(shares != 1) else len(X)
        for k in reversed(range(depth)):
            gradients[k] = values[k].T @ errors + self.alpha * parameters[k]
            gradients[k] /= total
            gradients[depth + k] = errors.sum(axis=0) / total
            if k:
                errors = carry_back(errors @ parameters[k].T, values[k])
        return gradients


def _loss_of(network: Network, problem: Supervised) -> float:
    """Return the loss as any search computes it, which is quicker than `problem.evaluate`."""
    return float(problem.scorer(network, np.arange(network.n_genes))(network.weights[None])[0])


def _parameters(network: Network, real: type) -> list[Floats]:
    """Return each layer's weights, (sources, units), and then each layer's biases, (units,)."""
    matrices = network.matrices()
    if _has_two_class_softmax(network):
        matrices[-1] = np.diff(matrices[-1], axis=0)
    parts = [x[:, :-1].T for x in matrices] + [x[:, -1] for x in matrices]
    return [np.array(part, real, order="C") for part in parts]


def _with_parameters(network: Network, parameters: list[Floats]) -> Network:
    """Return the network with these parameters, which are in the form that `_parameters` gives."""
    depth = len(network.layers)
    matrices = [np.column_stack([parameters[k].T, parameters[depth + k]]) for k in range(depth)]
    if _has_two_class_softmax(network):
        matrices[-1] = np.vstack([-matrices[-1], matrices[-1]]) / 2
    return network.replace(weights=np.concatenate([matrix.ravel() for matrix in matrices]))


def _has_two_class_softmax(network: Network) -> bool:
    """Say whether the network has two softmax outputs.

    Such a network is trained with one logistic output, which is the difference of the two.
    """
    return network.output == "softmax" and network.sizes[-1] == 2

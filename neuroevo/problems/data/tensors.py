"""Scoring a `TensorNetwork` on a problem's rows, which go to its device only once."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks.tensors import Examples, HeldExamples, TensorNetwork
from neuroevo.problems.data.reference import loss_of, losses_by_calls
from neuroevo.problems.scores import LossFunction

_KEY, _OFFSET_KEY = ("on a device",), ("large offset",)
_LARGE, _LEAST_SPREAD = 1e3, 1e-4


class Draw(NamedTuple):
    """Where a minibatch is from, and the arrays that it had then."""

    source: Any
    rows: Indices
    arrays: tuple[NDArray[Any], ...]


def tensor_scorer(problem: Any, network: TensorNetwork, block: Indices) -> LossFunction:
    """`problem` is a `Supervised`."""
    output, loss = problem._output_of(network), problem.loss
    _check_takes_arrays(loss)
    source, rows, draw = problem, None, problem._draw
    if draw and all(map(operator.is_, draw.arrays, (problem.X, problem.y, problem.sample_weight))):
        source, rows = draw.source, draw.rows
    if network.weights.dtype != np.float64 and _has_large_offset(source):
        sums = operator.methodcaller("sums_for_rows", problem._as_given())
        known = problem.targets(network), problem._shares()
        return functools.partial(losses_by_calls, network, block, sums, output, known, loss)
    if layered := network.layered_twin(output):
        twin, places = layered
        if problem._has_kernel_for(twin) and problem.precision is np.float32:
            score: LossFunction = problem._layered_scorer(twin, places[block])
            return score
    if callable(loss):
        answers = {"targets": problem.targets(network), "shares": problem._shares()}
        loss = functools.partial(loss_of, output=output, loss=loss, **answers)
    return _held(source, network).scorer(network, block, rows, loss, problem.n_jobs)


def _has_large_offset(problem: Any) -> bool:
    """Whether an input's values lie close together far from 0, as raw timestamps do.

    A float32 module's loss then depends on the order of its sums. A search that added in another
    order than a plain call would fit rounding errors that the returned module does not make.
    """
    if _OFFSET_KEY not in problem._tiles:
        low, high = (x.astype(float) for x in (problem.X.min(axis=0), problem.X.max(axis=0)))
        size = np.maximum(-low, high)
        is_narrow = (low < high) & (high - low < _LEAST_SPREAD * size)
        problem._tiles[_OFFSET_KEY] = np.any(is_narrow & (size > _LARGE))
    return bool(problem._tiles[_OFFSET_KEY])


def _held(problem: Any, network: TensorNetwork) -> HeldExamples:
    """Only the last module's are kept, since they may be large."""
    held: HeldExamples | None = problem._tiles.get(_KEY)
    if not (held and held.serves(network)):
        targets, output = problem.targets(network), problem._output_of(network)
        examples = Examples(problem._as_given(), targets, problem.sample_weight, output)
        held = problem._tiles[_KEY] = network.hold_examples(examples)
    return held


def _check_takes_arrays(loss: object) -> None:
    if str(getattr(loss, "__module__", "")).startswith("torch."):
        raise InputError(
            "A loss of your own gets the targets and then the outputs, as NumPy arrays, which "
            "PyTorch's losses do not take. For cross entropy, give loss='log_loss'."
        )

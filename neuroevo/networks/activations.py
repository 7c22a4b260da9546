"""The activation functions. Each is defined here alone, in every form that the project needs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError

Activation: TypeAlias = str | Callable[[Floats], Floats]


class Forms(NamedTuple):
    """One function of a unit's sum `s`, whose result is the value `v`.

    Attributes:
        value, slope: In NumPy; the kernels also compile the value for one number. The slope is the
            derivative, given the value; None if the value does not tell it.
        scalar: The value of one Python float. Like NumPy, it raises no error for any sum.
        vector_value, vector_slope: The value and the slope for the kernels. Each takes the module
            `kernels.elementary` and a vector.
        c, python: An expression of `s` for those exports.
        onnx: Builds the nodes, with `node(operator, *inputs)`.
        torch: The value of a tensor of sums.
    """

    value: Callable[[Floats], Any]
    slope: Callable[[Floats], Any] | None
    scalar: Callable[[float], float]
    vector_value: Callable[[Any, Any], Any]
    vector_slope: Callable[[Any, Any], Any] | None
    c: str
    python: str
    onnx: Callable[[Callable[..., str], str], str]
    torch: Callable[[Any], Any]


ACTIVATIONS = {
    "identity": Forms(
        value=lambda s: s,
        slope=lambda v: 1.0,
        scalar=float,
        vector_value=lambda on, s: s,
        vector_slope=lambda on, v: on.filled(v, 1.0),
        c="s",
        python="s",
        onnx=lambda node, s: node("Identity", s),
        torch=lambda s: s,
    ),
    "tanh": Forms(
        value=lambda s: np.tanh(s),
        slope=lambda v: 1 - v**2,
        scalar=math.tanh,
        vector_value=lambda on, s: on.tanh(s),
        vector_slope=lambda on, v: on.where_above(1.0, on.absolute(v), 1.0 - v * v),
        c="tanh(s)",
        python="math.tanh(s)",
        onnx=lambda node, s: node("Tanh", s),
        torch=lambda s: s.tanh(),
    ),
    # The exports go through tanh, which cannot overflow.
    "logistic": Forms(
        value=lambda s: np.exp(-np.logaddexp(0.0, -s)),
        slope=lambda v: v * (1 - v),
        scalar=lambda s: 1.0 / (1.0 + math.exp(-s)) if s > -700.0 else math.exp(s),
        vector_value=lambda on, s: 1.0 / (1.0 + on.exp(0.0 - s)),
        vector_slope=lambda on, v: v * (1.0 - v),
        c="0.5 + 0.5 * tanh(0.5 * s)",
        python="0.5 + 0.5 * math.tanh(0.5 * s)",
        onnx=lambda node, s: node("Add", node("Mul", node("Tanh", node("Mul", s, 0.5)), 0.5), 0.5),
        torch=lambda s: s.sigmoid(),
    ),
    "relu": Forms(
        value=lambda s: np.maximum(s, 0.0),
        slope=lambda v: v > 0,
        scalar=lambda s: 0.0 if s <= 0.0 else s,
        vector_value=lambda on, s: on.maximum(s, 0.0),
        vector_slope=lambda on, v: on.where_above(v, 0.0, 1.0),
        c="s > 0 ? s : 0",
        python="max(s, 0.0)",
        onnx=lambda node, s: node("Relu", s),
        torch=lambda s: s.relu(),
    ),
    "sine": Forms(
        value=lambda s: np.sin(s),
        slope=None,
        scalar=lambda s: math.sin(s) if math.isfinite(s) else math.nan,
        vector_value=lambda on, s: on.sin(s),
        vector_slope=None,
        c="sin(s)",
        python="math.sin(s)",
        onnx=lambda node, s: node("Sin", s),
        torch=lambda s: s.sin(),
    ),
    "gaussian": Forms(
        value=lambda s: np.exp(-s * s),
        slope=None,
        scalar=lambda s: math.exp(-s * s),
        vector_value=lambda on, s: on.fading_exp(s * s),
        vector_slope=None,
        c="exp(-s * s)",
        python="math.exp(-s * s)",
        onnx=lambda node, s: node("Exp", node("Neg", node("Mul", s, s))),
        torch=lambda s: (-s * s).exp(),
    ),
    "square": Forms(
        value=lambda s: s * s,
        slope=None,
        scalar=lambda s: s * s,
        vector_value=lambda on, s: s * s,
        vector_slope=None,
        c="s * s",
        python="s * s",
        onnx=lambda node, s: node("Mul", s, s),
        torch=lambda s: s * s,
    ),
    "abs": Forms(
        value=lambda s: np.abs(s),
        slope=None,
        scalar=math.fabs,
        vector_value=lambda on, s: on.absolute(s),
        vector_slope=None,
        c="fabs(s)",
        python="abs(s)",
        onnx=lambda node, s: node("Abs", s),
        torch=lambda s: s.abs(),
    ),
    # It is 1 from 0 on, as its table in whole numbers is. A slope of 0 would train nothing.
    "step": Forms(
        value=lambda s: np.sign(np.sign(s) + 1.0),
        slope=None,
        scalar=lambda s: 0.0 if s < 0.0 else 1.0 if s >= 0.0 else s,
        vector_value=lambda on, s: 1.0 - on.where_above(0.0, s, 1.0),
        vector_slope=None,
        c="s < 0 ? 0 : 1",
        python="float(s >= 0)",
        onnx=lambda node, s: node("Sign", node("Add", node("Sign", s), 1.0)),
        torch=lambda s: (s.sign() + 1).sign(),
    ),
}
# The numbers that stand for them in arrays. Softmax is of all the outputs, and not of one unit.
CODES = {name: code for code, name in enumerate([*ACTIVATIONS, "softmax"])}
IDENTITY, SOFTMAX = CODES["identity"], CODES["softmax"]


def activate(activation: Activation | None, sums: Floats) -> Floats:
    """Apply an activation to sums, (rows, units). None leaves the sums as they are."""
    values: Floats
    if activation == "softmax":
        values = np.exp(sums - sums.max(axis=1, keepdims=True))
        values /= values.sum(axis=1, keepdims=True)
    elif not callable(activation):
        values = ACTIVATIONS[activation or "identity"].value(sums)
    else:
        values = np.asarray(activation(sums), dtype=float)
        if values.shape != sums.shape:
            raise InputError(
                f"The activation function turned shape {sums.shape} into {values.shape}. "
                "It must keep the shape, (rows, units)."
            )
    return values

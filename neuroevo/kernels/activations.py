"""The activations and their slopes for the kernels, chosen by their codes."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from neuroevo.kernels import elementary
from neuroevo.kernels.simd import Vector, inlined
from neuroevo.networks.activations import ACTIVATIONS, IDENTITY


def by_code(functions: list[Callable[[Any], Any] | None]) -> Any:
    """Build a chain of ifs that applies the function with a given code, or else the identity."""
    identity: Any = inlined(cast(Any, functions[IDENTITY]))
    choose = inlined(lambda code, x: identity(x))
    for code, function in reversed(list(enumerate(functions))):
        if function is not None:
            choose = _either(code, inlined(function), choose)
    return choose


def _either(own_code: int, function: Any, otherwise: Any) -> Any:
    return inlined(lambda code, x: function(x) if code == own_code else otherwise(code, x))


_value = by_code([forms.vector_value(elementary) for forms in ACTIVATIONS.values()])
#: A unit's value in float64, from its code and its sum.
scalar_value = by_code([forms.value for forms in ACTIVATIONS.values()])
#: An activation's derivative, from its code and its value.
slope = by_code(
    [x.vector_slope(elementary) if x.vector_slope else None for x in ACTIVATIONS.values()]
)
#: By code, the value of a unit that reads nothing.
AT_ZERO = tuple(float(forms.value(np.zeros(1))[0]) for forms in ACTIVATIONS.values())


@inlined
def activate(code: int, sums: Vector) -> Vector:
    """Return a unit's value, or NaN where its sum overflowed and so has no trustworthy sign."""
    return _value(code, sums) + (sums - sums)

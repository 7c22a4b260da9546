"""The activations and their slopes for the kernels, chosen by their codes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neuroevo.kernels import elementary
from neuroevo.kernels.simd import Traced, Vector
from neuroevo.networks.activations import ACTIVATIONS, IDENTITY, Forms


def by_code(functions: list[Callable[[Any], Any] | None]) -> Any:
    """Build `choose(code, x)`, which applies the function with that code, or else the identity.

    `x` is a float64, or a vector if the functions are formulas.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (code, x), kind = values, signature.return_type
        blocks = {k: builder.append_basic_block() for k, found in enumerate(functions) if found}
        result, end = cgutils.alloca_once(builder, x.type), builder.append_basic_block()
        switch = builder.switch(code, blocks[IDENTITY])
        for own_code, block in blocks.items():
            switch.add_case(code.type(own_code), block)
            builder.position_at_end(block)
            function: Any = functions[own_code]
            if kind == types.float64:
                builder.store(context.compile_internal(builder, function, kind(kind), [x]), result)
            else:
                builder.store(function(Traced(builder, x)).value, result)
            builder.branch(end)
        builder.position_at_end(end)
        return builder.load(result)

    return intrinsic(lambda typing, code, x: (x(types.intp, x), emit))


def _trusted_value(forms: Forms, sums: Vector) -> Vector:
    return forms.vector_value(elementary, sums) + (sums - sums)


#: A unit's vector of values, with NaN where a sum overflowed and so has no trustworthy sign.
activate = by_code([partial(_trusted_value, forms) for forms in ACTIVATIONS.values()])
#: A unit's value in float64, from its code and its sum.
scalar_value = by_code([forms.value for forms in ACTIVATIONS.values()])
#: An activation's derivative, from its code and its value.
slope = by_code(
    [x.vector_slope and partial(x.vector_slope, elementary) for x in ACTIVATIONS.values()]
)
#: By code, the value of a unit that reads nothing.
AT_ZERO = tuple(float(forms.value(np.zeros(1))[0]) for forms in ACTIVATIONS.values())

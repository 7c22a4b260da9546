"""A vector of 16 float32 lanes as a Numba type, with the operations that the kernels need.

Numba vectorises only an innermost loop, so it cannot keep a layer's running sums in registers.
An explicit vector can, and LLVM maps it to whatever the processor has. No operation here assumes
that values are finite, as `fastmath` would.

Numba's disk cache notices edits only to the file of a cached function. After editing a file that
others call, delete this folder's `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

Vector: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it on disk."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(_Function, numba.njit(forceinline=True, **options)(function))


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code for `emit(builder, *vectors)`, in which a number stands for itself in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if kind == _vector
            else _spread(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors)

    return emit


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a: (_vector(a), _lanewise(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: (_vector(a, b), _lanewise(emit)))


def _define_operator(python: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(python)(lambda typing: lambda a, b: _vector if _vector in (a, b) else None)
    for pair in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
        lower_builtin(python, *pair)(_lanewise(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)

splat = _unary(lambda builder, a: a)
absolute = _unary(_llvm("fabs"))
nearest = _unary(_llvm("rint"))
log = _unary(_llvm("log"))
# Both give their second argument when the first is NaN.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
# a * b + c
fma = intrinsic(lambda typing, a, b, c: (_vector(a, b, c), _lanewise(_llvm("fmuladd"))))


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _FLOATS)


# For whole exponents from -126 to 127.
power_of_two = _unary(_emit_power_of_two)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, to: Any) -> Any:
    """The address of item `values[1]`, of type `to`, in the contiguous array `values[0]`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, to.as_pointer()), [values[1]], inbounds=True)


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, values, _FLOATS), align=4)


def _emit_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _pointer(context, builder, signature, values, ir.FloatType())
    return _spread(builder, builder.load(address))


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], _pointer(context, builder, signature, values, _FLOATS), align=4)


def _emit_total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector, width = values[0], LANES
    while width := width // 2:
        rotation = _INTEGERS([(lane + width) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, rotation))
    return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())


# These take contiguous float32 arrays of any shape, and check no bounds. `load` and `store`
# count in vectors; `broadcast` counts in numbers and gives that number in every lane.
load = intrinsic(lambda typing, array, at: (_vector(array, types.intp), _emit_load))
store = intrinsic(lambda typing, array, at, x: (types.none(array, types.intp, x), _emit_store))
broadcast = intrinsic(lambda typing, array, at: (_vector(array, types.intp), _emit_broadcast))
# The sum of the lanes, in a fixed order.
total = intrinsic(lambda typing, x: (types.float64(x), _emit_total))

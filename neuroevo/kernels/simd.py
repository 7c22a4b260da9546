"""Vectors of float32 or float64 lanes as Numba types, with the operations that the kernels need.

Numba vectorises only an innermost loop, so it cannot keep a layer's running sums in registers.
An explicit vector can, and LLVM maps it to whatever the processor has. No operation here assumes
that values are finite, as `fastmath` would.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Numba keys its disk cache by these features, so a cached kernel always has the same lanes.
_FEATURES = numba.config.CPU_FEATURES
_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
# A dense layer works on up to six units at once, two registers each. A sparse one takes more rows.
LANES, WIDE_LANES = (32 if _AVX512 else 16), 64

Vector: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])

_INTEGER = ir.IntType(32)
_INLINED = {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}


def inlined(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return cast(_Function, numba.njit(**_INLINED)(function))


def uncounted(function: _Function) -> _Function:
    """Compile an inlined function that allocates nothing, and so need not count references.

    In a loop over views and tuples of arrays, that counting takes longer than the work.
    """
    return cast(_Function, numba.njit(_nrt=False, **_INLINED)(function))


@inlined
def new_vectors(count: int, lanes: int, real: Any = np.float32) -> Any:
    """Allocate a (count, lanes) array at the start of a cache line, so no load straddles two."""
    memory = np.empty(count * lanes + 16, dtype=real)
    start = -np.intp(memory.ctypes.data) % 64 // memory.itemsize
    return memory[start : start + count * lanes].reshape(count, lanes)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, real: Any, lanes: int) -> None:
        self.real, self.lanes = real, lanes
        super().__init__(f"{real}x{lanes}")


@register_model(_VectorType)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _VectorType) -> Any:
    real = manager.lookup(kind.real).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(real, kind.lanes))


def _bits(vector: Any) -> int:
    return 64 if isinstance(vector.type.element, ir.DoubleType) else 32


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), None)


def _integers(values: Iterable[int], bits: int = 32) -> Any:
    listed = list(values)
    return ir.VectorType(ir.IntType(bits), len(listed))(listed)


def _spread(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _INTEGER(0))
    return builder.shuffle_vector(first, first, _integers([0] * lanes))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code for `emit(builder, *vectors)`, in which a number stands for itself in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real, lanes = signature.return_type.real, signature.return_type.lanes
        vectors = [
            value
            if isinstance(kind, _VectorType)
            else _spread(builder, context.cast(builder, value, kind, real), lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        floats = vectors[0].type
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(floats, [floats] * len(vectors)),
            f"llvm.{name}.v{floats.count}f{_bits(vectors[0])}",
        )
        return builder.call(function, vectors)

    return emit


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a: (a(a), _lanewise(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: (_vector_among(a, b)(a, b), _lanewise(emit)))


def _ternary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b, c: (_vector_among(a, b, c)(a, b, c), _lanewise(emit)))


def _define_operator(python: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(python)(lambda typing: lambda a, b: _vector_among(a, b))
    for pair in ((_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(python, *pair)(_lanewise(emit))


def _exponent_field(vector: Any) -> list[Any]:
    """Return the bias of each lane's exponent, and the bit at which that exponent begins."""
    bits = _bits(vector)
    layout = (127, 23) if bits == 32 else (1023, 52)
    return [_integers([value] * vector.type.count, bits) for value in layout]


def _emit_power_of_two(builder: Any, power: Any) -> Any:
    bias, shift = _exponent_field(power)
    biased = builder.add(builder.fptosi(power, bias.type), bias)
    return builder.bitcast(builder.shl(biased, shift), power.type)


def _emit_exponent(builder: Any, vector: Any) -> Any:
    bias, shift = _exponent_field(vector)
    biased = builder.lshr(builder.bitcast(vector, bias.type), shift)
    return builder.sitofp(builder.sub(biased, bias), vector.type)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)

absolute = _unary(_llvm("fabs"))
nearest = _unary(_llvm("rint"))
sqrt = _unary(_llvm("sqrt"))
# These two call the C library for each lane.
library_log, library_sin = _unary(_llvm("log")), _unary(_llvm("sin"))
# For whole exponents from -126 to 127; in float64, from -1022 to 1023.
power_of_two = _unary(_emit_power_of_two)
# The floor of log2(x), for a positive x.
exponent = _unary(_emit_exponent)
# Both give their second argument when the first is NaN.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
# The number b in as many lanes as the vector a has.
filled = _binary(lambda builder, a, b: b)
# a * b + c
fma = _ternary(_llvm("fmuladd"))
# c where a > b, and 0 elsewhere.
where_above = _ternary(
    lambda builder, a, b, c: builder.select(builder.fcmp_ordered(">", a, b), c, c.type(None))
)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, to: Any) -> Any:
    """The address of item `values[1]`, of type `to`, in the contiguous array `values[0]`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, to.as_pointer()), [values[1]], inbounds=True)


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    floats = context.get_value_type(signature.return_type)
    return builder.load(_pointer(context, builder, signature, values, floats), align=4)


def _emit_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    real = context.get_value_type(signature.return_type.real)
    scalar = builder.load(_pointer(context, builder, signature, values, real))
    return _spread(builder, scalar, signature.return_type.lanes)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], _pointer(context, builder, signature, values, values[2].type), align=4)


def _emit_total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = values[0]
    while half := vector.type.count // 2:
        low, high = (_integers(range(start, start + half)) for start in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, x) for x in (low, high)))
    summed = builder.extract_element(vector, _INTEGER(0))
    return context.cast(builder, summed, signature.args[0].real, types.float64)


def _emit_converted(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # Either instruction leaves a vector that has the wanted type as it is.
    convert = builder.fptrunc if _bits(values[0]) == 64 else builder.fpext
    return convert(values[0], context.get_value_type(signature.return_type))


def _emit_is_double(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_constant(types.boolean, _bits(values[0]) == 64)


def _reader(lanes: int, emit: Callable[..., Any]) -> Any:
    return intrinsic(
        lambda typing, array, at: (_VectorType(array.dtype, lanes)(array, types.intp), emit)
    )


# These take contiguous arrays of any shape, and check no bounds. Loads and stores count in
# vectors; `broadcast` counts in numbers and gives that number in every lane.
load, load_wide = _reader(LANES, _emit_load), _reader(WIDE_LANES, _emit_load)
broadcast, load_one = _reader(LANES, _emit_broadcast), _reader(1, _emit_load)
# A vector like `x`.
load_like = intrinsic(lambda typing, array, at, x: (x(array, types.intp, x), _emit_load))
store = intrinsic(lambda typing, array, at, x: (types.none(array, types.intp, x), _emit_store))
# The vector `x` in the array's precision.
converted = intrinsic(
    lambda typing, x, array: (_VectorType(array.dtype, x.lanes)(x, array), _emit_converted)
)
# The sum of the lanes, in a fixed order.
total = intrinsic(lambda typing, x: (types.float64(x), _emit_total))
# A constant, so the compiler keeps only one side of an `if`.
is_double = intrinsic(lambda typing, x: (types.boolean(x), _emit_is_double))

"""Vectors of float32 or float64 lanes as Numba types, with the operations that the kernels need.

Numba vectorises only an innermost loop, so it cannot keep a layer's running sums in registers.
An explicit vector can, and LLVM maps it to whatever the processor has. No operation here assumes
that values are finite, as `fastmath` would.
"""

import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar, cast

import numba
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


@intrinsic  # type: ignore[untyped-decorator]
def new_vectors(typing: Any, count: Any, lanes: Any, real: Any) -> Any:
    """Allocate a (count, lanes) array at the start of a cache line, so no load straddles two."""
    kind = types.Array(real.dtype, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = context.get_constant(types.intp, real.dtype.bitwidth // 8)
        shape, strides = values[:2], [builder.mul(values[1], item), item]
        memory = context.nrt.meminfo_alloc_aligned(builder, builder.mul(shape[0], strides[0]), 64)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=memory
        )
        return array._getvalue()  # noqa: SLF001 (Numba documents it.)

    return kind(types.intp, types.intp, real), emit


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


class Traced:
    """A vector that writes down, as LLVM's instructions, the arithmetic that is done with it."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def beside(self, other: Any) -> Any:
        """Return the LLVM value of another vector, or of a number in each of this one's lanes."""
        if isinstance(other, Traced):
            return other.value
        return _spread(self.builder, self.value.type.element(other), self.value.type.count)


def _traced(emit: Callable[..., Any], *operands: Any) -> Traced:
    first = next(x for x in operands if isinstance(x, Traced))
    return Traced(first.builder, emit(first.builder, *map(first.beside, operands)))


def formula(function: _Function) -> _Function:
    """Let kernels call a function of vectors that has no branch or loop on their values.

    Python runs it once on `Traced` vectors, which takes a small part of the time that Numba needs
    to compile a function. Other formulas call it as plain Python.
    """

    def kind(*kinds: Any) -> Any:
        return _vector_among(*kinds)

    def emit(builder: Any, *vectors: Any) -> Any:
        return function(*(Traced(builder, x) for x in vectors)).value

    cast(Any, kind).__signature__ = inspect.signature(function)
    type_callable(function)(lambda typing: kind)
    lower_builtin(function, types.VarArg(types.Any))(_lanewise(emit))
    return function


def _unary(emit: Callable[..., Any]) -> Any:
    return formula(lambda a: _traced(emit, a))


def _binary(emit: Callable[..., Any]) -> Any:
    return formula(lambda a, b: _traced(emit, a, b))


def _ternary(emit: Callable[..., Any]) -> Any:
    return formula(lambda a, b, c: _traced(emit, a, b, c))


def _define_operator(python: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(python)(lambda typing: lambda a, b: _vector_among(a, b))
    for pair in ((_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(python, *pair)(_lanewise(emit))
    setattr(Traced, f"__{python.__name__}__", lambda a, b: _traced(emit, a, b))
    setattr(Traced, f"__r{python.__name__}__", lambda a, b: _traced(emit, b, a))


def is_double(x: Traced) -> bool:
    """Whether a formula's vector is of float64."""
    return _bits(x.value) == 64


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

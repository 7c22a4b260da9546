"""exp and the activations on vectors. The C library's versions work on one number at a time."""

from neuroevo._kernels.simd import Vector, fma, inlined, maximum, minimum, nearest, power_of_two

IDENTITY, TANH, LOGISTIC, RELU, SOFTMAX = range(5)
CODES = {"identity": IDENTITY, "tanh": TANH, "logistic": LOGISTIC, "relu": RELU, "softmax": SOFTMAX}


@inlined
def exp(x: Vector) -> Vector:
    """2**n * exp(r) with |r| <= ln(2) / 2, for x clamped to what float32 can hold."""
    x = minimum(maximum(x, -87.0), 87.0)
    n = nearest(x * 1.4426950408889634)
    # ln 2 in two parts; the first has few enough bits that its product with n is exact.
    r = fma(n, -3.1946184945309415e-05, fma(n, -0.693115234375, x))
    series = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    return fma(fma(fma(series, r, 1 / 2), r, 1.0), r, 1.0) * power_of_two(n)


@inlined
def tanh(x: Vector) -> Vector:
    """A minimax fit of x P(x**2) / Q(x**2) on [-9, 9], with a relative error of 2.2e-8."""
    x = minimum(maximum(x, -9.0), 9.0)
    s = x * x
    p = fma(fma(fma(s, 1.341982591e-08, 2.066126534e-05), s, 0.00349899624), s, 0.1338398041)
    q = fma(fma(fma(s, 7.804730978e-07, 0.0003291038644), s, 0.02589020699), s, 0.4671730189)
    return x * fma(p, s, 1.0) / fma(q, s, 1.0)


@inlined
def activate(code: int, sums: Vector) -> Vector:
    """A unit's value, or NaN where its sum overflowed: an infinity's sign cannot be trusted."""
    if code == TANH:
        value = tanh(sums)
    elif code == LOGISTIC:
        value = 1.0 / (1.0 + exp(0.0 - sums))
    elif code == RELU:
        value = maximum(sums, 0.0)
    else:
        value = sums
    return value + (sums - sums)

"""Elementary functions on vectors, since those of the C library take one number at a time."""

import math

from neuroevo.kernels.simd import (
    Vector,
    absolute,
    exponent,
    filled,
    fma,
    formula,
    is_double,
    library_log,
    library_sin,
    maximum,
    minimum,
    nearest,
    power_of_two,
    where_above,
)

_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, 0, -1))


@formula
def exp(x: Vector) -> Vector:
    """2**n * exp(r) with |r| <= ln(2) / 2, for x clamped to what float32 can hold."""
    if is_double(x):
        # Far enough for any weight, and yet the result's square is not subnormal.
        power, excess = _double_exp_parts(minimum(maximum(x, -300.0), 300.0))
        return fma(power, excess, power)
    x = minimum(maximum(x, -87.0), 87.0)
    n = nearest(x * 1.4426950408889634)
    # ln 2 in two parts; the first has few enough bits that its product with n is exact.
    r = fma(n, -3.1946184945309415e-05, fma(n, -0.693115234375, x))
    series = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    return fma(fma(fma(series, r, 1 / 2), r, 1.0), r, 1.0) * power_of_two(n)


def _double_exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """2**n and exp(r) - 1, as above, in float64."""
    n = nearest(x * 1.4426950408889634)
    r = fma(n, -1.9082149292705877e-10, fma(n, -0.6931471803691238, x))
    series = filled(x, _TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        series = fma(series, r, coefficient)
    return power_of_two(n), series * r


@formula
def fading_exp(x: Vector) -> Vector:
    """exp(-x), and 0 far out: a value near float32's least would make slow, subnormal products."""
    return where_above(300.0 if is_double(x) else 40.0, x, exp(0.0 - x))


@formula
def log(x: Vector) -> Vector:
    """n ln(2) + 2 atanh((m - 1) / (m + 1)), for a positive x = 2**n m with m near 1."""
    if is_double(x):
        return library_log(x)
    n = exponent(x * 1.4142135623730951)
    m = x * power_of_two(0.0 - n)
    r = (m - 1.0) / (m + 1.0)
    s = r * r
    return fma(fma(fma(fma(s, 2 / 7, 2 / 5), s, 2 / 3), s, 2.0), r, n * 0.6931471805599453)


@formula
def sin(x: Vector) -> Vector:
    """Taylor's series on [-pi/2, pi/2]. NaN beyond 1,000, where float32 has lost the phase."""
    if is_double(x):
        return library_sin(x)
    n = nearest(x * 0.3183098861837907)
    # Pi in two parts, like ln 2 above.
    r = fma(n, -9.676535897932e-4, fma(n, -3.140625, x))
    r = r * fma(absolute(fma(nearest(n * 0.5), -2.0, n)), -2.0, 1.0)  # Minus for an odd n.
    s = r * r
    series = fma(fma(fma(s, -1 / 39916800, 1 / 362880), s, -1 / 5040), s, 1 / 120)
    lost = where_above(absolute(x), 1000.0, filled(x, math.nan))
    return fma(fma(series, s, -1 / 6) * s, r, r) + lost


@formula
def tanh(x: Vector) -> Vector:
    """A minimax fit of x P(x**2) / Q(x**2) on [-9, 9], with a relative error of 2.2e-8."""
    if is_double(x):
        power, excess = _double_exp_parts(2.0 * minimum(maximum(x, -20.0), 20.0))
        less_one = fma(power, excess, power - 1.0)
        return less_one / (less_one + 2.0)
    x = minimum(maximum(x, -9.0), 9.0)
    s = x * x
    p = fma(fma(fma(s, 1.341982591e-08, 2.066126534e-05), s, 0.00349899624), s, 0.1338398041)
    q = fma(fma(fma(s, 7.804730978e-07, 0.0003291038644), s, 0.02589020699), s, 0.4671730189)
    return x * fma(p, s, 1.0) / fma(q, s, 1.0)

"""The functions on lanes that only users' formulas need."""

import math

from scipy.special import bernoulli

from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, any_lane, full, polynomial, where
from bayesrace.numerics.special import SQRT_2PI, log

# How far from 0 the two series below hold.
SERIES_REACH = 0.25
_EXPM1_SERIES = tuple(1 / math.factorial(n + 1) for n in range(12))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(10))

_STIRLING_FROM = 10
_BERNOULLI = {n: float(bernoulli(n)[n]) for n in range(2, 16, 2)}
_LOG_GAMMA_SERIES = tuple(number / (n * (n - 1)) for n, number in _BERNOULLI.items())
_DIGAMMA_SERIES = tuple(number / n for n, number in _BERNOULLI.items())
_LOG_SQRT_2PI = math.log(SQRT_2PI)

# The continued fraction is slow until x is this far beyond the shape.
FRACTION_FROM = 3.0
_CONVERGED = 1e-15
# Enough for shapes up to 100,000. Beyond that the result may be NaN.
_MOST_TERMS = 3000


@inline
def strict_log(x: Lanes) -> Lanes:
    """The logarithm, which is NaN for a negative number."""
    return where(x < 0.0, math.nan, log(x))


@inline
def expm1_ratio(x: Lanes) -> Lanes:
    """`(exp(x) - 1) / x` near 0."""
    return polynomial(x, _EXPM1_SERIES)


@inline
def log1p_ratio(x: Lanes) -> Lanes:
    """`log(1 + x) / x` near 0."""
    share = 1.0 / (2.0 + x)
    return share * polynomial(x * share * x * share, _ATANH_SERIES)


@routine
def log_gamma(a: Lanes) -> tuple[Lanes, Lanes]:
    """`log Γ(a)` and its derivative, for a > 0."""
    x, product, slope = where(a > 0.0, a, math.nan), full(1.0), full(0.0)
    for _ in range(_STIRLING_FROM):
        low = x < _STIRLING_FROM
        product, slope = where(low, product * x, product), where(low, slope * x + product, slope)
        x = where(low, x + 1.0, x)
    log_x, per_x = log(x), 1.0 / x
    square = per_x * per_x
    value = (x - 0.5) * log_x - x + _LOG_SQRT_2PI + per_x * polynomial(square, _LOG_GAMMA_SERIES)
    digamma = log_x - 0.5 * per_x - square * polynomial(square, _DIGAMMA_SERIES)
    return value - log(product), digamma - slope / product


@inline
def _lower_series(a: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    term = 1.0 / a
    summed, log_slope, slope = term, -term, -term * term
    for n in range(1, _MOST_TERMS):
        if not any_lane(term > _CONVERGED * summed):
            break
        step = 1.0 / (a + n)
        term, log_slope = term * x * step, log_slope - step
        summed, slope = summed + term, slope + term * log_slope
    return where(term > _CONVERGED * summed, math.nan, summed), slope / summed


@inline
def _upper_fraction(a: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """Lentz's method, with the derivative by `a` of the log of each factor carried along."""
    b = x + 1.0 - a
    d, per_c = 1.0 / b, full(0.0)
    value, log_slope, d_slope, c_slope, change = d, d, d, full(0.0), full(1.0)
    for n in range(1, _MOST_TERMS):
        if not any_lane(change > _CONVERGED):
            break
        numerator, b = n * (a - n), b + 2.0
        c, next_d = b + numerator * per_c, 1.0 / (b + numerator * d)
        d_slope = next_d * (1.0 - d * (n + numerator * d_slope))
        c_slope = per_c * (n - numerator * c_slope) - 1.0
        d, per_c = next_d, 1.0 / c
        c_slope *= per_c
        value, log_slope = value * c * d, log_slope + (c_slope + d_slope)
        change = abs(c * d - 1.0) + abs(c_slope + d_slope)
    return where(change > _CONVERGED, math.nan, value), log_slope


@routine
def gamma_tail_ratio(a: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """A gamma distribution's tail over `x^a exp(-x) / Γ(a)`, and its log's derivative by `a`.

    The tail is the lower one if `x < a + FRACTION_FROM`, and otherwise the upper.
    """
    lower = x < a + FRACTION_FROM
    # Each method is given a trivial problem in the other's lanes.
    series = _lower_series(a, where(lower, x, 0.0))
    fraction = _upper_fraction(a, where(lower, 1e30 * (a + 1.0), x))
    return where(lower, series[0], fraction[0]), where(lower, series[1], fraction[1])

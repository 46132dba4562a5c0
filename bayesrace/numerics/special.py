"""Elementary and normal-tail functions on lanes, with relative errors of at most 1e-14."""

import math
from collections.abc import Callable
from decimal import Decimal, localcontext

import numpy as np

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import allocating, inline
from bayesrace.numerics.lanes import (
    WIDTH,
    Lanes,
    exponent_field,
    full,
    load,
    low_bits_as_exponent,
    polynomial,
    store,
    where,
)

SQRT_2PI = math.sqrt(2 * math.pi)

_EXPONENT_BIAS = 1023
# Adding this rounds to a whole number, and leaves that plus the bias in the lowest bits.
_ROUNDER = 1.5 * 2**52 + _EXPONENT_BIAS
_LOG2_HIGH = float(np.float32(math.log(2)))
_LOG2_LOW = float(Decimal(2).ln() - Decimal(_LOG2_HIGH))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(11))
_SMALLEST_NORMAL = float(np.finfo(float).tiny)
_TAIL_PIVOT = 5.0


def _mills_ratio(z: Decimal) -> Decimal:
    if z > 3:
        fraction = z
        for n in range(200, 0, -1):
            fraction = z + n / fraction
        return 1 / fraction
    series, term = Decimal(0), z
    for n in range(80):
        series += term
        term *= z * z / (2 * n + 3)
    pi = Decimal(math.pi) + Decimal(math.sin(math.pi))
    return (pi / 2).sqrt() * (z * z / 2).exp() - series


def _tail_remainder(y: Decimal) -> Decimal:
    """U(y) in `Q/φ = w + c w² + (c² - 1 + c w U) w³`, with `w = 1/(z + c)` and `y = 1 - 2 c w`."""
    c = Decimal(_TAIL_PIVOT)
    w = (1 - y) / (2 * c)
    return ((_mills_ratio(1 / w - c) - w - c * w**2) / w**3 - c**2 + 1) / (c * w)


def _interpolate(
    function: Callable[[Decimal], Decimal], reach: float, count: int
) -> tuple[float, ...]:
    """The polynomial through a function's values at Chebyshev nodes between ±reach."""
    with localcontext(prec=50):
        nodes = [Decimal(reach * math.cos(math.pi * (i + 0.5) / count)) for i in range(count)]
        terms = [function(node) for node in nodes]
        for order in range(1, count):
            for i in range(count - 1, order - 1, -1):
                terms[i] = (terms[i] - terms[i - 1]) / (nodes[i] - nodes[i - order])
        # Newton's form to powers.
        for start in range(count - 2, -1, -1):
            for i in range(start, count - 1):
                terms[i] -= nodes[start] * terms[i + 1]
    return tuple(map(float, terms))


_TAIL_POLYNOMIAL = _interpolate(_tail_remainder, 1.0, 22)
_EXP_POLYNOMIAL = _interpolate(Decimal.exp, math.log(2) / 2, 12)


@inline
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """The larger value; NaN in `x` is kept."""
    return where(x < y, y, x)


@inline
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """The smaller value; NaN in `x` is kept."""
    return where(x > y, y, x)


@inline
def exp(x: Lanes) -> Lanes:
    """The exponential, for x up to 709. Results that would be subnormal are 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    power = rounded - _ROUNDER
    remainder = x - power * _LOG2_HIGH - power * _LOG2_LOW
    return where(
        x < -708.0, 0.0, polynomial(remainder, _EXP_POLYNOMIAL) * low_bits_as_exponent(rounded)
    )


@inline
def log(x: Lanes) -> Lanes:
    """The logarithm, for x up to 1e300. Subnormal and negative numbers count as 0."""
    power = exponent_field(x * math.sqrt(2)) - _EXPONENT_BIAS
    mantissa = x * low_bits_as_exponent(_ROUNDER - power)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    result = power * math.log(2) + ratio * polynomial(ratio * ratio, _ATANH_SERIES)
    return where(x < _SMALLEST_NORMAL, -math.inf, result)


@inline
def log_add(x: Lanes, y: Lanes) -> Lanes:
    larger = maximum(x, y)
    return where(larger <= -math.inf, larger, larger + log(1.0 + exp(-abs(x - y))))


@inline
def tail_ratios(z: Lanes) -> tuple[Lanes, Lanes]:
    """`Q(z)/φ(z)` and `H(z)/φ(z)` for z ≥ 0, where `H = φ - z Q` is the integral of Q beyond z.

    One polynomial serves both, in a form from which H's cancellation has been removed by hand.
    """
    w = 1.0 / (z + _TAIL_PIVOT)
    cw = _TAIL_PIVOT * w
    remainder = polynomial(1.0 - 2.0 * cw, _TAIL_POLYNOMIAL)
    cubic = _TAIL_PIVOT**2 - 1.0 + cw * remainder
    return w * (1.0 + cw + w * w * cubic), w * w * (1.0 + cw * (cubic - remainder))


@inline
def add_to(array: Floats | int, row: int, value: Lanes) -> None:
    store(array, row, load(array, row) + value)


@allocating
def scratch(rows: int) -> Floats:
    """Uninitialised rows of lanes that start on a cache line."""
    memory = np.empty(rows * WIDTH + 8)
    start = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[start : start + rows * WIDTH]


@inline
def normal_density(z: Lanes, rescale: bool) -> tuple[Lanes, Lanes]:
    """A log scale, which is 0 unless `rescale` is set, and φ(z) divided by its exponential."""
    if rescale:
        return -0.5 * z * z, full(1 / SQRT_2PI)
    return full(0.0), exp(-0.5 * z * z) * (1 / SQRT_2PI)

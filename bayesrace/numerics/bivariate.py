"""The logarithm of the bivariate normal distribution function, accurate into its far tails."""

import math

import numpy as np

from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, any_lane, full, sqrt, where
from bayesrace.numerics.special import SQRT_2PI, exp, log, log_add, maximum, minimum, tail_ratios

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
# The integrand is followed until its logarithm has dropped this far.
_DROP = 30.0
_FEWEST_PANELS, _WIDEST_PANEL = 3, 0.75


@routine
def log_normal_cdf(z: Lanes) -> Lanes:
    exponent, mills = -0.5 * z * z, tail_ratios(abs(z))[0] * (1 / SQRT_2PI)
    return log(where(z < 0.0, mills, 1.0 - exp(exponent) * mills)) + where(z < 0.0, exponent, 0.0)


@inline
def _log_integral(a: Lanes, b: Lanes, ratio: Lanes) -> Lanes:
    """Of `exp(-(a/x² + b x²)/2) / cosh(log x)` over log x, up to x² = ratio."""
    best = minimum(sqrt(a / b), ratio)
    peak = a / best + b * best
    level = peak + 2 * _DROP
    reach = 0.5 * (level + sqrt(maximum(level * level - 4.0 * a * b, full(0.0))))
    high = 0.5 * log(minimum(reach / b, ratio))
    low = maximum(0.5 * log(a / reach), minimum(high, full(0.0)) - _DROP)
    span, n_panels = maximum(high - low, full(0.0)), _FEWEST_PANELS
    while any_lane(span > n_panels * _WIDEST_PANEL):
        n_panels += 1
    half, summed = span * (0.5 / n_panels), full(0.0)
    for panel in range(n_panels):
        for k in range(len(_NODES)):
            x = exp(low + half * (2 * panel + 1 + _NODES[k]))
            square = x * x
            height = exp(minimum(0.5 * (peak - a / square - b * square), full(1.0)))
            summed += _WEIGHTS[k] * height * x / (1.0 + square)
    return log(2.0 * half * summed) - 0.5 * peak


@routine
def log_both_below(h: Lanes, k: Lanes, rho: Lanes) -> Lanes:
    """The value at rho = -1 plus the density's integral over rho from there, so nothing cancels."""
    lower, upper = log_normal_cdf(minimum(h, k)), log_normal_cdf(-maximum(h, k))
    opposed = where(upper < lower, lower + log(1.0 - exp(upper - lower)), -np.inf)
    a, b = 0.25 * (h + k) * (h + k) + 1e-100, 0.25 * (h - k) * (h - k) + 1e-100
    rise = _log_integral(a, b, (1.0 + rho) / (1.0 - rho)) - 0.5 * (a + b) - math.log(2 * math.pi)
    return log_add(opposed, rise)

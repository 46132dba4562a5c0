"""The linear ballistic accumulator (Brown & Heathcote, 2008).

Everything is in units of `sv`. To finish at time t the rate must be `x`, which the start point
spreads uniformly from `low = B/(sv t)` over `width = A/(sv t)`. With `u = v/sv` and `g` the density
of the rate, `F` is the mean of g's upper tail over that interval, and `f t` the mean of `x g(x)`.
Those means have closed forms, which cancel on a narrow interval; there, two-point Gauss quadrature
is exact to rounding, and needs the same two evaluations of g.
"""

import math
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayesrace.numerics.accumulators.interface import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes, any_lane, full, where
from bayesrace.numerics.parameters import DefaultPrior, Parameter
from bayesrace.numerics.special import SQRT_2PI, exp, maximum, minimum, tail_ratios

# Both limits are relative to the distance over which g changes.
_NARROW = 0.01
_NEAR_ZERO_RATE = 1e-4
_GAUSS_NODE = 0.5 - 0.5 / math.sqrt(3)


@inline
def _prepare(parameters: tuple[Lanes, ...], truncated: bool) -> tuple[Lanes, ...]:
    v, sv, B, A = parameters
    per_sv = 1.0 / sv
    u = v * per_sv
    # g peaks at `mode`, where it is `peak`. Truncation removes `at_zero * mills` from below 0.
    mode, peak, at_zero, mills = u, full(1 / SQRT_2PI), full(0.0), full(0.0)
    if truncated:
        mills = tail_ratios(abs(u))[0]
        mode = maximum(u, full(0.0))
        drop = exp(-0.5 * mode * mode)
        peak = 1.0 / where(u < 0.0, mills, SQRT_2PI - drop * mills)
        at_zero = peak * drop
    return u, B * per_sv, A * per_sv, sv / A, per_sv, mode, peak, at_zero, mills


@inline
def _fall(x: Lanes, reference: Lanes, u: Lanes) -> Lanes:
    """log(g(x) / g(reference)), factored so that close rates far from u do not cancel."""
    return -0.5 * (x - reference) * ((x - u) + (reference - u))


@inline
def _at_rate(x: Lanes, reference: Lanes, u: Lanes, peak: Lanes, side: Lanes) -> tuple[Lanes, ...]:
    """g(x), its tail on `side` (+1 above x, -1 below), and that tail's integral."""
    g = peak * exp(_fall(x, reference, u))
    z = side * (x - u)
    mills, loss = tail_ratios(abs(z))
    mass = peak * SQRT_2PI
    return g, where(z < 0.0, mass - g * mills, g * mills), g * loss - mass * minimum(z, full(0.0))


@inline
def _survival_near_zero_rate(x: Lanes, u: Lanes) -> tuple[Lanes, Lanes]:
    """Series for `∫g / g(0)` from 0 to x, and for `g(x)/g(0) - 1`."""
    curvature = u * u - 1.0
    return x * (1.0 + x * (0.5 * u + x * curvature / 6.0)), x * (u + 0.5 * x * curvature)


@inline
def _clock(t: Lanes) -> tuple[Lanes, ...]:
    return t, 1.0 / t


@inline
def _evaluate(
    clock: tuple[Lanes, ...], constants: tuple[Lanes, ...], rescale: bool
) -> tuple[Any, ...]:
    (t, per_t), (u, b, a, per_a, per_sv, mode, peak, at_zero, mills) = clock, constants
    low, width, per_width = b * per_t, a * per_t, t * per_a
    middle = low + 0.5 * width - u
    narrow = width * maximum(abs(middle), full(1.0)) < _NARROW
    inset = where(narrow, _GAUSS_NODE, 0.0)
    x1, x2 = low + inset * width, low + (1.0 - inset) * width
    early = middle > 0.0
    side = where(early, 1.0, -1.0)

    reference, log_scale, scaled_at_zero = mode, full(0.0), at_zero
    if rescale:
        reference = minimum(maximum(u, x1), x2)
        log_scale = _fall(reference, mode, u)
        rise = minimum(_fall(full(0.0), reference, u), full(1.0))
        scaled_at_zero = where(mills > 0.0, peak * exp(rise), 0.0)
    g1, tail1, integral1 = _at_rate(x1, reference, u, peak, side)
    g2, tail2, integral2 = _at_rate(x2, reference, u, peak, side)

    # Means over the interval, of the tail, of g and of k = x g; then their slopes.
    slope, k1, k2 = side * per_width, x1 * g1, x2 * g2
    tail, g = slope * (integral1 - integral2), slope * (tail1 - tail2)
    k = slope * (x1 * tail1 - x2 * tail2) + side * tail
    F_width, k_low, k_width = slope * (tail2 - tail), per_width * (k2 - k1), per_width * (k2 - k)
    if any_lane(narrow):
        dk1, dk2 = g1 - k1 * (x1 - u), g2 - k2 * (x2 - u)
        near, far = 0.5 * _GAUSS_NODE, 0.5 - 0.5 * _GAUSS_NODE
        tail = where(narrow, 0.5 * (tail1 + tail2), tail)
        g, k = where(narrow, 0.5 * (g1 + g2), g), where(narrow, 0.5 * (k1 + k2), k)
        F_width = where(narrow, -near * g1 - far * g2, F_width)
        k_low = where(narrow, 0.5 * (dk1 + dk2), k_low)
        k_width = where(narrow, near * dk1 + far * dk2, k_width)

    tail = where(early, tail, tail - scaled_at_zero * mills)
    F_u = g + where(early, -tail * at_zero, tail * at_zero - scaled_at_zero)
    # Truncated S is a difference of two tails that meet as t grows.
    crawling = (x2 * maximum(abs(u), full(1.0)) < _NEAR_ZERO_RATE) & (mills > 0.0)
    if any_lane(crawling):
        S1, excess1 = _survival_near_zero_rate(x1, u)
        S2, excess2 = _survival_near_zero_rate(x2, u)
        tail = where(crawling, 0.5 * scaled_at_zero * (S1 + S2), tail)
        F_u = where(crawling, 0.5 * scaled_at_zero * (excess1 + excess2) + tail * at_zero, F_u)
        early = early & ~crawling

    k = maximum(k, full(0.0))
    f, step = k * per_t, per_sv * per_t
    k_u = g - k_low - k * at_zero
    k_stretch = low * k_low + width * k_width
    by_f = (
        k_u * step,
        -(u * k_u + k_stretch) * step,
        k_low * step * per_t,
        k_width * step * per_t,
        -(k + k_stretch) * per_t * per_t,
    )
    by_F = (F_u * per_sv, (k - u * F_u) * per_sv, -g * step, F_width * step, f)
    return log_scale, f, maximum(tail, full(0.0)), early, by_f, by_F


def _simulate(rng: np.random.Generator, truncated: bool, *parameters: Floats) -> Floats:
    v, sv, B, A = parameters
    rate = v + sv * rng.standard_normal(v.shape)
    if truncated:
        # Rejection would never end for a very negative v, so the second draw is by inversion.
        redo = np.flatnonzero(rate <= 0)
        mean, sd = v.take(redo), sv.take(redo)
        log_quantile = log_ndtr(mean / sd) - rng.standard_exponential(len(redo))
        rate.put(redo, mean - sd * ndtri_exp(log_quantile))
    distance = B + A * rng.random(v.shape)
    with np.errstate(divide="ignore"):
        return distance / np.maximum(rate, 0)


LBA = Accumulator(
    name="lba",
    parameters=(
        Parameter(
            "v",
            "mean rate",
            "identity",
            "match",
            DefaultPrior(2, 2, 2, 1, 0.5),
            in_evidence_units=True,
            coactivation=1,
            channel_formula="accumulator * present",
            detection_formula="channel",
        ),
        Parameter(
            "sv",
            "SD of the rate",
            "log",
            "match",
            DefaultPrior(1, 0.5, 0.3, 0.3, 0.15),
            may_be_zero=False,
            in_evidence_units=True,
            coactivation=2,
            detection_formula="1",
        ),
        Parameter(
            "B",
            "threshold above the start range",
            "log",
            "accumulator",
            DefaultPrior(1.6, 0.7, 0.4, 0.4, 0.15),
            may_be_zero=False,
            in_evidence_units=True,
            time_power=1,
            channel_formula="accumulator * rule",
            detection_formula="1",
        ),
        Parameter(
            "A",
            "start range",
            "log",
            "1",
            DefaultPrior(1, 0.7, 0.4, 0.4, 0.2),
            in_evidence_units=True,
            time_power=1,
        ),
    ),
    drifts={
        "truncated": "rates are normal, truncated at 0",
        "untruncated": "rates are normal, and a negative one never finishes",
    },
    n_constants=9,
    prepare=_prepare,
    evaluate=_evaluate,
    simulate=_simulate,
    clock=_clock,
)

"""The racing diffusion's accumulator (Tillman, Van Zandt & Logan, 2020), with a fixed start point.

Evidence drifts at rate `v`, with noise of SD `s` per root second, until it has risen by `B`. By
time t it has drifted `drifted` SDs, and the threshold is `distance` SDs from the start. With `z`
the second less the first, and M the Mills ratio `Q/φ`,

    F = φ(z) (M(distance - drifted) + M(distance + drifted))
    S = φ(z) (M(drifted - distance) - M(drifted + distance))

S cancels when `distance` is small; there, two-point Gauss quadrature of M's slope takes over.
"""

import math
from typing import Any

import numpy as np

from bayesrace.numerics.accumulators.interface import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes, any_lane, full, sqrt, where
from bayesrace.numerics.parameters import DefaultPrior, Parameter
from bayesrace.numerics.special import maximum, normal_density, tail_ratios

# Relative to the distance over which M changes.
_NARROW = 1e-3
_GAUSS_NODE = 1 / math.sqrt(3)


@inline
def _prepare(parameters: tuple[Lanes, ...], truncated: bool) -> tuple[Lanes, ...]:
    v, s, B = parameters
    per_s = 1.0 / s
    return v * per_s, B * per_s, per_s, 1.0 / B


@inline
def _clock(t: Lanes) -> tuple[Lanes, ...]:
    root = sqrt(t)
    return root, 1.0 / root


@inline
def _evaluate(
    clock: tuple[Lanes, ...], constants: tuple[Lanes, ...], rescale: bool
) -> tuple[Any, ...]:
    (root, per_root), (u, b, per_s, per_B) = clock, constants
    per_t, drifted, distance = per_root * per_root, u * root, b * per_root
    z, mirrored = distance - drifted, distance + drifted
    log_scale, height = normal_density(z, rescale)

    early = z > 0.0
    mills, loss = tail_ratios(mirrored)
    tail = tail_ratios(abs(z))[0] + where(early, mills, -mills)
    narrow = distance < _NARROW * maximum(drifted, full(1.0))
    if any_lane(narrow):
        inset = _GAUSS_NODE * distance
        slopes = tail_ratios(drifted - inset)[1] + tail_ratios(drifted + inset)[1]
        tail, early = where(narrow, distance * slopes, tail), early & ~narrow

    f, twice = height * distance * per_t, 2.0 * height * per_s
    f_z = f * z * per_s
    by_f = (
        f_z * root,
        f_z * z - f * per_s,
        f * per_B - f_z * per_root,
        f * (0.5 * z * mirrored - 1.5) * per_t,
    )
    by_F = (
        twice * b * mills,
        twice * distance * (loss + z * mills),
        -twice * per_root * (loss + distance * mills),
        f,
    )
    return log_scale, f, height * tail, early, by_f, by_F


def _simulate(rng: np.random.Generator, truncated: bool, *parameters: Floats) -> Floats:
    """Michael, Schucany and Haas's (1976) method, in a form that also holds without drift."""
    v, s, B = parameters
    noise = (s * rng.standard_normal(v.shape)) ** 2
    # The two times at which (B - v t)² = noise t.
    sooner = 2 * B**2 / (2 * v * B + noise + np.sqrt(noise * (noise + 4 * v * B)))
    takes_later = rng.random(v.shape) * (B + v * sooner) > B
    return np.divide(B**2, v**2 * sooner, out=sooner, where=takes_later)


WALD = Accumulator(
    name="wald",
    parameters=(
        Parameter(
            "v",
            "drift rate",
            "log",
            "match",
            DefaultPrior(1.5, 0.7, 0.8, 0.4, 0.25),
            in_evidence_units=True,
            coactivation=1,
            time_power=-0.5,
            channel_formula="accumulator * present",
            detection_formula="channel",
        ),
        Parameter(
            "s",
            "SD of the diffusion",
            "log",
            "1",
            DefaultPrior(1, 0.5, 0.3, 0.3, 0.15),
            may_be_zero=False,
            in_evidence_units=True,
            coactivation=2,
        ),
        Parameter(
            "B",
            "threshold",
            "log",
            "accumulator",
            DefaultPrior(1.7, 0.7, 0.4, 0.4, 0.15),
            may_be_zero=False,
            in_evidence_units=True,
            time_power=0.5,
            channel_formula="accumulator * rule",
            detection_formula="1",
        ),
    ),
    drifts={"truncated": "evidence diffuses to a threshold, with a drift that is never negative"},
    n_constants=4,
    prepare=_prepare,
    evaluate=_evaluate,
    simulate=_simulate,
    clock=_clock,
)

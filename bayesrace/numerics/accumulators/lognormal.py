"""The lognormal race's accumulator (Heathcote & Love, 2012).

A lognormal distance is covered at a lognormal rate, so the log of the finishing time is normal.
Only their ratio shows in data: there is no threshold apart from the rate, and no scale to set. A
sum of lognormal rates is not lognormal, so channels cannot be coactive.
"""

from typing import Any

import numpy as np

from bayesrace.numerics.accumulators.interface import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes
from bayesrace.numerics.parameters import DefaultPrior, Parameter
from bayesrace.numerics.special import log, normal_density, tail_ratios


@inline
def _prepare(parameters: tuple[Lanes, ...], truncated: bool) -> tuple[Lanes, ...]:
    m, s = parameters
    return m, 1.0 / s


@inline
def _clock(t: Lanes) -> tuple[Lanes, ...]:
    return log(t), 1.0 / t


@inline
def _evaluate(
    clock: tuple[Lanes, ...], constants: tuple[Lanes, ...], rescale: bool
) -> tuple[Any, ...]:
    (log_t, per_t), (m, per_s) = clock, constants
    z = (log_t - m) * per_s
    log_scale, height = normal_density(z, rescale)
    by_log_t = height * per_s
    f = by_log_t * per_t
    by_f = f * z * per_s, f * (z * z - 1.0) * per_s, -f * (1.0 + z * per_s) * per_t
    by_F = -by_log_t, -by_log_t * z, f
    return log_scale, f, height * tail_ratios(abs(z))[0], z < 0.0, by_f, by_F


def _simulate(rng: np.random.Generator, truncated: bool, *parameters: Floats) -> Floats:
    m, s = parameters
    return rng.lognormal(m, s)


LOGNORMAL = Accumulator(
    name="lognormal",
    parameters=(
        Parameter(
            "m",
            "mean of log decision time (in s)",
            "identity",
            "match",
            DefaultPrior(0.2, 1, 0.7, 0.4, 0.2),
            is_log_time=True,
            # With no threshold, m also carries each rule's bias.
            channel_formula="accumulator * present + accumulator * rule",
            detection_formula="channel",
        ),
        Parameter(
            "s",
            "SD of log decision time",
            "log",
            "match",
            DefaultPrior(0.6, 0.6, 0.3, 0.3, 0.15),
            may_be_zero=False,
            detection_formula="1",
        ),
    ),
    drifts={"truncated": "decision times are lognormal"},
    n_constants=2,
    prepare=_prepare,
    evaluate=_evaluate,
    simulate=_simulate,
    clock=_clock,
)

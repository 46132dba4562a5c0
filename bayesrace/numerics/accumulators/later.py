"""The LATER unit (Carpenter & Williams, 1995): it finishes at the reciprocal of a normal rate."""

from typing import Any

import numpy as np

from bayesrace.numerics.accumulators.interface import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes
from bayesrace.numerics.parameters import DefaultPrior, Parameter
from bayesrace.numerics.special import normal_density, tail_ratios


@inline
def _prepare(parameters: tuple[Lanes, ...], truncated: bool) -> tuple[Lanes, ...]:
    return parameters[0], 1.0 / parameters[1]


@inline
def _evaluate(t: Lanes, constants: tuple[Lanes, ...], rescale: bool) -> tuple[Any, ...]:
    mu, per_sigma = constants
    rate = 1.0 / t
    z = (rate - mu) * per_sigma
    log_scale, height = normal_density(z, rescale)
    F_mu = height * per_sigma
    f = F_mu * rate * rate
    f_mu = f * z * per_sigma
    by_f = f_mu, z * f_mu - f * per_sigma, rate * (rate * f_mu - 2.0 * f)
    return log_scale, f, height * tail_ratios(abs(z))[0], z > 0.0, by_f, (F_mu, z * F_mu, f)


def finishing_time(rate: Floats) -> Floats:
    return np.divide(1, rate, out=np.full(rate.shape, np.inf), where=rate > 0)


def _simulate(rng: np.random.Generator, truncated: bool, *parameters: Floats) -> Floats:
    mu, sigma = parameters
    return finishing_time(rng.normal(mu, sigma))


LATER = Accumulator(
    name="later",
    parameters=(
        Parameter(
            "mu",
            "mean rate (1/s)",
            "identity",
            "match",
            DefaultPrior(1, 0.5, 0.25, 0.2, 0.06),
            coactivation=1,
            time_power=-1,
            channel_formula="accumulator * present * rule",
            detection_formula="channel",
        ),
        Parameter(
            "sigma",
            "SD of the rate (1/s)",
            "log",
            "1",
            DefaultPrior(0.22, 0.6, 0.3, 0.3, 0.12),
            may_be_zero=False,
            coactivation=2,
            time_power=-1,
            detection_formula="channel",
        ),
    ),
    drifts={"untruncated": "the rate 1/time is normal, and a negative one never finishes"},
    n_constants=2,
    prepare=_prepare,
    evaluate=_evaluate,
    simulate=_simulate,
)

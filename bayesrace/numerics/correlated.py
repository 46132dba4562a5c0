"""The first or the last of two LATER units whose rates correlate (Otto & Mamassian, 2012).

A unit has not finished by time t if its rate lies below 1/t, which is z SDs above its mean. With
x = z for the first of the two and -z for the last, all that is needed is `A`, the slope of the
bivariate normal CDF in each x, and `B`, its slope in rho.
"""

import math

import numpy as np

from bayesrace.numerics.bivariate import log_both_below, log_normal_cdf
from bayesrace.numerics.circuits import FIRST_DENSITY, LAST_DENSITY
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, align_stack, full, load, load_many, sqrt, store, where
from bayesrace.numerics.racers import GRADIENT, NO_TIME, PARAMETERS, part_of
from bayesrace.numerics.settings import Machine
from bayesrace.numerics.special import (
    SQRT_2PI,
    add_to,
    exp,
    log,
    log_add,
    maximum,
    minimum,
    tail_ratios,
)

# The joint rows hold the derivatives by each unit's mu, sigma and decision time, and then by rho.
N_ROWS = 7
_LARGEST_RHO = 1 - 1e-12
# The z of a unit that has not started, and the largest that a survivor function need tell apart.
_UNSTARTED, _FAR = 1e70, 1e4


@inline
def _unit(machine: Machine, racer: int, rt: Lanes) -> tuple[Lanes, ...]:
    """z, the rate that finishes now, and 1/sigma. The last two are 0 before the unit starts."""
    mu, sigma, t0 = load_many(part_of(machine, racer, PARAMETERS), 0, 3)
    started = rt - t0 > NO_TIME
    rate, per_sigma = where(started, 1.0 / (rt - t0), 0.0), where(started, 1.0 / sigma, 0.0)
    return where(started, (rate - mu) * per_sigma, _UNSTARTED), rate, per_sigma


@inline
def _log_size(x: Lanes, c: Lanes, jacobian: Lanes) -> Lanes:
    return where(jacobian > 0.0, -0.5 * (x * x + where(c < 0.0, c * c, 0.0)), -np.inf)


@inline
def _slope(x: Lanes, c: Lanes, scale: Lanes, both: Lanes) -> Lanes:
    """φ(x) Φ(c), given `both`, which is φ(x) φ(c). Each is divided by `exp(scale)`."""
    tail = both * tail_ratios(abs(c))[0]
    return where(c < 0.0, tail, exp(minimum(-0.5 * x * x - scale, full(50.0))) / SQRT_2PI - tail)


@inline
def _log_survivor(z1: Lanes, z2: Lanes, rho: Lanes, first: bool) -> Lanes:
    neither = log_both_below(z1, z2, rho)
    if first:
        return neither
    either = log_add(log_normal_cdf(z1), log_normal_cdf(z2))
    return either + log(1.0 - exp(neither - either))


@inline
def _keep(machine: Machine, racer: int, unit: tuple[Lanes, ...], by_z: Lanes, term: Lanes) -> None:
    """`term` is the unit's part of the density, in which rate²/sigma is a factor."""
    z, rate, per_sigma = unit
    by_mu = -by_z * per_sigma
    by_time = rate * (rate * by_mu - 2.0 * term)
    store(machine.joint, 3 * racer, (by_mu, z * by_mu - term * per_sigma, by_time))


@routine
def evaluate(machine: Machine, mode: int, rt: Lanes, in_logs: bool) -> None:
    """Fill in the joint register, its scale and its derivatives."""
    align_stack()
    first, density = mode < LAST_DENSITY, mode in (FIRST_DENSITY, LAST_DENSITY)
    one, two = _unit(machine, 0, rt), _unit(machine, 1, rt)
    rho = load(machine.slots, machine.first_shared)
    rho = maximum(minimum(rho, full(_LARGEST_RHO)), full(-_LARGEST_RHO))
    sign, z1, z2 = 1.0 if first else -1.0, one[0], two[0]
    if not density:
        z1, z2 = minimum(z1, full(_FAR)), minimum(z2, full(_FAR))
    x1, x2, per_k = sign * z1, sign * z2, 1.0 / sqrt((1.0 - rho) * (1.0 + rho))
    c1, c2 = (x2 - rho * x1) * per_k, (x1 - rho * x2) * per_k
    jacobian1, jacobian2 = one[1] * one[1] * one[2], two[1] * two[1] * two[2]

    scale = value = full(0.0)
    if not density:
        value = _log_survivor(z1, z2, rho, first)
        scale = value if in_logs else scale
    elif in_logs:
        scale = maximum(_log_size(x1, c1, jacobian1), _log_size(x2, c2, jacobian2))
    scale = where(scale > -np.inf, scale, 0.0)
    exponent = where(abs(x1) < abs(x2), x1 * x1 + c1 * c1, x2 * x2 + c2 * c2)
    both = exp(minimum(-0.5 * exponent - scale, full(50.0))) * (0.5 / math.pi)
    if density:
        both = where((one[2] > 0.0) & (two[2] > 0.0), both, 0.0)
    A1, A2, B = _slope(x1, c1, scale, both), _slope(x2, c2, scale, both), both * per_k

    if density:
        term1, term2 = jacobian1 * A1, jacobian2 * A2
        value = term1 + term2
        _keep(machine, 0, one, sign * (B * (jacobian2 - rho * jacobian1) - x1 * term1), term1)
        _keep(machine, 1, two, sign * (B * (jacobian1 - rho * jacobian2) - x2 * term2), term2)
        store(machine.joint, N_ROWS - 1, -B * per_k * (jacobian1 * c2 + jacobian2 * c1))
    else:
        value = exp(value - scale)
        _keep(machine, 0, one, A1, full(0.0))
        _keep(machine, 1, two, A2, full(0.0))
        store(machine.joint, N_ROWS - 1, sign * B)
    store(machine.registers, machine.first_joint, value)
    store(machine.scales, machine.first_joint, scale)


@inline
def pull_back(machine: Machine, seed: Lanes) -> None:
    for row in range(N_ROWS - 1):
        add_to(part_of(machine, row // 3, GRADIENT), row % 3, seed * load(machine.joint, row))
    add_to(machine.by_slot, machine.first_shared, seed * load(machine.joint, N_ROWS - 1))

"""Log-likelihoods in arbitrary precision, from the equations as they are published."""

from functools import lru_cache

import mpmath as mp
import numpy as np

from bayesrace.numerics.architectures import NO_RESPONSE
from conformance.examples import EXAMPLES

# Enough for 1 - F to keep its digits wherever the suite looks.
DIGITS = 400
STEP = mp.mpf(10) ** -30


@lru_cache(maxsize=4096)
def finish(accumulator, truncated, rt, *parameters):
    """(f, F) of one accumulator, whose last parameter is the non-decision time."""
    *own, t0 = parameters
    return EXAMPLES[accumulator].exact(rt - t0, truncated, *own) if rt > t0 else (0, 0)


def first_of(finishes):
    density = mp.fsum(
        f * mp.fprod(1 - F for _, F in finishes[:i] + finishes[i + 1 :])
        for i, (f, _) in enumerate(finishes)
    )
    return density, 1 - mp.fprod(1 - F for _, F in finishes)


def last_of(finishes):
    density = mp.fsum(
        f * mp.fprod(F for _, F in finishes[:i] + finishes[i + 1 :])
        for i, (f, _) in enumerate(finishes)
    )
    return density, mp.fprod(F for _, F in finishes)


def race(finishes, response):
    return mp.fprod(f if i == response else 1 - F for i, (f, F) in enumerate(finishes))


def pool(wiring, members):
    return [
        mp.fsum(x**parameter.pooling for x in xs) ** (mp.mpf(1) / parameter.pooling)
        if parameter.pooling
        else xs[0]
        for parameter, xs in zip(wiring.unit_parameters, members.T, strict=True)
    ]


def log_likelihood(wiring, rule, rt, response, slots):
    n_unit_slots = len(slots) - len(wiring.trial_parameters)
    units = np.reshape(slots[:n_unit_slots], (-1, wiring.n_channels, wiring.n_responses)).T
    chance = {x.name: slots[n_unit_slots + i] for i, x in enumerate(wiring.trial_parameters)}

    def run(parameters):
        return finish(wiring.accumulator, wiring.truncated, rt, *parameters)

    def alone(channel):
        return race([run(unit) for unit in units[:, channel]], response)

    if wiring.architecture == "race":
        density = alone(0)
    elif wiring.architecture == "coactive":
        density = race([run(pool(wiring, members)) for members in units], response)
    else:
        yes, no = ([run(unit) for unit in members] for members in units)
        fired = [first_of(yes), last_of(no)] if rule == "OR" else [last_of(yes), first_of(no)]
        density = race(fired, response)
    if wiring.rule_breaking:
        p, q = chance["p"], chance["q"]
        density = p * density + (1 - p) * (q * alone(0) + (1 - q) * alone(1))
    if wiring.lapse:
        guess = 0 if response == NO_RESPONSE else 1 / (1 + rt) ** 2 / wiring.n_responses
        density = chance["lapse"] * guess + (1 - chance["lapse"]) * density
    return mp.log(density)


def value_and_gradient(function, values):
    """Evaluate a function of a list of mpmath numbers, and differentiate it by a minute step."""
    with mp.workdps(DIGITS):
        point = [mp.mpf(float(x)) for x in values]
        value = function(point)
        moved = ([*point[:i], x + STEP, *point[i + 1 :]] for i, x in enumerate(point))
        return float(value), np.array([float((function(x) - value) / STEP) for x in moved])


def assert_close(actual, expected, tolerance):
    """The error is absolute up to a size of 1, and relative beyond."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert np.isfinite(expected).all()
    scale = np.maximum(1, np.abs(expected))
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=tolerance)

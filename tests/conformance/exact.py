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
        mp.fsum(x**parameter.coactivation for x in xs) ** (mp.mpf(1) / parameter.coactivation)
        if parameter.coactivation
        else xs[0]
        for parameter, xs in zip(wiring.unit_parameters, members.T, strict=True)
    ]


@lru_cache(maxsize=4096)
def both_below(h, k, rho):
    """The bivariate normal CDF, by conditioning on the first variable. It is good to 25 digits."""
    with mp.workdps(30):
        spread = mp.sqrt(1 - rho**2)

        def density(x):
            return mp.npdf(x) * mp.ncdf((k - rho * x) / spread)

        # Quadrature's tolerance is absolute, so the integrand is scaled to about 1.
        cuts = [h - width for width in (40, 8, 2, 0.5, 0.1, 0)]
        size = max(map(density, cuts))
        return size * mp.quad(lambda x: density(x) / size, cuts, method="gauss-legendre")


def correlated_pair(rule, rt, response, units, rho):
    """Otto and Mamassian's density, or the probability of no response."""
    if all(rt <= t0 for _, _, t0 in units):
        return 0
    rates = [1 / (rt - t0) for _, _, t0 in units]
    z1, z2 = ((rate - mu) / sigma for rate, (mu, sigma, _) in zip(rates, units, strict=True))
    if response == NO_RESPONSE:
        # A minute step moves it along its tangent, which is known in closed form.
        point = [mp.mpf(float(x)) for x in (z1, z2, rho)]
        h, k, r = point
        spread = mp.sqrt(1 - r**2)
        slopes = (
            mp.npdf(h) * mp.ncdf((k - r * h) / spread),
            mp.npdf(k) * mp.ncdf((h - r * k) / spread),
            mp.npdf(h) * mp.npdf(k, r * h, spread),
        )
        neither = both_below(*point) + mp.fdot(slopes, (z1 - h, z2 - k, rho - r))
        return neither if rule == "OR" else mp.ncdf(z1) + mp.ncdf(z2) - neither
    k = mp.sqrt(1 - rho**2) * (1 if rule == "OR" else -1)
    return mp.fsum(
        mp.npdf(own) / unit[1] * mp.ncdf((other - rho * own) / k) * rate**2
        for own, other, unit, rate in zip((z1, z2), (z2, z1), units, rates, strict=True)
    )


def log_likelihood(wiring, rule, rt, response, slots):
    n_unit_slots = len(wiring.unit_parameters) * wiring.n_units
    units = np.reshape(slots[:n_unit_slots], (-1, wiring.n_channels, wiring.n_responses)).T
    given = {x.name: slots[wiring.slots_of(x.name)] for x in wiring.trial_parameters}
    if wiring.interacts:
        units[:, :, 1] += given["eta"][0]

    def run(parameters):
        return finish(wiring.accumulator, wiring.truncated, rt, *parameters)

    def alone(channel):
        return race([run(unit) for unit in units[:, channel]], response)

    if wiring.architecture == "race":
        density = alone(0)
    elif wiring.architecture == "coactive":
        density = race([run(pool(wiring, members)) for members in units], response)
    elif wiring.correlated:
        density = correlated_pair(rule, rt, response, units[0], given["rho"][0])
    else:
        yes, *no = ([run(unit) for unit in members] for members in units)
        first, last = (first_of, last_of) if rule == "OR" else (last_of, first_of)
        density = race([first(yes), *map(last, no)], response)
    if wiring.rule_breaking:
        (p,), q = given["p"], given["q"]
        weights = q if len(q) > 1 else [q[0], 1 - q[0]]
        broken = mp.fdot(weights, map(alone, range(len(weights)))) / mp.fsum(weights)
        density = p * density + (1 - p) * broken
    if wiring.omission:
        (omission,) = given["omission"]
        density = omission * (response == NO_RESPONSE) + (1 - omission) * density
    if wiring.lapse:
        guess = 0 if response == NO_RESPONSE else 1 / (1 + rt) ** 2 / wiring.n_responses
        density = given["lapse"][0] * guess + (1 - given["lapse"][0]) * density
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

"""Formulas as textbooks print them come out accurate, with their derivatives, in both tails."""

from dataclasses import replace

import lone
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import bayesrace as br
from bayesrace.custom.generating import generate
from bayesrace.custom.tabulating import tabulate
from bayesrace.custom.tracing import trace
from bayesrace.numerics.accumulators import ACCUMULATORS

POSITIVE = {"link": "log", "prior": br.Prior(centre=1.5, sd=0.6)}


def gamma(a, b, t):
    return (
        b**a * t ** (a - 1) * mp.exp(-b * t) / mp.gamma(a),
        mp.gammainc(a, 0, b * t, regularized=True),
        mp.gammainc(a, b * t, regularized=True),
    )


def weibull(a, b, t):
    x = (t / b) ** a
    return a * x / t * mp.exp(-x), -mp.expm1(-x), mp.exp(-x)


def slowest_of(a, b, t):
    log_F = a * mp.log1p(-mp.exp(-b * t))
    return a * b * mp.exp(log_F) / mp.expm1(b * t), mp.exp(log_F), -mp.expm1(log_F)


def log_logistic(a, b, t):
    x = (t / b) ** a
    return a * x / t / (1 + x) ** 2, x / (1 + x), 1 / (1 + x)


def wald_cdf(t, a, b):
    root = np.sqrt(t)
    return special.ndtr((a * t - b) / root) + np.exp(2 * a * b) * special.ndtr(-(a * t + b) / root)


# The density, cdf and simulator; the exact distribution; and the ranges of a, b and t.
FAMILIES = {
    "gamma": (
        lambda t, a, b: b**a * t ** (a - 1) * np.exp(-b * t) / special.gamma(a),
        lambda t, a, b: special.gammainc(a, b * t),
        lambda rng, a, b: rng.gamma(a, 1 / b),
        gamma,
        [(0.1, 500), (0.5, 100), (1e-3, 100)],
    ),
    "weibull": (
        lambda t, a, b: a / b * (t / b) ** (a - 1) * np.exp(-((t / b) ** a)),
        lambda t, a, b: 1 - np.exp(-((t / b) ** a)),
        lambda rng, a, b: b * rng.weibull(a),
        weibull,
        [(0.3, 5), (0.3, 3), (1e-4, 30)],
    ),
    "slowest_of": (
        lambda t, a, b: a * b * np.exp(-b * t) * (1 - np.exp(-b * t)) ** (a - 1),
        lambda t, a, b: (1 - np.exp(-b * t)) ** a,
        lambda rng, a, b: -np.log1p(-(rng.random(a.shape) ** (1 / a))) / b,
        slowest_of,
        [(0.3, 200), (0.5, 20), (1e-6, 1e4)],
    ),
    "log_logistic": (
        lambda t, a, b: (a / b) * (t / b) ** (a - 1) / (1 + (t / b) ** a) ** 2,
        lambda t, a, b: 1 / (1 + (t / b) ** -a),
        lambda rng, a, b: np.exp(rng.logistic(np.log(b), 1 / a)),
        log_logistic,
        [(0.5, 100), (0.1, 3), (1e-6, 1e6)],
    ),
    "own_lognormal": (
        lambda t, a, b: np.exp(-((np.log(t) - a) ** 2) / (2 * b**2)) / (t * b * np.sqrt(2 * np.pi)),
        lambda t, a, b: 0.5 * (1 + special.erf((np.log(t) - a) / (b * np.sqrt(2)))),
        lambda rng, a, b: rng.lognormal(a, b),
        lone.lognormal,
        [(-3, 3), (0.05, 5), (1e-6, 1e6)],
    ),
    "own_wald": (
        lambda t, a, b: b / np.sqrt(2 * np.pi * t**3) * np.exp(-((b - a * t) ** 2) / (2 * t)),
        wald_cdf,
        lambda rng, a, b: rng.wald(b / a, b**2),
        lambda a, b, t: lone.wald(a, 1, b, t),
        [(0.01, 10), (0.2, 10), (1e-4, 100)],
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_textbook_formulas_match_arbitrary_precision(name):
    density, cdf, simulate, exact, ranges = FAMILIES[name]
    parameters = {"a": POSITIVE, "b": POSITIVE}
    br.define_accumulator(name, parameters=parameters, density=density, cdf=cdf, simulate=simulate)
    accumulator, points = ACCUMULATORS.pop(name), lone.spread(ranges)
    lone.assert_matches_exact(accumulator, exact, points)
    lone.assert_never_nan(accumulator, points)


def everything(t, a, b):
    """A positive number that is no density, but takes every path through the arithmetic."""
    x = a * t - b
    terms = [
        np.sqrt(2 * np.exp(x)) + np.log(3 * np.exp(x)) + np.float64(2) ** x + np.square(x),
        x**6 / 1e3 + x**5 / 1e2 + (1 + t) ** -3 + x**0 + np.power(t, 1.5) - np.exp(b) / np.exp(t),
        np.expm1(x) + np.log1p(a * t) + special.expit(x) + special.erfc(x) + special.log_ndtr(x),
        special.gammaln(a + t) + special.gammainc(3, t) + special.gammaincc(a * t, np.exp(b)),
        np.log(special.gammainc(b, t)) + 1 / special.ndtr(b) + (2 - 2 * special.gammaincc(a, t)),
    ]
    return 1e4 + sum(terms)


@pytest.fixture(scope="module")
def compiled():
    formula = trace(everything, ["a", "b"])
    return replace(ACCUMULATORS["later"], **generate(2, *[formula] * 3)._asdict())


@settings(max_examples=50)
@given(point=st.tuples(*[st.floats(0.05, 4)] * 3))
def test_compiled_code_computes_what_numpy_does(compiled, point):
    table = tabulate(compiled, point[-1], point[:-1], rescale=False)
    steps = 1e-5 * np.eye(3)
    at, above, below = (
        everything(*np.roll((point + x).T, 1, 0)) for x in (0 * steps, steps, -steps)
    )
    np.testing.assert_allclose(table.f, at[0], rtol=1e-13)
    np.testing.assert_allclose(table.by_f, (above - below) / 2e-5, rtol=1e-6, atol=1e-6)

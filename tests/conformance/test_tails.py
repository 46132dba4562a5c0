"""Values and gradients agree with arbitrary precision, however far into the tails."""

from functools import partial

import mpmath as mp
import numpy as np
import pytest

from bayesrace.numerics.accumulators import ACCUMULATORS
from conformance import exact
from conformance.examples import EXAMPLES
from conformance.setups import (
    EVERY_DRIFT,
    bind,
    by_slot,
    draw_parameters,
    every_model_and_regime,
    lone_accumulator,
    regime_trials,
)

VALUE_TOLERANCE = 1e-9
GRADIENT_TOLERANCE = 1e-6


def assert_matches(likelihood, function, values):
    value, gradient = exact.value_and_gradient(function, values)
    total, actual_gradient = likelihood.total_and_gradient(values)
    exact.assert_close([total, likelihood.pointwise(values)[0]], [value] * 2, VALUE_TOLERANCE)
    exact.assert_close(actual_gradient, gradient, GRADIENT_TOLERANCE)


@every_model_and_regime
def test_likelihood_matches_arbitrary_precision(wiring, rule, regime):
    # The same draws for every model let them share the slow evaluations.
    parameters = draw_parameters(wiring, np.random.default_rng(6), regime.ranges)
    for rt, response in regime_trials(wiring, regime):
        function = partial(exact.log_likelihood, wiring, rule, mp.mpf(rt), response)
        assert_matches(bind(wiring, rt, response, rule), function, by_slot(wiring, parameters))


def sample(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high))) if low > 0 else rng.uniform(low, high)


def exact_log(accumulator, truncated, t, which, values):
    f, F = exact.finish(accumulator, truncated, mp.mpf(t), *values)
    return mp.log((f, F, 1 - F)[which])


@pytest.mark.parametrize(("accumulator", "truncated"), EVERY_DRIFT)
def test_accumulator_matches_arbitrary_precision_over_wide_ranges(accumulator, truncated):
    rng = np.random.default_rng(7)
    wiring, ranges = lone_accumulator(accumulator, truncated), EXAMPLES[accumulator].wide
    for _ in range(100):
        own = [sample(rng, *ranges[x.name]) for x in ACCUMULATORS[accumulator].parameters]
        t = sample(rng, 1e-3, 1e4)
        for which in range(3):
            function = partial(exact_log, accumulator, truncated, t, which)
            assert_matches(bind(wiring, t, which), function, np.array([*own, 0.0]))

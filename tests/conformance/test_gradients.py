"""The kernel's gradient is the derivative of its own value."""

import numpy as np

from conformance.examples import EXAMPLES
from conformance.setups import (
    bind,
    by_slot,
    draw_parameters,
    every_model,
    every_model_and_regime,
    regime_trials,
    slot_names,
)

STEP = 1e-6
# Fourth order and one-sided, so that a parameter may sit on its lower limit.
STENCIL = np.array([-25, 48, -36, 16, -3]) / 12
# The value is smooth to about this relative error, which a difference magnifies.
ROUGHNESS = 1e-13


def assert_gradient_matches(function, gradient, values):
    steps = STEP * np.eye(len(values))
    evaluated = [[function(values + i * step) for i in range(len(STENCIL))] for step in steps]
    noise = ROUGHNESS * max(1, abs(function(values))) * np.abs(STENCIL).sum() / STEP
    assert np.isfinite(gradient).all()
    np.testing.assert_allclose(gradient, evaluated @ STENCIL / STEP, rtol=1e-6, atol=noise)


@every_model_and_regime
def test_gradient_matches_finite_differences(wiring, rule, regime):
    rng = np.random.default_rng(4)
    values = by_slot(wiring, draw_parameters(wiring, rng, regime.ranges))
    rt, response = zip(*regime_trials(wiring, regime), strict=True)
    weight = rng.uniform(0.5, 1.5, len(rt))
    likelihood = bind(wiring, rt, response, rule, weight=weight)
    gradient = likelihood.total_and_gradient(values)[1]
    assert_gradient_matches(lambda x: likelihood.pointwise(x) @ weight, gradient, values)


@every_model
def test_ordinary_trials_are_right_beside_ones_that_underflow(wiring, rule):
    """A trial that underflows takes its neighbours with it to the log-space path."""
    rng = np.random.default_rng(5)
    regimes = EXAMPLES[wiring.accumulator].regimes
    ordinary = by_slot(wiring, draw_parameters(wiring, rng))
    extreme = by_slot(wiring, draw_parameters(wiring, rng, regimes["underflow"].ranges))
    extreme[slot_names(wiring) == "lapse"] = 0
    usual_rt, extreme_rt = 0.7, regime_trials(wiring, regimes["underflow"])[0][0]
    responses = np.arange(wiring.n_responses)
    alone = bind(wiring, usual_rt, responses, rule)
    together = bind(wiring, [[usual_rt], [extreme_rt]], responses, rule, condition=[[0], [1]])

    values = np.concatenate([ordinary, extreme])
    usual, underflowing = together.pointwise(values).reshape(2, -1)
    assert (underflowing < np.log(np.finfo(float).tiny)).all()
    np.testing.assert_allclose(usual, alone.pointwise(ordinary), rtol=1e-12, atol=1e-12)
    gradient = together.total_and_gradient(values)[1][: len(ordinary)]
    if wiring.settled:
        np.testing.assert_allclose(gradient, alone.total_and_gradient(ordinary)[1], 1e-9, 1e-9)
    else:
        assert_gradient_matches(lambda x: alone.pointwise(x).sum(), gradient, ordinary)

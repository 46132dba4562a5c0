"""Numerical faults that users of other packages have met."""

from functools import partial
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from conformance import exact
from conformance.quadrature import panel_probabilities
from conformance.setups import (
    WIRINGS,
    bind,
    by_slot,
    describe,
    draw_parameters,
    every_model,
    lone_accumulator,
    rules_of,
    slot_names,
)
from scipy import special, stats

from bayesrace.numerics.architectures import NO_RESPONSE
from bayesrace.numerics.simulator import simulate
from bayesrace.numerics.wiring import Wiring

both_drifts = pytest.mark.parametrize("truncated", [True, False], ids=["truncated", "untruncated"])
INVERSE_LINKS = {"identity": np.asarray, "log": np.exp, "logit": special.expit, "atanh": np.tanh}


@pytest.mark.parametrize(("truncated", "density"), [(True, 1.778724e-4), (False, 2.232210e-4)])
def test_density_and_simulator_follow_the_truncation_switch(truncated, density):
    wiring = Wiring("race", 1, 2, truncated=truncated)
    slots = by_slot(wiring, {"v": [3, 1], "sv": 1, "B": 90, "A": 10, "t0": 0})
    assert np.exp(bind(wiring, 100, 0).pointwise(slots)) == pytest.approx([density], rel=1e-6)

    n = 1_000_000
    rt, response = simulate(
        wiring, np.tile(slots[:, None], n), np.zeros(n, int), np.random.default_rng(1)
    )
    window = np.linspace(90, 110, 201)
    chance = np.trapezoid(np.exp(bind(wiring, window, 0).pointwise(slots)), window)
    count = np.sum((response == 0) & (rt > window[0]) & (rt < window[-1]))
    assert stats.binomtest(count, n, chance).pvalue > 1e-4
    assert (response == NO_RESPONSE).any() != truncated


def test_a_very_negative_truncated_rate_still_integrates_to_one():
    panels, _ = panel_probabilities(Wiring("race", 1, 1), "AND", np.array([-8, 1, 1, 0.5, 0]))
    assert panels.sum() == pytest.approx(1, abs=1e-10)


def test_the_simulator_copes_with_a_very_negative_truncated_rate():
    n, slots = 20_000, np.array([-8, 1, 1, 0.5, 0])
    rt, _ = simulate(
        Wiring("race", 1, 1), np.tile(slots[:, None], n), np.zeros(n, int), np.random.default_rng(2)
    )
    quantiles = np.exp(bind(lone_accumulator("lba", True), rt, 1).pointwise(slots))
    assert stats.kstest(quantiles, "uniform").pvalue > 1e-4


def test_value_and_gradient_are_continuous_down_to_no_start_range():
    likelihood = bind(Wiring("race", 1, 1, truncated=False), 0.5, 0)
    at_zero, slope_at_zero = likelihood.total_and_gradient(np.array([1, 0.5, 0.5, 0, 0]))
    assert np.exp(at_zero) == pytest.approx(1.5957691, rel=1e-7)
    for A in np.geomspace(1e-16, 1e-4, 25):
        value, slope = likelihood.total_and_gradient(np.array([1, 0.5, 0.5, A, 0]))
        # The derivatives by A are of order 1 for the value, and of order 10 for the gradient.
        assert value == pytest.approx(at_zero, abs=2 * A + 1e-14)
        assert slope == pytest.approx(slope_at_zero, abs=50 * A + 1e-13)


@both_drifts
@pytest.mark.parametrize(("v", "A"), list(product([-8, 0.5, 3, 10], [0, 1e-4, 0.5])))
def test_the_distribution_function_is_right_and_monotone_at_all_times(truncated, v, A):
    wiring, slots = lone_accumulator("lba", truncated), np.array([v, 1, 0.5, A, 0])
    t = np.geomspace(1e-6, 50, 4000)
    log_f, log_F, log_S = bind(wiring, t, [[0], [1], [2]]).pointwise(slots).reshape(3, -1)
    assert np.isfinite([log_f, log_F, log_S]).all()
    assert max(log_F.max(), log_S.max()) <= 0
    assert (np.diff(log_F) >= 0).all()
    assert (np.diff(log_S) <= 0).all()
    with mp.workdps(exact.DIGITS):
        some = [exact.finish("lba", truncated, *map(mp.mpf, [x, *slots])) for x in t[::333]]
        expected = [[float(mp.log(x)) for x in (f, F, 1 - F)] for f, F in some]
    exact.assert_close(np.c_[log_f, log_F, log_S][::333], expected, 1e-8)


@every_model
def test_absurd_parameters_never_give_nan(wiring, rule):
    rng = np.random.default_rng(3)
    n, links = 600, {x.name: INVERSE_LINKS[x.link] for x in wiring.parameters}
    columns = [links[name](rng.choice([-30.0, 30.0], n)) for name in slot_names(wiring)]
    values = np.column_stack(columns)
    # With half the non-decision times at exp(30), few trials would get as far as an accumulator.
    values[n // 4 :, slot_names(wiring) == "t0"] = np.exp(-30)
    rt, response = rng.choice([1e-3, 0.5, 20], n), rng.integers(wiring.n_responses, size=n)
    likelihood = bind(wiring, rt, response, rule, condition=np.arange(n))
    pointwise = likelihood.pointwise(values.ravel())
    assert (pointwise < np.inf).all()
    gradient = likelihood.total_and_gradient(values.ravel())[1].reshape(n, -1)
    assert np.isfinite(gradient[pointwise > -np.inf]).all()


@pytest.mark.parametrize("wiring", [x for x in WIRINGS if x.lapse], ids=describe)
@pytest.mark.parametrize("decision_time", [-0.1, 0, 1e-12])
def test_with_a_lapse_gradients_are_right_around_the_non_decision_time(wiring, decision_time):
    slots = by_slot(wiring, draw_parameters(wiring, np.random.default_rng(4)) | {"t0": 0.25})
    rt, rule = 0.25 + decision_time, rules_of(wiring)[-1]
    function = partial(exact.log_likelihood, wiring, rule, mp.mpf(rt), 0)
    value, gradient = exact.value_and_gradient(function, slots)
    actual_value, actual_gradient = bind(wiring, rt, 0, rule).total_and_gradient(slots)
    exact.assert_close([actual_value, *actual_gradient], [value, *gradient], 1e-12)


@pytest.mark.parametrize("wiring", [x for x in WIRINGS if not x.lapse], ids=describe)
def test_without_a_lapse_a_response_before_the_non_decision_time_is_impossible(wiring):
    slots = by_slot(wiring, draw_parameters(wiring, np.random.default_rng(5)) | {"t0": 0.25})
    assert (bind(wiring, [-1, 0, 0.15, 0.25], 0).pointwise(slots) == -np.inf).all()


def test_with_truncated_rates_no_response_is_impossible():
    wiring = Wiring("race", 1, 2)
    slots = by_slot(wiring, draw_parameters(wiring, np.random.default_rng(6)))
    assert bind(wiring, np.inf, NO_RESPONSE).pointwise(slots)[0] == -np.inf

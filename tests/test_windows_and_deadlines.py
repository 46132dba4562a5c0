"""Trimming that the model knows about recovers the truth, where plain deletion does not."""

import numpy as np
import pandas as pd
import pytest
from recovering import MOST_SDS, assert_recovers, by, crossed, errors_in_sds

import bayesrace as br
from bayesrace.results.causes import classify_trials

MODEL = br.Model("race", formulas=["sv ~ 1", "B ~ 1"], fixed=["A = 0.5"], lapse=False)
TRUTH = {"v": by("match", yes=2.0, no=1.0), "sv": 1.0, "B": 0.8, "A": 0.5, "t0": 0.3}
DESIGN = crossed(3000, stimulus=["left", "right"])


@pytest.fixture(scope="module")
def frame():
    return MODEL.simulate(DESIGN, TRUTH, seed=1).frame


@pytest.fixture(scope="module")
def cut(frame):
    return float(frame["rt"].quantile(0.85))


def test_plain_deletion_is_biased(frame, cut):
    errors, _ = errors_in_sds(MODEL, br.read_trials(frame[frame["rt"] < cut]), TRUTH)
    assert errors["v"] > 2 * MOST_SDS


@pytest.mark.parametrize("option", ["window", "deadline"])
def test_a_window_or_a_deadline_recovers_the_truth(frame, cut, option):
    trials = br.read_trials(frame, **{option: (0.6, cut) if option == "window" else cut})
    errors, fit = errors_in_sds(MODEL, trials, TRUTH)
    assert (errors < MOST_SDS).all(), errors

    predicted = fit.predict(draws=20)
    assert np.nanmax(predicted.rt) <= cut
    if option == "window":
        assert predicted.rt.min() >= 0.6
    else:
        error = np.sqrt(0.15 * 0.85 * 2 / len(trials))
        assert np.isnan(predicted.rt).mean() == pytest.approx(0.15, abs=4 * error)
    # With this many trials, LOO is the likelihood at the truth give or take a few parameters.
    assert fit.loo().elpd == pytest.approx(MODEL.log_likelihood(trials, TRUTH).sum(), abs=15)


def test_a_deadline_can_differ_by_trial():
    design = DESIGN.assign(limit=np.random.default_rng(1).uniform(0.6, 1.2, len(DESIGN)))
    assert_recovers(MODEL, design, TRUTH, deadline="limit")


def test_an_omission_mixes_both_survivor_functions():
    frame = pd.DataFrame({"stimulus": ["a", "b"], "response": ["a", None], "rt": [0.5, None]})
    trials, model = br.read_trials(frame, deadline=2), br.Model("race")
    never, mixed = (model.log_likelihood(trials, TRUTH | {"lapse": x})[1] for x in (0, 0.1))
    assert np.exp(mixed) == pytest.approx(0.9 * np.exp(never) + 0.1 / 3)


@pytest.mark.parametrize("architecture", ["race", "logical"])
def test_go_no_go_recovers_the_truth(architecture):
    options = {"formulas": ["v ~ match", "sv ~ 1", "B ~ 1"], "fixed": ["A = 0.5"], "lapse": False}
    design, reading = crossed(1000, stimulus=["go", "stop"]), {"withheld": "stop"}
    if architecture == "logical":
        design = crossed(500, rule=["AND"], a=[0, 1], b=[0, 1])
        reading = {"channels": ["a", "b"], "withheld": "no"}
    fit = assert_recovers(br.Model(architecture, **options), design, TRUTH, deadline=1.5, **reading)
    assert not (fit.predict(draws=5).frame["response"] == reading["withheld"]).any()


def test_misses_need_an_explanation(frame):
    trials = br.read_trials(br.read_trials(frame, deadline=2).frame)
    with pytest.raises(br.InputError, match=r"deadline=.*omission=True"):
        MODEL.fit(trials)


def test_causes_do_not_depend_on_the_window(frame):
    model = br.Model("race")
    inside = frame[frame["rt"].between(0.2, 0.9)][::50]
    found = []
    for window in (None, (0.2, 0.9)):
        hierarchy = model.hierarchy(br.read_trials(inside, window=window))
        found.append(classify_trials(hierarchy.design.binding, hierarchy.unpooled[0][None, None]))
    np.testing.assert_allclose(found[0]["p_lapse"], found[1]["p_lapse"])


@pytest.mark.parametrize("architecture", ["logical", "redundant"])
def test_the_pymc_model_has_the_same_likelihood(architecture):
    design = crossed(10, rule=["OR"], limit=[0.5, 3], soa=[0, 0.1], a=[0, 1], b=[0, 1])
    timing = {"window": (0.25, 1.5), "deadline": "limit", "onsets": {"b": "soa"}}
    design = br.read_design(design, channels=["a", "b"], withheld="no", **timing)
    model = br.Model(architecture)
    trials = model.prior_predictive(design, draws=1, seed=1)[0]
    built, hierarchy = model.build(trials), model.hierarchy(trials)
    binding, point = hierarchy.design.binding, hierarchy.unpooled[0][None] + 0.1
    logp = built.compile_logp(vars=[built["trials"]], sum=False, mode="FAST_COMPILE")
    expected = binding.likelihood.pointwise(binding.value_map(point[None])[0])
    np.testing.assert_allclose(logp({"coefficients": point})[0], expected, rtol=1e-9)


def test_a_query_on_rt_cannot_drop_the_time_outs_unnoticed(frame, cut):
    with pytest.raises(br.InputError, match="drops all 900 time-outs"):
        br.read_trials(frame, deadline=cut).subset("rt > 0.1")

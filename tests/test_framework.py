"""Each part of the framework recovers its parameters, and senseless pairs are refused."""

import numpy as np
import pandas as pd
import pytest
from recovering import assert_recovers, by, crossed
from scipy import stats

import bayesrace as br
from bayesrace.validation.sizing import plans
from bayesrace.validation.sources import Source

LBA = {"v": by("match", yes=3.0, no=0.8), "sv": 1.0, "B": 0.9, "A": 0.5, "t0": 0.2}
SIMPLE = {"formulas": ["v ~ match", "sv ~ 1", "B ~ 1"], "fixed": ["A = 0.5"], "lapse": False}
LATER = {"mu": by("channel", a=3.4, b=3.0, c=2.8), "sigma": 0.5, "rho": 0.0, "eta": 0.12}
TWO, THREE = {"a": [0, 1], "b": [0, 1]}, {"a": [0, 1], "b": [0, 1], "c": [0, 1]}


def sd_of(fit, name):
    return fit.participants().query("parameter == @name")["sd"].max()


@pytest.mark.parametrize("architecture", ["logical", "coactive"])
def test_rule_breaking_is_weighted_by_channel(architecture):
    options = SIMPLE | {"formulas": [*SIMPLE["formulas"], "p ~ 1"]}
    model = br.Model(architecture, rule_breaking=True, **options)
    truth = LBA | {"p": 0.5, "q": by("channel", a=4.0, b=2.0, c=1.0)}
    design = crossed(400, rule=["AND", "OR"], **THREE)
    fit = assert_recovers(model, design, truth, channels=list(THREE))
    assert sd_of(fit, "p") < 0.05
    causes = fit.classify_trials(draws=20).filter(like="p_").mean()
    assert list(causes.index) == ["p_followed", "p_only_a", "p_only_b", "p_only_c"]
    np.testing.assert_allclose(causes, [1 / 2, 4 / 14, 2 / 14, 1 / 14], atol=0.05)


def test_settled_channels_recover_under_every_rule():
    options = SIMPLE | {"formulas": [*SIMPLE["formulas"], "p ~ 1"]}
    model = br.Model("logical", settled=True, rule_breaking=True, **options)
    design = crossed(200, rule=["AND", "OR", "XOR"], **TWO)
    fit = assert_recovers(model, design, LBA | {"p": 0.8, "q": 0.7}, channels=list(TWO))
    assert sd_of(fit, "p") < 0.05


def test_breaking_the_xor_rule_is_at_chance():
    model, n = br.Model("logical", settled=True, rule_breaking=True, lapse=False), 40_000
    design = br.read_design(crossed(n // 4, **TWO), channels=list(TWO), rule="XOR")
    broken, followed = (model.simulate(design, LBA | {"p": p, "q": 0.7}, seed=3) for p in (0, 1))
    assert broken.correct.mean() == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(n))
    assert followed.correct.mean() > 0.75


def test_three_signals_are_detected_independently():
    model = br.Model.load("later-eta", formulas=["sigma ~ 1"])
    truth = LATER | {"lapse": 0.03, "omission": 0.04}
    fit = assert_recovers(model, crossed(300, **THREE), truth, channels=list(THREE), withheld="no")
    assert sd_of(fit, "eta") < 0.03


@pytest.mark.parametrize("architecture", ["logical", "redundant"])
def test_a_late_onset_is_allowed_for(architecture):
    design = crossed(200, rule=["OR"], soa=[0, 0.05, 0.15], **TWO)
    reading = {"channels": list(TWO), "onsets": {"b": "soa"}}
    if architecture == "logical":
        model, truth = br.Model("logical", **SIMPLE), LBA
    else:
        model, reading["withheld"] = br.Model("redundant", lapse=False, omission=False), "no"
        truth = LATER | {"rho": -0.5}
    fit = assert_recovers(model, design, truth, **reading)
    estimates = model.fit_ml(fit.trials, seed=1, starts=3, progress=False)
    at_truth = -2 * model.log_likelihood(fit.trials, truth).sum()
    assert 0 <= at_truth - estimates.deviance < stats.chi2.isf(1e-4, estimates.parameters)


def test_a_late_onset_only_shifts_a_lone_signal():
    frame = pd.DataFrame({"a": 0, "b": 1, "soa": [0, 0.1], "rt": [0.3, 0.4]})
    trials = br.read_trials(frame, channels=["a", "b"], onsets={"b": "soa"})
    found = br.Model("redundant", lapse=False).log_likelihood(trials, LATER)
    np.testing.assert_allclose(found, stats.norm.logpdf(1 / 0.3, 3.0, 0.5) - 2 * np.log(0.3))


def test_any_accumulator_can_detect():
    model = br.Model("redundant", accumulator="wald", lapse=False, omission=False)
    truth = {"v": by("channel", a=4.0, b=3.0), "s": 1.0, "B": 0.8, "t0": 0.15}
    assert_recovers(model, crossed(500, **TWO), truth, channels=list(TWO), withheld="no")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "coactive", "accumulator": "lognormal"}, "cannot be coactive"),
        ({"architecture": "coactive", "settled": True}, "Only 'logical'"),
        ({"architecture": "redundant", "drift": "truncated"}, "drift is one of 'untruncated'"),
    ],
)
def test_parts_that_make_no_sense_together_are_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model(**options)


@pytest.mark.parametrize(
    ("architecture", "reading", "message"),
    [
        ("logical", {"rule": "XOR"}, "settled=True"),
        ("coactive", {"rule": "OR", "onsets": {"b": "soa"}}, "no channel can start late"),
        ("redundant", {"rule": "OR"}, "have 'no' responses"),
    ],
)
def test_trials_that_a_model_cannot_describe_are_refused(architecture, reading, message):
    frame = crossed(1, soa=[0.1], response=["yes", "no"], **TWO).assign(rt=0.5)
    with pytest.raises(br.InputError, match=message):
        br.Model(architecture).design(br.read_trials(frame, channels=list(TWO), **reading))


def test_later_has_no_t0_until_it_is_given_a_formula():
    design = br.read_design(crossed(1, **TWO), channels=list(TWO), withheld="no")
    plain, shifted = br.Model("redundant"), br.Model.load("later-rho-eta", formulas=["t0 ~ 1"])
    for model, has_t0 in ((plain, False), (shifted, True)):
        assert ("t0" in model.design(design).free) == has_t0
        assert br.Model(**model.to_dict()) == model


def test_history_says_whether_a_signal_was_repeated():
    frame = pd.DataFrame({"trial": range(5), "a": [1, 1, 0, 1, 1], "b": [0, 0, 1, 1, 0], "rt": 0.3})
    values = LATER | {"mu": by("history", repeat=4.0, neutral=3.0, switch=2.0), "eta": 0}
    trials = br.read_trials(frame, channels=list(TWO))
    found = br.Model("redundant", lapse=False).log_likelihood(trials, values)[[0, 1, 2, 4]]
    np.testing.assert_allclose(found, stats.norm.logpdf(1 / 0.3, [3, 4, 2, 3], 0.5) - np.log(0.09))


def test_sigma_plus_eta_must_stay_positive():
    design = br.read_design(crossed(1, **TWO), channels=list(TWO), withheld="no")
    with pytest.raises(br.InputError, match=r"sigma \+ eta"):
        br.Model("redundant", lapse=False).simulate(design, LATER | {"eta": -0.6})
    wide = br.Model("redundant", priors={"eta": br.Prior(sd=0.5)})
    assert len(wide.prior_predictive(design, draws=100, seed=1)) == 100


def test_an_absent_signal_sets_no_limit_on_eta():
    trials = br.read_trials(pd.DataFrame({"a": [1], "b": 1, "c": 0, "rt": 0.25}), channels=[*THREE])
    values, rate = {"mu": 4, "sigma": 0.8, "eta": -0.5}, stats.norm(4, 0.3)
    found = br.Model.load("later-eta", lapse=False).log_likelihood(trials, values)
    assert found[0] == pytest.approx(np.log(2 * rate.pdf(4) * rate.cdf(4) * 4**2))


@pytest.mark.parametrize("coding", [(False, True), ("absent", "present"), (0.0, 2.0)])
def test_a_sources_own_history_is_read_as_signals_are(coding):
    frame = pd.DataFrame({"a": [1, 1, 0, 1], "b": [0, 0, 1, 0]}).map(coding.__getitem__)
    frame = frame.assign(previous_a=frame["a"].shift(), previous_b=frame["b"].shift(), rt=0.3)
    values = LATER | {"mu": by("history", repeat=4.0, neutral=3.0, switch=2.0)}
    found = br.Model("redundant", lapse=False).log_likelihood(
        br.read_trials(frame, channels=list(TWO)), values
    )
    np.testing.assert_allclose(found, stats.norm.logpdf(1 / 0.3, [3, 4, 2, 2], 0.5) - np.log(0.09))


def test_overrides_change_only_the_parameter_that_they_name():
    assert br.Model.load("later-raab", fixed=["t0 = 0.05"]).fixed[:2] == ("rho = 0", "eta = 0")
    assert br.Model.load("later-raab", formulas=["rho ~ 1"]) == br.Model.load("later-rho")
    design = br.read_design(crossed(1, **TWO), channels=list(TWO), withheld="no")
    with pytest.raises(br.InputError, match="Give it a formula"):
        br.Model("redundant", priors={"t0": br.Prior(centre=0.1)}).hierarchy(design)


def test_a_window_that_hides_misses_leaves_no_omission_to_estimate():
    frame, model = crossed(1, **TWO)[1:], br.Model("redundant")
    counts = [
        model.count_parameters(br.read_design(frame, channels=[*TWO], withheld="no", window=ends))
        for ends in ((0.1, None), (0.1, 2))
    ]
    assert counts == [8, 7]


def test_a_group_without_redundant_trials_gets_no_rho():
    frame = crossed(1, participant=["x", "y"], **TWO).query("participant == 'x' or a + b < 2")
    design = br.read_design(frame.assign(g=frame["participant"]), channels=[*TWO], withheld="no")
    with pytest.raises(br.InputError, match="no effect on any trial of g=y"):
        br.Model("redundant", formulas=["rho ~ g"]).design(design)


@pytest.mark.filterwarnings("ignore::bayesrace.errors.ConvergenceWarning")
def test_a_long_onset_does_not_hide_the_start():
    model = br.Model.load("later-raab", formulas=["t0 ~ 1"], lapse=False, omission=False)
    design = crossed(300, rule=["AND"], a=[1], b=[1], soa=[1.5])
    design = br.read_design(design, channels=list(TWO), withheld="no", onsets={"b": "soa"})
    trials = model.simulate(design, {"mu": 5, "sigma": 1, "t0": 0.1}, seed=1)
    fit = model.fit(trials, seed=1, progress=False, chains=2, draws=20)
    assert fit.datatree["posterior"]["t0"].max() < trials.frame["rt"].min() - 1.5


def test_a_channels_weight_can_be_fixed_above_one():
    design = br.read_design(crossed(1, **THREE), channels=list(THREE), rule="OR")
    model = br.Model("logical", rule_breaking=True, fixed=["q[channel=a] = 2"])
    assert model.design(design).free["q"].size == 1


@pytest.mark.filterwarnings("ignore::bayesrace.errors.ConvergenceWarning")
def test_the_search_for_a_start_keeps_off_the_spikes_where_eta_cancels_sigma():
    cells = pd.DataFrame({"participant": "S", "auditory": [1, 0, 1], "visual": [0, 1, 1]})
    design = br.read_design(cells, channels=["auditory", "visual"], withheld="no")
    source = Source.of(br.Model.load("later-rho-eta"), design)
    # In this draw from the prior, an unguarded climb ends on one.
    truth = list(source.truths(plans([source.design], 4, 240)[0], 13, 1))[-1]
    fit = source.model.fit(truth.simulate(), seed=truth.fitting_seed, draws=200, progress=False)
    assert fit.diagnostics.max_r_hat < 1.1

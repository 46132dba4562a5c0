"""Maximum-likelihood fits, their comparison and their files."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesrace as br
from bayesrace.cli import main
from bayesrace.ml import search
from bayesrace.ml.parts import Part, split

CHANNELS = ["lower", "upper"]


@cache
def study():
    return br.example_trials().subset("participant in ['S1', 'S2']")


def fit_ml(model, trials, seed=1, **settings):
    return model.fit_ml(trials, seed=seed, progress=False, **settings)


@cache
def fitted(name, **changes):
    return fit_ml(br.Model.load(name, **{"lapse": False} | changes), study())


def breaking():
    return fitted("logical-breaking-joint")


def following():
    return fitted("logical-following-joint")


def values_of(fit):
    """The table of estimates, as `log_likelihood` takes them."""
    table = fit.participants().drop(columns=["trials", "boundary", "identified"])
    values = {
        name: rows.drop(columns="parameter").dropna(axis=1).rename(columns={"estimate": "value"})
        for name, rows in table.groupby("parameter")
    }
    values["sv"] = pd.concat([values["sv"], values["sv"].assign(match=True, value=1.0)])
    return values


@cache
def race():
    """Two groups, and a covariate."""
    rng = np.random.default_rng(0)
    design = pd.DataFrame(
        {
            "participant": np.repeat(["a", "b"], 400),
            "group": np.repeat(["old", "young"], 400),
            "stimulus": ["left", "right"] * 400,
            "contrast": rng.uniform(size=800),
        }
    )
    rates = pd.DataFrame({"match": [True, False], "value": [2.5, 1.0]})
    return br.Model("race", lapse=False).simulate(
        design, {"v": rates, "sv": 1, "B": 0.8, "A": 0.5, "t0": 0.25}, 1
    )


@pytest.mark.parametrize(
    ("architecture", "rules", "form", "drift"),
    [
        *(
            (architecture, rules, form, "truncated")
            for architecture in ("logical", "coactive")
            for rules in ("following", "breaking")
            for form in ("joint", "separate")
        ),
        ("coactive", "breaking", "joint", "untruncated"),
    ],
)
def test_study_2_reaches_the_reference(data_dir, reference_dir, architecture, rules, form, drift):
    trials = br.read_trials(data_dir / "eidels2015_study2.csv", channels=CHANNELS)
    trials = trials.subset("rt >= 0.2 and rt <= 2")
    model = br.Model.load(f"{architecture}-{rules}-{form}", lapse=False, drift=drift)
    table = model.fit_ml(trials, seed=1, progress=False).table
    reference = pd.read_csv(reference_dir / "study2_maximum_likelihood.csv").query(
        "drift == @drift and architecture == @architecture and breaking == (@rules == 'breaking')"
    )
    reference = reference[(reference["fit"] == "joint") == (form == "joint")]
    expected = reference.groupby("participant")[["n", "deviance"]].sum().loc[table["participant"]]
    np.testing.assert_array_equal(table["n"], expected["n"])
    np.testing.assert_array_less(table["deviance"], expected["deviance"] + 0.5)
    assert (table["parameters"] == model.count_parameters(trials)).all()


def test_the_reported_estimates_give_the_reported_deviance():
    fit = breaking()
    by_trial = pd.Series(-2 * fit.model.log_likelihood(study(), values_of(fit)))
    expected = by_trial.groupby(study().frame["participant"], observed=True).sum()
    np.testing.assert_allclose(fit.table["deviance"], expected, atol=1e-6)


def test_criteria_follow_the_papers_formulas():
    fit = breaking()
    table = fit.table
    assert table["parameters"].tolist() == [15, 15]
    np.testing.assert_allclose(table["aic"], table["deviance"] + 30)
    np.testing.assert_allclose(table["bic"], table["deviance"] + 15 * np.log(1200))
    assert fit.aic == pytest.approx(table["deviance"].sum() + 60)
    assert fit.bic == pytest.approx(table["deviance"].sum() + 30 * np.log(2400))


def test_a_covariate_and_a_lapse_agree_with_a_generic_optimiser():
    model = br.Model("race", formulas=["v ~ match * contrast", "B ~ contrast"], fixed=["A = 0.5"])
    trials = race().subset("participant == 'a'")
    binding = model.design(trials).binding

    def deviance(coefficients):
        return -2 * binding.likelihood.total(binding.value_map(coefficients[None])[0])

    fit = fit_ml(model, trials)
    generic = optimize.minimize(deviance, model.hierarchy(trials).unpooled[0])
    assert fit.deviance == pytest.approx(generic.fun, abs=0.01)
    assert fit.parameters == len(generic.x)


def test_pooling_priors_and_group_predictors_change_nothing():
    plain = fit_ml(br.Model("race", formulas=["B ~ 1"]), race())
    other = br.Model("race", formulas=["B ~ group"], pooling="complete", priors={"B": {"sd": 0.01}})
    pd.testing.assert_frame_equal(fit_ml(other, race()).table, plain.table, atol=1e-4)


def test_a_seed_repeats_the_fit():
    model = br.Model("race", lapse=False)
    first = model.fit_ml(race(), starts=2, progress=False)
    assert first.estimates.identical(fit_ml(model, race(), first.seed, starts=2).estimates)


def test_boundaries_are_exact_and_leave_q_unidentified():
    trials = study().subset("participant == 'S1' and rule == 'OR'")
    frame = trials.frame
    # A broken rule would often miss a single target, and here none is ever missed.
    trials = trials.subset((frame["lower"] + frame["upper"] != 1) | (frame["response"] == "yes"))
    fit = fit_ml(br.Model.load("logical-breaking-joint"), trials)
    rows = fit.participants().set_index("parameter")
    assert rows.loc["p", ["estimate", "boundary", "identified"]].tolist() == [1, True, True]
    assert rows.loc["q", ["boundary", "identified"]].tolist() == [False, False]
    assert rows.loc["t0", ["boundary", "identified"]].tolist() == [False, True]
    summary = fit.summary().set_index("parameter")
    assert summary.loc["q", ["participants", "unidentified"]].tolist() == [0, 1]
    assert np.isnan(summary.loc["q", "median"])


@pytest.mark.parametrize("drift", ["truncated", "untruncated"])
def test_without_errors_the_mismatching_rate_is_not_identified(drift):
    model = br.Model("race", formulas=["B ~ 1"], lapse=False, drift=drift)
    rows = fit_ml(model, race().subset(race().correct)).participants()
    rates = rows[rows["parameter"] == "v"]
    assert rates["identified"].tolist() == rates["match"].tolist()


@pytest.mark.parametrize("scale", ["match", "mismatch"])
@pytest.mark.parametrize("name", ["separate", "or-capacity"])
def test_values_that_collapse_as_a_rate_runs_off_are_not_identified(data_dir, name, scale):
    trials = br.read_trials(data_dir / "eidels2015_study2.csv", channels=CHANNELS)
    # AW's mismatching rates run off, and RS's do not.
    trials = trials.subset("rt >= 0.2 and rt <= 2 and rule == 'OR' and participant in ['AW', 'RS']")
    fit = fit_ml(br.Model.load(f"logical-breaking-{name}", lapse=False, scale=scale), trials)
    rows = fit.participants().set_index(["participant", "parameter"])["identified"].sort_index()
    assert rows["RS"].all()
    assert rows["AW"][["t0", "p", "q"]].all()
    if scale == "match":
        assert rows["AW"][["B", "A"]].all()
    else:
        assert not rows["AW"][["v", "sv", "B", "A"]].any()
        assert (fit.summary().query("parameter in ['v', 'sv', 'B']")["participants"] == 1).all()


def test_cells_without_trials_are_not_counted_estimated_or_predicted():
    trials = study().subset("participant == 'S2' or rule == 'OR'")
    fit = fit_ml(br.Model.load("logical-following-joint", lapse=False), trials)
    assert fit.table["parameters"].tolist() == [9, 12]
    rows = fit.participants()
    assert rows["estimate"].isna().sum() == 3
    assert rows["estimate"].isna().equals(rows["trials"] == 0)
    design = pd.DataFrame({"rule": ["OR"], "lower": 1, "upper": 0})
    assert fit.predict(design, draws=3).rt.shape == (3, 2)
    assert fit.predict(design.assign(rule="AND", participant="S2"), draws=3).rt.shape == (3, 1)
    with pytest.raises(br.InputError, match="trials of S1 do not determine B"):
        fit.predict(design.assign(rule="AND"))


def test_a_parameter_without_any_effect_is_not_counted():
    fit = fitted("logical-breaking-separate", fixed=("p[rule=AND] = 1",))
    assert fit.table["parameters"].tolist() == [20, 20]


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    sound = breaking()
    monkeypatch.setattr(search, "_ROUGH_STEPS", 1)
    monkeypatch.setattr(search, "_FINE_STEPS", 1)
    with pytest.warns(br.ConvergenceWarning, match="NOT CONVERGED.* S1, S2"):
        fit = fit_ml(br.Model("logical"), study(), starts=1)
    with pytest.warns(br.ConvergenceWarning):
        assert not fit.table["converged"].any()
    with pytest.warns(br.ConvergenceWarning):
        assert br.compare([fit, sound])["converged"].tolist() == [True, False]


def test_predictions_match_the_data_and_can_be_plotted():
    fit = breaking()
    predictions = fit.predict(draws=50)
    yes = (predictions.response == 0).mean(axis=1)
    assert abs((study().frame["response"] == "yes").mean() - yes.mean()) < 4 * yes.std()
    np.testing.assert_array_equal(predictions.rt, fit.predict(draws=50).rt)
    for plot in (fit.plot_quantiles, fit.plot_accuracy, fit.plot_cdf):
        assert plot(draws=10).axes


def test_a_saved_fit_comes_back_whole(tmp_path):
    breaking().save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(breaking())
    pd.testing.assert_frame_equal(loaded.table, breaking().table)
    pd.testing.assert_frame_equal(loaded.participants(), breaking().participants())
    np.testing.assert_array_equal(loaded.predict(draws=2).rt, breaking().predict(draws=2).rt)


def test_estimates_that_do_not_give_their_deviance_are_refused():
    fit = breaking()
    moved = fit.estimates.assign(coefficients=fit.estimates["coefficients"] - 0.01)
    with pytest.raises(br.InputError, match="recorded deviance"):
        br.MLFit(fit.model, fit.design, moved)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_weights_by_participant(criterion):
    table = br.compare({"b": breaking(), "f": following()}, criterion, by="participant")
    gap = (following().table[criterion] - breaking().table[criterion]).to_numpy()
    np.testing.assert_allclose(table.xs("f", level="model")["weight"], 1 / (1 + np.exp(gap / 2)))
    np.testing.assert_array_equal(table.xs("f", level="model")["rank"], gap > 0)


def test_a_hopeless_model_keeps_a_finite_log_weight():
    hopeless = fitted("logical-following-joint", fixed=("v = 0", "t0 = 0", "A = 0"))
    table = br.compare({"good": following(), "bad": hopeless})
    assert table.attrs == {"criterion": "aic", "weight": "Akaike", "reference": None}
    assert table["weight"].tolist() == [1, 0]
    assert table.loc["bad", "log_weight"] == pytest.approx((following().aic - hopeless.aic) / 2)


def test_only_models_that_share_nothing_split_by_rule():
    fits = [fitted(f"logical-{rules}-separate") for rules in ("following", "breaking")]
    table = br.compare(fits, "bic", by=["participant", "rule"])
    alone = fit_ml(fits[0].model, study().subset("participant == 'S2' and rule == 'OR'"))
    assert table.loc[("S2", "OR", fits[0].name), "bic"] == pytest.approx(alone.bic, abs=0.01)
    with pytest.raises(br.InputError, match="shared between the groups"):
        br.compare([following(), breaking()], by="rule")


def test_a_formula_that_ties_cells_within_each_rule_splits_by_rule():
    simple, tied = fitted("logical-following-separate"), fitted("logical-breaking-or-capacity")
    assert br.likelihood_ratio(simple, tied, by="rule")["df"].sum() == 2 * (24 - 18)
    table = br.compare([simple, tied], by=["participant", "rule"])
    alone = fit_ml(tied.model, study().subset("participant == 'S2' and rule == 'OR'"))
    assert table.loc[("S2", "OR", tied.name), "aic"] == pytest.approx(alone.aic, abs=0.01)
    additive = fitted(
        "logical-following-separate",
        formulas=(
            "B ~ accumulator + rule",
            "A ~ rule",
            "t0 ~ rule",
            "sv ~ match * rule",
            "v ~ accumulator * present * rule",
        ),
    )
    with pytest.raises(br.InputError, match="shared between the groups"):
        br.compare([simple, additive], by="rule")


def test_likelihood_ratios():
    table = br.likelihood_ratio(following(), breaking(), by="participant")
    drop = following().table["deviance"] - breaking().table["deviance"]
    np.testing.assert_allclose(table["chi_square"], drop, atol=0.01)
    np.testing.assert_allclose(table["p_value"], stats.chi2.sf(drop, 3))
    assert table["note"].str.contains("p on a boundary.*q is unidentified").all()
    interior = br.likelihood_ratio(following(), fitted("logical-following-separate"))
    assert interior[["df", "note"]].to_numpy().tolist() == [[12, ""]]


@pytest.mark.parametrize("by", [None, "rule", "participant"])
def test_a_sum_does_not_hide_a_search_that_missed_its_maximum(by):
    simple = fitted("logical-following-separate")
    missed = copy.copy(fitted("logical-breaking-or-capacity"))
    frame = study().frame
    spoilt = ((frame["participant"] == "S2") & (frame["rule"] == "OR")).to_numpy()
    # One part ends a little behind the simpler model, and every other well ahead.
    deviance = simple.estimates["deviance"] + np.where(spoilt, 1 / spoilt.sum(), -0.1)
    missed.estimates = missed.estimates.assign(deviance=deviance)
    with pytest.warns(br.ConvergenceWarning, match="NOT CONVERGED for S2:"):
        table = br.likelihood_ratio(simple, missed, by=by)
    assert (table["chi_square"] > 0).all()
    assert table["converged"].tolist() == ([True, False] if by else [False])


def test_differences_in_aic_can_be_from_any_model():
    table = br.compare({"a": following(), "b": breaking()}, by="participant", reference="a")
    expected = breaking().table["aic"] - following().table["aic"]
    np.testing.assert_allclose(table.xs("b", level="model")["aic_diff"], expected)
    assert (table.xs("a", level="model")["aic_diff"] == 0).all()


def test_rows_in_another_order_are_aligned():
    shuffled = br.Trials(study().frame[::-1].reset_index(drop=True), study().channels)
    other = fit_ml(breaking().model, shuffled)
    pd.testing.assert_frame_equal(
        br.likelihood_ratio(following(), other, by="participant"),
        br.likelihood_ratio(following(), breaking(), by="participant"),
        atol=0.01,
    )


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (following, "only the first has p"),
        (lambda: fitted("coactive-following-joint"), "differ in their architecture"),
        (
            lambda: fitted("logical-breaking-joint", formulas=("A ~ 1",)),
            "cannot give the first's A",
        ),
        (lambda: fitted("logical-breaking-separate", fixed=("p[rule=AND] = 1",)), "fixes p"),
        (breaking, "no more parameters"),
    ],
)
def test_models_that_are_not_nested_are_refused(other, reason):
    with pytest.raises(br.InputError, match=reason):
        br.likelihood_ratio(breaking(), other())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: br.Model("race").fit_ml(race(), starts=0), "starts must be"),
        (lambda: br.Model("race").fit_ml(race(), seed=-1), "seed must be"),
        (lambda: fit_ml(br.Model("race", lapse=False, fixed=["t0 = 1"]), race()), "cannot produce"),
        (lambda: br.compare([following(), breaking()], "loo"), "'aic', 'bic', not 'loo'"),
        (lambda: br.likelihood_ratio(following(), "fit.nc"), "but got a str"),
        (lambda: br.kfold(following()), "but got a MLFit"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(br.InputError, match=message):
        call()


def test_the_command_line_fits_and_compares(tmp_path, capsys):
    race().to_csv(tmp_path / "race.csv")
    command = ["fit", str(tmp_path / "race.csv"), "--model", "lba", "--stimulus", "stimulus"]
    command += ["--method", "ml", "--starts", "2", "--seed", "1"]
    folders = [str(tmp_path / name) for name in ("lapse", "none")]
    assert main([*command, "--out", folders[0], "--quiet"]) == 0
    assert main([*command, "--out", folders[1], "--no-lapse"]) == 0
    written = pd.read_csv(tmp_path / "none" / "deviance.csv")
    np.testing.assert_allclose(written["aic"], br.load(tmp_path / "none" / "fit.nc").table["aic"])
    assert main(["compare", *folders, "--by", "participant"]) == 0
    assert "Ranked by AIC" in capsys.readouterr().out
    assert main([*command, "--out", str(tmp_path / "no"), "--chains", "2"]) == 2
    assert "no use for --chains" in capsys.readouterr().err


def test_a_part_that_was_sent_to_a_worker_is_searched_in_the_same_way():
    design = br.Model.load("logical-breaking-joint").design(study())
    part = Part(design, *split(design)[0], design.free)
    with np.errstate(all="ignore"):
        here, there = (
            search.search(each, 2, np.random.default_rng(1))
            for each in (part, pickle.loads(pickle.dumps(part)))
        )
    np.testing.assert_array_equal(there.x, here.x)

"""The redundant-signals race from end to end: estimates, and predictions for another rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from detection_data import (
    CHANNELS,
    FULL,
    PAPER,
    PLAIN,
    QUIET,
    SEARCH,
    SIGNALS,
    design,
    estimates,
)
from scipy import special, stats

import bayesrace as br

TRUTH = PAPER | {"lapse": 0.02, "omission": 0.02}
WITH_CATCH = [*SIGNALS, (0, 0)]


@pytest.fixture(scope="module")
def both_rules():
    rows = design(8, 200, ("OR", "AND"), WITH_CATCH)
    rows = br.read_design(rows, channels=CHANNELS, withheld="no", deadline=1.5)
    return FULL.simulate(rows, TRUTH, seed=1)


@pytest.fixture(scope="module")
def transfer(both_rules):
    return br.transfer_test("later-rho-eta", both_rules, simulations=100, **QUIET)


def test_the_likelihood_matches_the_reference(reference_dir):
    cases = pd.read_csv(reference_dir / "later_race.csv")
    cases["case"] = [f"c{row}" for row in cases.index]
    rows = cases[["rule", "case"]].assign(audio=1, visual=1)
    trials = br.read_design(rows, channels=CHANNELS, withheld="no")
    trials = trials.with_outcomes(cases["rt"], np.zeros(len(cases), int))
    values = {name: cases[["case"]].assign(value=cases[name]) for name in ("rho", "eta")}
    for name in ("mu", "sigma"):
        values[name] = pd.concat(
            cases[["case"]].assign(channel=channel, value=cases[f"{name}{number}"])
            for number, channel in enumerate(CHANNELS, 1)
        )
    found = PLAIN.log_likelihood(trials, values)
    np.testing.assert_allclose(found, cases["log_likelihood"], rtol=0, atol=1e-8)


def test_the_hierarchical_fit_agrees_with_an_independent_one(data_dir, reference_dir, monkeypatch):
    monkeypatch.setenv("BAYESRACE_DATA", str(data_dir))
    path = reference_dir / "crosse2022_two_step.csv"
    published = pd.read_csv(path, dtype={"participant": str}, index_col="participant")
    fit = PLAIN.fit(br.datasets.load_audiovisual(trimmed=True, quiet=True), **QUIET)
    for name, (mean, sd) in {"rho": (-0.13, 0.02), "eta": (0.118, 0.006)}.items():
        found = estimates(fit, name, "mean")
        assert found.mean() == pytest.approx(mean, abs=sd / 2)
        assert found[published.index].corr(published[name]) == pytest.approx(0.97, abs=0.01)


def test_unlike_participants_fake_an_interaction_only_in_vincent_averages():
    rng, rows = np.random.default_rng(1), design(15, 200)
    cells = pd.MultiIndex.from_product(
        [rows["participant"].unique(), CHANNELS], names=["participant", "channel"]
    ).to_frame(index=False)
    # What misleads is that people differ in which signal is faster, here by about one sigma.
    advantage = 0.4 * stats.norm.ppf((np.arange(15) + 0.5) / 15)
    mu = (rng.normal(2.5, 0.2, (15, 1)) + np.outer(advantage, [0.5, -0.5])).ravel()
    sigma = rng.lognormal(np.log(0.4), 0.15, len(cells))
    values = {"mu": cells.assign(value=mu), "sigma": cells.assign(value=sigma), "rho": 0, "eta": 0}
    trials = PLAIN.simulate(rows, values, seed=1, channels=CHANNELS)
    group = PLAIN.fit(trials, **QUIET).summary().set_index("parameter").loc[["rho", "eta"]]
    assert ((group["lower"] < 0) & (group["upper"] > 0)).all()

    ranks = trials.frame.groupby(["participant", *CHANNELS])["rt"].rank().rename("rank")
    averages = trials.frame.groupby([*CHANNELS, ranks])["rt"].mean().reset_index()
    # Each average stands for a trial from everyone.
    vincent = br.read_trials(pd.concat([averages[[*CHANNELS, "rt"]]] * 15), channels=CHANNELS)
    raab = br.Model.load("later-raab", lapse=False, omission=False)
    fits = [model.fit_ml(vincent, **SEARCH) for model in (raab, PLAIN)]
    assert br.likelihood_ratio(*fits)["p_value"].item() < 0.001
    assert estimates(fits[1], "rho").item() < group.loc["rho", "lower"]


def test_the_papers_values_are_recovered_and_violate_millers_bound(transfer):
    table = transfer.fit.summary()
    assert (abs(table["mean"] - table["parameter"].map(TRUTH)) < 3 * table["sd"]).all()
    group = table.set_index("parameter")
    assert group.loc["rho", "upper"] < 0 < group.loc["eta", "lower"]
    assert br.miller_test(transfer.fit.trials, seed=1).group["p"].item() < 0.05


def test_false_alarms_are_guesses(transfer):
    table = transfer.fit.classify_trials(draws=20).query("audio == 0 and visual == 0 and rt > 0")
    assert len(table) > 5
    np.testing.assert_allclose(table["p_lapse"], 1)


def test_and_trials_are_predicted_nearly_as_well_as_by_the_truth(transfer):
    held_out = transfer.predictions.trials
    assert set(transfer.fit.trials.frame["rule"]) == {"OR"}
    assert set(held_out.frame["rule"]) == {"AND"}
    # Estimating k parameters costs about k/2, and there are 64 here.
    assert -64 < transfer.elpd - FULL.log_likelihood(held_out, TRUTH).sum() < 10
    table = transfer.table
    pd.testing.assert_frame_equal(table.iloc[:, :4], transfer.fit.score(held_out))
    targets = held_out.frame.query("audio == 1 and visual == 1").groupby("participant")["rt"]
    np.testing.assert_allclose(table["median_rt"], targets.median())
    assert table["median_rt"].between(table["median_rt_lower"], table["median_rt_upper"]).sum() > 5
    assert "on 6400 AND trials" in repr(transfer)
    assert len(transfer.plot().axes) == len(WITH_CATCH)


def test_a_score_is_the_log_of_the_mean_likelihood_over_draws(transfer):
    fit = transfer.fit
    by_trial = special.logsumexp(matrix := fit.log_likelihood(), axis=(0, 1))
    by_trial -= np.log(matrix.sizes["chain"] * matrix.sizes["draw"])
    total = fit.score(fit.trials, by=None).iloc[0]
    assert total["elpd"] == pytest.approx(by_trial.sum(), abs=0.5)
    assert total["se"] == pytest.approx(stats.sem(by_trial) * len(by_trial), rel=1e-3)


@pytest.mark.parametrize("timing", [{"deadline": 0.55}, {"window": (0.35, 0.6)}])
def test_an_and_design_inherits_the_timing_and_gives_the_slower_unit(timing):
    rows = br.read_design(design(1, 300), channels=CHANNELS, withheld="no", **timing)
    fit = PLAIN.fit_ml(PLAIN.simulate(rows, PAPER, seed=1), **SEARCH)
    predicted = fit.predict(design(1, 50, ["AND"], [(1, 1)]), draws=200)
    assert (predicted.trials.window, predicted.trials.deadline) == (rows.window, rows.deadline)
    mu, sigma, rho, eta = (estimates(fit, name).to_numpy() for name in PAPER)
    covariance = np.outer(sigma + eta, sigma + eta) * np.where(np.eye(2), 1, rho)

    def cdf(time):
        return stats.multivariate_normal(-mu, covariance).cdf([-1 / time] * 2, rng=1)

    low, high = map(cdf, rows.window) if rows.window else (0, 1)
    expected = (cdf(0.47) - low) / (high - low)
    assert (predicted.rt <= 0.47).mean() == pytest.approx(expected, abs=4 * 0.5 / 100)
    assert np.nanmax(predicted.rt) <= (rows.deadline or rows.window[1])


def test_a_maximum_likelihood_score_is_at_the_estimates_and_says_what_is_impossible(both_rules):
    trials = PLAIN.simulate(design(2, 100, ("OR", "AND")), PAPER, seed=1, channels=CHANNELS)
    result = br.transfer_test(PLAIN, trials, method="ml", two_step=True, **QUIET)
    fit = result.fit
    np.testing.assert_allclose(-2 * fit.score(fit.trials)["elpd"], fit.table["deviance"])
    singles = (result.predictions.trials.frame[CHANNELS] == 0).any(axis=1)
    assert np.isnan(result.predictions.rt[:, singles]).all()
    with pytest.warns(br.ReliabilityWarning, match="impossible under this fit"):
        table = fit.score(both_rules.subset("participant == 'p00'"))
    assert table["elpd"].item() == -np.inf


def test_what_cannot_be_scored_or_predicted_is_refused(transfer, both_rules):
    fit, rows = transfer.fit, design(9, 5)
    ruled = replace(FULL, formulas=["eta ~ rule"])
    for call, message in [
        (lambda: fit.score(rows), "takes Trials"),
        (lambda: fit.score(br.read_design(rows, channels=CHANNELS)), "nothing to score"),
        (lambda: fit.score(PLAIN.simulate(rows, PAPER, 1, channels=CHANNELS)), "participants p08"),
        (lambda: br.transfer_test(FULL, fit.trials), "none is under AND"),
        (lambda: br.transfer_test(ruled, both_rules), "eta can differ between the rules"),
        (lambda: br.transfer_test(FULL, both_rules, fitted="XOR"), "'OR' or 'AND'"),
        (lambda: br.transfer_test(FULL, both_rules, two_step=True), "bayes method has no option"),
    ]:
        with pytest.raises(br.InputError, match=message):
            call()


def test_three_signals_are_fitted_by_maximum_likelihood(data_dir):
    trials = br.read_trials(
        data_dir / "raw" / "trimodal",
        channels=["audio", "visual", "haptic"],
        condition="Stimulus",
        rt="ReactionTime_seconds",
        response=None,
    )
    fit = br.Model.load("later-eta", lapse=False).fit_ml(trials, two_step=True, **SEARCH)
    alone = trials.frame.query("visual == 0 and haptic == 0")
    expected = (1 / alone["rt"]).groupby(alone["participant"]).mean()
    np.testing.assert_allclose(estimates(fit, "mu")[::3], expected, rtol=1e-4)
    assert estimates(fit, "eta", "identified").all()

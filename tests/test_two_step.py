"""Maximum likelihood for LATER races, jointly and in two steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from detection_data import (
    CHANNELS,
    FULL,
    PAPER,
    PLAIN,
    SEARCH,
    SIGNALS,
    by_channel,
    design,
    estimates,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import bayesrace as br
from bayesrace.cli import main
from bayesrace.ml.spread import LEAST_SHARE


@pytest.fixture(scope="module")
def trials():
    return PLAIN.simulate(design(2, 150), PAPER, seed=1, channels=CHANNELS)


@pytest.fixture(scope="module")
def two_step(trials):
    return PLAIN.fit_ml(trials, two_step=True, **SEARCH)


def deviance(frame, mu, sigma, rho, eta):
    """Of OR trials with a response, from the paper's equations."""
    rate, present = 1 / frame["rt"].to_numpy()[:, None], frame[CHANNELS].to_numpy() == 1
    both = present.all(axis=1, keepdims=True)
    spread = sigma + eta * both
    z = (rate - mu) / spread
    wins = np.where(both, stats.norm.cdf((z[:, ::-1] - rho * z) / np.sqrt(1 - rho**2)), present)
    return -2 * np.log((stats.norm.pdf(z) / spread * wins * rate**2).sum(axis=1)).sum()


def test_two_steps_give_the_published_estimates(data_dir, reference_dir, monkeypatch):
    monkeypatch.setenv("BAYESRACE_DATA", str(data_dir))
    path = reference_dir / "crosse2022_two_step.csv"
    published = pd.read_csv(path, dtype={"participant": str}, index_col="participant")
    trimmed = br.datasets.load_audiovisual(trimmed=True, quiet=True)
    trimmed = trimmed.subset(trimmed.frame["participant"].isin(published.index))
    fit = replace(FULL, lapse=False).fit_ml(trimmed, two_step=True, **SEARCH)
    for name, tolerance in {"rho": 0.02, "eta": 0.005}.items():
        found = estimates(fit, name)[published.index]
        np.testing.assert_allclose(found, published[name], rtol=0, atol=tolerance)


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), rho=st.floats(-0.8, 0.8), eta=st.floats(-0.1, 0.2))
def test_the_first_step_is_the_moments_of_the_rates_and_a_joint_fit_is_no_worse(seed, rho, eta):
    values = PAPER | {"rho": rho, "eta": eta}
    trials = PLAIN.simulate(design(1, 100), values, seed=seed, channels=CHANNELS)
    fit = PLAIN.fit_ml(trials, two_step=True, **SEARCH)
    rates = [1 / trials.frame.query(f"{other} == 0")["rt"] for other in CHANNELS[::-1]]
    np.testing.assert_allclose(estimates(fit, "mu"), np.mean(rates, axis=1), rtol=1e-4)
    np.testing.assert_allclose(estimates(fit, "sigma"), np.std(rates, axis=1), rtol=1e-4)
    assert PLAIN.fit_ml(trials, **SEARCH).deviance <= fit.deviance + 1e-3


def test_the_joint_maximum_is_scipys(trials):
    one = trials.subset("participant == 'p00'")
    best = optimize.minimize(
        lambda x: deviance(one.frame, x[:2], x[2:4], *x[4:]),
        [2.5, 2.5, 0.4, 0.4, -0.59, 0.1],
        method="SLSQP",
        bounds=[(2, 3)] * 2 + [(0.25, 1)] * 2 + [(-0.99, 0.99), (-0.1, 1)],
        tol=1e-10,
    )
    fit = PLAIN.fit_ml(one, **SEARCH)
    assert fit.deviance == pytest.approx(best.fun, abs=1e-3)
    np.testing.assert_allclose(fit.participants()["estimate"], best.x, atol=2e-3)


@pytest.mark.parametrize("two_step", [False, True])
def test_a_rate_without_spread_is_a_boundary_and_no_failure(two_step):
    values = {"mu": 3, "sigma": by_channel(0.6, 0.3), "rho": 0, "eta": -0.299}
    model = br.Model.load("later-eta", lapse=False, omission=False)
    trials = model.simulate(design(3, 150), values, seed=1, channels=CHANNELS)
    fit = model.fit_ml(trials, two_step=two_step, **SEARCH)
    share = 1 + estimates(fit, "eta") / estimates(fit, "sigma").groupby("participant").min()
    assert fit.diagnostics.converged
    on_edge = estimates(fit, "eta", "boundary")
    assert on_edge.any()
    assert on_edge.equals(share <= LEAST_SHARE)
    np.testing.assert_allclose(share[on_edge], LEAST_SHARE, atol=0.01)


@pytest.mark.parametrize("two_step", [False, True])
def test_omissions_are_the_share_of_misses_in_the_trials_that_estimate_them(two_step):
    model = replace(PLAIN, omission=True)
    trials = model.simulate(design(1, 200), PAPER | {"omission": 0.1}, seed=1, channels=CHANNELS)
    used = trials.frame.query("audio != visual") if two_step else trials.frame
    fit = model.fit_ml(trials, two_step=two_step, **SEARCH)
    assert estimates(fit, "omission").item() == pytest.approx(used["rt"].isna().mean(), abs=1e-4)


@pytest.mark.parametrize(("rt", "response"), [(np.nan, -1), (0.03, 0)])
def test_an_outlier_for_which_the_first_step_left_no_room_is_named(trials, rt, response):
    times, codes = trials.frame["rt"].to_numpy(copy=True), np.zeros(len(trials), int)
    times[-1], codes[-1] = rt, response
    with pytest.warns(br.ReliabilityWarning, match="Do not report rho and eta for p01:"):
        FULL.fit_ml(trials.with_outcomes(times, codes), two_step=True, **SEARCH)


def test_a_saved_fit_says_that_it_was_two_step(two_step, tmp_path):
    two_step.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.two_step
    assert repr(loaded).startswith("Two-step")
    assert loaded.parameters == 12
    pd.testing.assert_frame_equal(loaded.participants(), two_step.participants())
    with pytest.raises(br.InputError, match="chi-square does not apply"):
        br.likelihood_ratio(loaded, loaded)


def test_comparisons_do_not_take_a_two_step_fit_for_a_maximum(trials, two_step):
    raab = br.Model.load("later-raab", lapse=False, omission=False)
    joint = raab.fit_ml(trials, **SEARCH)
    assert not joint.two_step
    with pytest.raises(br.InputError, match="chi-square does not apply"):
        br.likelihood_ratio(joint, two_step)
    with pytest.raises(br.InputError, match="Only some of these fits are two-step"):
        br.compare([joint, two_step])
    with pytest.warns(br.ReliabilityWarning, match="absorb the first step's errors"):
        br.compare([raab.fit_ml(trials, two_step=True, **SEARCH), two_step])


@pytest.mark.parametrize(
    ("model", "kept", "message"),
    [
        (br.Model("logical"), "audio >= 0", "for the redundant architecture"),
        (replace(FULL, rule_breaking=True), "audio >= 0", "no rule breaking"),
        (FULL, "rule == 'AND'", "takes mu from single signals under OR"),
        (FULL, "audio == 1 or participant == 'p00'", "for participant p01 those do not give 'mu"),
        (replace(FULL, formulas=["sigma ~ n_present"]), "audio >= 0", "'sigma ~ n_present'"),
        (replace(FULL, formulas=["mu ~ rule"]), "audio >= 0", "'mu ~ rule'"),
        (FULL, "audio + visual < 2", "no second step"),
    ],
)
def test_two_steps_are_refused_where_they_make_no_sense(model, kept, message):
    rows = design(2, 5, ("OR", "AND"), [*SIGNALS, (0, 0)])
    trials = PLAIN.simulate(rows, PAPER, seed=1, channels=CHANNELS).subset(kept)
    with pytest.raises(br.InputError, match=message):
        model.fit_ml(trials, two_step=True, **SEARCH)


def test_the_command_line_fits_in_two_steps(trials, tmp_path, capsys):
    trials.to_csv(tmp_path / "trials.csv")
    command = ["fit", str(tmp_path / "trials.csv"), "--channels", "audio,visual", "--two-step"]
    command += ["--model", "later-rho-eta", "--no-lapse", "--out", str(tmp_path / "out")]
    assert main(command) != 0
    assert "no use for --two-step" in capsys.readouterr().err
    assert main([*command, "--method", "ml", "--seed", "1"]) == 0
    assert br.load(tmp_path / "out" / "fit.nc").two_step
    assert "in two steps" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")

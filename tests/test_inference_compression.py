"""Gauss rules stand for the trials, and a fit notices and mends it when they do not."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from studies import RACE, race_study, with_rt

import bayesrace as br
from bayesrace.inference import laplace, policy
from bayesrace.inference.compression import EXACT, Compressor
from bayesrace.inference.diagnostics import MOST_LIKELIHOOD_ERROR
from bayesrace.inference.target import Target
from bayesrace.numerics.quadrature import gauss_rules, recurrences


@given(
    cells=st.lists(st.lists(st.integers(1, 60), min_size=1, max_size=40), min_size=1, max_size=3),
    order=st.integers(1, 8),
)
def test_a_rule_has_its_points_moments(cells, order):
    points, sizes = np.concatenate(cells) / 20, np.array([len(cell) for cell in cells])
    powers = np.arange(2 * order)[:, None]
    rules = gauss_rules(recurrences(points, sizes, order), order)
    for cell, nodes, weights in zip(cells, *rules, strict=True):
        moments = ((np.array(cell) / 20) ** powers).mean(axis=1)
        assert_allclose(nodes**powers @ weights, moments, rtol=1e-8)


def probed(trials, model=RACE):
    target = Target.of(model.hierarchy(trials))
    rng = np.random.default_rng(0)
    draws = laplace.approximate(target, rng).draw_coefficients(500, rng)
    return Compressor(target.likelihood), target.value_map(draws)


def test_the_chosen_rules_meet_their_tolerance_on_other_values():
    compressor, values = probed(race_study(4, 2000, seed=3, lapse=0.02)[0])
    likelihood = compressor.likelihood(compressor.choose(values[:250], 0.004))
    assert len(likelihood.rt) < 800
    assert likelihood.weight.sum() == pytest.approx(8000)
    assert compressor.errors(likelihood, values[250:]).std() < MOST_LIKELIHOOD_ERROR


def test_trials_with_no_response_survive_compression():
    model = br.Model("race", drift="untruncated", formulas=RACE.formulas)
    design, truth = race_study(2, 2000, seed=4)
    trials = model.simulate(design, truth | {"v": 0.8}, seed=4)
    assert trials.frame["rt"].isna().sum() > 100
    compressor, values = probed(trials, model)
    likelihood = compressor.likelihood(compressor.uniform(32))
    assert likelihood.weight[np.isinf(likelihood.rt)].sum() == pytest.approx(
        trials.frame["rt"].isna().sum()
    )
    assert compressor.errors(likelihood, values).std() < MOST_LIKELIHOOD_ERROR


def crowded_around_t0():
    """A fifth of the RTs are guesses on both sides of t0, where the density has its sharp edge."""
    trials = race_study(2, 1500, seed=5)[0]
    rows = np.arange(0, len(trials), 5)
    return with_rt(trials, rows, np.random.default_rng(5).uniform(0.005, 0.4, len(rows)))


def agree(first, second):
    """Within five Monte Carlo errors of the difference, on every participant parameter."""
    a, b = first.participants(), second.participants()
    error = np.sqrt(a["sd"] ** 2 / a["ess_bulk"] + b["sd"] ** 2 / b["ess_bulk"])
    return (abs(a["mean"] - b["mean"]) < 5 * error).all()


def test_data_built_to_break_the_rules_give_the_exact_posterior():
    exact_fit = RACE.fit(crowded_around_t0(), seed=1, compress=False, progress=False)
    compressor, values = probed(exact_fit.trials)
    assert compressor.errors(compressor.likelihood(compressor.uniform(12)), values).std() > 1
    fit = RACE.fit(exact_fit.trials, seed=2, progress=False)
    assert fit.diagnostics.likelihood_error <= MOST_LIKELIHOOD_ERROR
    assert exact_fit.datatree["sample_stats"].attrs["likelihood_points"] == len(fit.trials)
    assert agree(fit, exact_fit)


def spoil_rules(monkeypatch):
    """Move the nodes 20 ms late, which moves the posterior of t0 with them."""
    build = Compressor.likelihood

    def spoilt(self, orders):
        likelihood = build(self, orders)
        late = len(likelihood.rt) < len(self.exact.rt)
        return replace(likelihood, rt=likelihood.rt + 0.02 * late)

    monkeypatch.setattr(Compressor, "likelihood", spoilt)


def test_a_fit_mends_rules_that_are_wrong(monkeypatch):
    trials = race_study(2, 400, seed=5)[0]
    exact_fit = RACE.fit(trials, seed=1, compress=False, progress=False)
    spoil_rules(monkeypatch)
    fit = RACE.fit(trials, seed=3, progress=False)
    assert fit.datatree["sample_stats"].attrs["runs"] > 2
    assert fit.datatree["sample_stats"].attrs["likelihood_points"] == len(trials)
    assert agree(fit, exact_fit)


def test_rules_that_cannot_be_mended_fail_the_fit(monkeypatch):
    spoil_rules(monkeypatch)
    monkeypatch.setattr(policy, "MOST_RUNS", 1)
    with pytest.warns(br.ConvergenceWarning, match="summary of the trials was off"):
        RACE.fit(race_study(2, 400, seed=5)[0], seed=3, draws=100, progress=False)


def test_without_a_lapse_t0_stays_below_the_fastest_rt():
    trials = race_study(3, 1000, seed=6)[0]
    fit = br.Model("race", formulas=RACE.formulas, lapse=False).fit(trials, seed=1, progress=False)
    assert fit.datatree["sample_stats"].attrs["likelihood_points"] < len(trials) / 4
    latest = fit.datatree["posterior"]["t0"].max(("chain", "draw", "t0_cell"))
    assert (latest.to_numpy() < trials.frame.groupby("participant")["rt"].min()).all()


def test_cells_of_one_trial_are_left_alone():
    trials = race_study(2, 100, seed=7)[0]
    trials = br.Trials(trials.frame.assign(x=np.linspace(0, 1, len(trials))))
    compressor, values = probed(trials, br.Model("race", formulas=["v ~ match + x"]))
    assert (compressor.choose(values, 0.004) == EXACT).all()
